package dev.gda.shmem.collective;

import dev.gda.api.os.Memmove;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import org.jspecify.annotations.Nullable;

/** The all-gather algorithms. */
final class Gather {
    /** The most that {@link #gatherByHost} takes in all. */
    static final long PACKED_BYTES = 16 << 10;

    private final Broadcast broadcast;
    private final SendRecv sendRecv;
    private final HostLayout hosts;
    private final ContiguousRuns outgoing = new ContiguousRuns();
    private final ContiguousRuns incoming = new ContiguousRuns();
    private final long[] packedStarts;
    private final long[] packedAt;
    private @Nullable MemorySegment packed;

    Gather(Broadcast broadcast, SendRecv sendRecv, HostLayout hosts) {
        this.broadcast = broadcast;
        this.sendRecv = sendRecv;
        this.hosts = hosts;
        this.packedStarts = new long[hosts.all.size + 1];
        this.packedAt = new long[hosts.all.size];
    }

    /** Member {@code r} owns {@code starts[r]} to {@code starts[r + 1]} of {@code dest}; afterwards all have all. */
    void allGather(MemorySegment dest, MemorySegment source, long[] starts) {
        if (hosts.scattered && starts[hosts.all.size] <= PACKED_BYTES) {
            // In dest, a host's parts lie apart and would take a step each.
            MemorySegment parts = gatherByHost(source, starts);
            for (int rank = 0; rank < hosts.all.size; rank++) {
                Memmove.copyMany(parts, packedAt[rank], dest, starts[rank], starts[rank + 1] - starts[rank]);
            }
            return;
        }
        int me = hosts.all.me;
        Memmove.copyMany(source, 0, dest, starts[me], starts[me + 1] - starts[me]);
        if (hosts.twoLevels) {
            gatherInTwoLevels(hosts.neighbours, hosts.byHost, dest, starts);
        } else {
            gather(hosts.all, hosts.all, null, dest, starts, 1);
        }
    }

    /** As {@link #allGather}, for parts of one size. It overwrites {@code starts}. */
    void allGatherEqual(MemorySegment dest, MemorySegment source, long[] starts) {
        for (int rank = 0; rank < starts.length; rank++) {
            starts[rank] = rank * source.byteSize();
        }
        allGather(dest, source, starts);
    }

    /** Gathers parts of the sizes in {@code starts} into this object's memory, where {@link #packedAt} finds them. */
    MemorySegment gatherByHost(MemorySegment source, long[] starts) {
        if (packed == null) {
            packed = Arena.ofAuto().allocate(PACKED_BYTES, Long.BYTES);
        }
        for (int place = 0; place < hosts.all.size; place++) {
            int rank = hosts.byHost.rank(place);
            packedAt[rank] = packedStarts[place];
            packedStarts[place + 1] = packedStarts[place] + starts[rank + 1] - starts[rank];
        }
        Memmove.copyMany(source, 0, packed, packedAt[hosts.all.me], source.byteSize());
        gatherInTwoLevels(hosts.neighboursPlaces, hosts.all, packed, packedStarts);
        return packed;
    }

    long packedAt(int rank) {
        return packedAt[rank];
    }

    /**
     * Each step doubles the parts held, so it takes logarithmic steps and moves each part to each member once. The parts
     * are those of {@code owners}: one per member of the ring, or as many as {@code firstOwners} says. Each member
     * starts with those of {@code held} members, a power of two.
     */
    void gather(
            RankRing ring, RankRing owners, int @Nullable [] firstOwners, MemorySegment data, long[] starts, int held) {
        for (int distance = held; distance < ring.size; distance *= 2) {
            int count = Math.min(distance, ring.size - distance);
            outgoing.select(ring, ring.firstHeld(ring.me, distance), count, owners, firstOwners);
            incoming.select(ring, ring.firstHeld(ring.ahead(distance), distance), count, owners, firstOwners);
            while (outgoing.hasNext() || incoming.hasNext()) {
                outgoing.next(owners, starts);
                incoming.next(owners, starts);
                sendRecv.send(ring.rank(ring.behind(distance)), data, outgoing.offset, outgoing.bytes)
                        .receive(ring.rank(ring.ahead(distance)), data, incoming.offset, incoming.bytes)
                        .run();
            }
        }
    }

    /** The rings index {@code starts}: with this host's parts, and with all parts host by host. */
    private void gatherInTwoLevels(RankRing ownParts, RankRing allParts, MemorySegment data, long[] starts) {
        gather(hosts.neighbours, ownParts, null, data, starts, 1);
        if (hosts.leaders.me >= 0) {
            gather(hosts.leaders, allParts, hosts.hostStarts, data, starts, 1);
        }
        broadcast.run(hosts.neighbours, data, starts[hosts.all.size], 0);
    }
}
