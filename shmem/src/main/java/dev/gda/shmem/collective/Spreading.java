package dev.gda.shmem.collective;

import dev.gda.shmem.memory.Copies;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import org.jspecify.annotations.Nullable;

/** The algorithms that spread data or news to all members: sync, broadcast and gather. */
final class Spreading {
    static final long PIPELINE_BYTES = 256 << 10;

    /** The most that {@link #gatherByHost} takes in all. */
    static final long PACKED_BYTES = 16 << 10;

    private final Mail mail;
    private final Exchanger exchanger;
    private final Placement placement;
    private final Runs outgoing = new Runs();
    private final Runs incoming = new Runs();
    private final long[] packedStarts;
    private final long[] packedAt;
    private @Nullable MemorySegment packed;

    Spreading(Mail mail, Exchanger exchanger, Placement placement) {
        this.mail = mail;
        this.exchanger = exchanger;
        this.placement = placement;
        this.packedStarts = new long[placement.all.size + 1];
        this.packedAt = new long[placement.all.size];
    }

    void sync() {
        if (!placement.twoLevels) {
            disseminate(placement.all);
            return;
        }
        disseminate(placement.neighbours);
        if (placement.leaders.me >= 0) {
            disseminate(placement.leaders);
        }
        disseminate(placement.neighbours);
    }

    /** Spreads the root's {@code data}, crossing to each other host once. */
    void broadcast(MemorySegment data, long bytes, int root) {
        if (!placement.twoLevels) {
            broadcast(placement.all, data, bytes, root);
            return;
        }
        int rootHost = placement.hostOf(root);
        boolean besideRoot = placement.hostOf(placement.all.me) == rootHost;
        if (besideRoot) {
            broadcast(placement.neighbours, data, bytes, placement.neighbours.placeOf(root));
        }
        if (placement.leaders.me >= 0) {
            broadcast(placement.leaders, data, bytes, rootHost);
        }
        if (!besideRoot) {
            broadcast(placement.neighbours, data, bytes, 0);
        }
    }

    /** A binomial tree; or, once there are more pieces than members, a pipeline in which each sends the data once. */
    void broadcast(Circle circle, MemorySegment data, long bytes, int rootPlace) {
        int depth = circle.wrap(circle.me - rootPlace);
        if (circle.size > 2 && bytes > circle.size * PIPELINE_BYTES) {
            for (long at = 0; at < bytes + PIPELINE_BYTES; at += PIPELINE_BYTES) {
                if (depth > 0) {
                    exchanger.receive(circle.rank(circle.me - 1), data, at, Math.min(PIPELINE_BYTES, bytes - at));
                }
                if (depth < circle.size - 1 && at > 0) {
                    long previous = at - PIPELINE_BYTES;
                    exchanger.send(
                            circle.rank(circle.me + 1), data, previous, Math.min(PIPELINE_BYTES, bytes - previous));
                }
                exchanger.run();
            }
            return;
        }
        for (int distance = 1; distance < circle.size; distance *= 2) {
            if (depth < distance && depth + distance < circle.size) {
                exchanger
                        .send(circle.rank(circle.me + distance), data, 0, bytes)
                        .run();
            } else if (depth >= distance && depth < 2 * distance) {
                exchanger
                        .receive(circle.rank(circle.me - distance), data, 0, bytes)
                        .run();
            }
        }
    }

    /** Member {@code r} owns {@code starts[r]} to {@code starts[r + 1]} of {@code dest}; afterwards all have all. */
    void allGather(MemorySegment dest, MemorySegment source, long[] starts) {
        if (placement.scattered && starts[placement.all.size] <= PACKED_BYTES) {
            // In dest, a host's parts lie apart and would take a step each.
            MemorySegment parts = gatherByHost(source, starts);
            for (int rank = 0; rank < placement.all.size; rank++) {
                Copies.copy(parts, packedAt[rank], dest, starts[rank], starts[rank + 1] - starts[rank]);
            }
            return;
        }
        int me = placement.all.me;
        Copies.copy(source, 0, dest, starts[me], starts[me + 1] - starts[me]);
        if (placement.twoLevels) {
            gatherInTwoLevels(placement.neighbours, placement.byHost, dest, starts);
        } else {
            gather(placement.all, placement.all, null, dest, starts);
        }
    }

    /** Gathers parts of the sizes in {@code starts} into this object's memory, where {@link #packedAt} finds them. */
    MemorySegment gatherByHost(MemorySegment source, long[] starts) {
        if (packed == null) {
            packed = Arena.ofAuto().allocate(PACKED_BYTES, Long.BYTES);
        }
        for (int place = 0; place < placement.all.size; place++) {
            int rank = placement.byHost.rank(place);
            packedAt[rank] = packedStarts[place];
            packedStarts[place + 1] = packedStarts[place] + starts[rank + 1] - starts[rank];
        }
        Copies.copy(source, 0, packed, packedAt[placement.all.me], source.byteSize());
        gatherInTwoLevels(placement.neighboursPlaces, placement.all, packed, packedStarts);
        return packed;
    }

    long packedAt(int rank) {
        return packedAt[rank];
    }

    /**
     * Each step doubles the parts held, so it takes logarithmic steps and moves each part to each member once. The parts
     * are those of {@code owners}: one per member of the circle, or as many as {@code firstOwners} says.
     */
    void gather(Circle circle, Circle owners, int @Nullable [] firstOwners, MemorySegment data, long[] starts) {
        for (int distance = 1; distance < circle.size; distance *= 2) {
            int count = Math.min(distance, circle.size - distance);
            outgoing.select(circle, circle.me, count, owners, firstOwners);
            incoming.select(circle, circle.me + distance, count, owners, firstOwners);
            while (outgoing.hasNext() || incoming.hasNext()) {
                outgoing.next(owners, starts);
                incoming.next(owners, starts);
                exchanger
                        .send(circle.rank(circle.me - distance), data, outgoing.offset, outgoing.bytes)
                        .receive(circle.rank(circle.me + distance), data, incoming.offset, incoming.bytes)
                        .run();
            }
        }
    }

    /** The circles index {@code starts}: with this host's parts, and with all parts host by host. */
    private void gatherInTwoLevels(Circle ownParts, Circle allParts, MemorySegment data, long[] starts) {
        gather(placement.neighbours, ownParts, null, data, starts);
        if (placement.leaders.me >= 0) {
            gather(placement.leaders, allParts, placement.hostStarts, data, starts);
        }
        broadcast(placement.neighbours, data, starts[placement.all.size], 0);
    }

    private void disseminate(Circle circle) {
        for (int distance = 1; distance < circle.size; distance *= 2) {
            mail.knock(circle.rank(circle.me + distance));
            mail.awaitKnock(circle.rank(circle.me - distance));
        }
    }
}
