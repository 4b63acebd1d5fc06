package dev.gda.shmem.collective;

import dev.gda.api.os.Memmove;
import dev.gda.shmem.memory.Segments;
import dev.gda.shmem.reduce.Reducer;
import java.lang.foreign.MemorySegment;

/**
 * Reductions and scans. They accumulate in the destination, so they need no memory that grows with the message. The
 * order of combining depends only on the size and on which members share a host, never on timing.
 */
final class Reduction {
    // Up to here the number of steps matters more than the bytes moved.
    private static final long SMALL_BYTES = 16 << 10;

    private final SendRecv sendRecv;
    private final HostReduction direct;
    private final Broadcast broadcast;
    private final Gather gather;
    private final HostLayout hosts;
    private final long[] starts;
    private final ContiguousRuns outgoing = new ContiguousRuns();
    private final ContiguousRuns incoming = new ContiguousRuns();

    Reduction(SendRecv sendRecv, HostReduction direct, Broadcast broadcast, Gather gather, HostLayout hosts) {
        this.sendRecv = sendRecv;
        this.direct = direct;
        this.broadcast = broadcast;
        this.gather = gather;
        this.hosts = hosts;
        this.starts = new long[hosts.all.size + 1];
    }

    void allReduce(MemorySegment dest, MemorySegment source, Reducer reducer) {
        if (!hosts.twoLevels) {
            allReduce(hosts.all, dest, source, reducer);
            return;
        }
        allReduce(hosts.neighbours, dest, source, reducer);
        if (hosts.leaders.me >= 0) {
            allReduce(hosts.leaders, dest, dest, reducer);
        }
        broadcast.run(hosts.neighbours, dest, dest.byteSize(), 0);
    }

    /** Reduces part {@code i} of {@code data} on member {@code i}, and spoils the other parts. */
    void reduceScatter(MemorySegment data, long part, Reducer reducer) {
        for (int rank = 0; rank < starts.length; rank++) {
            starts[rank] = rank * part;
        }
        if (hosts.all.size > 1) {
            reduceScatter(hosts.all, data, data, reducer, 1);
        }
    }

    void scan(MemorySegment dest, MemorySegment source, Reducer reducer, boolean exclusive) {
        RankRing all = hosts.all;
        long bytes = dest.byteSize();
        if (hosts.twoLevels && bytes <= Gather.PACKED_BYTES / all.size) {
            scanGathered(dest, source, reducer, exclusive ? all.me : all.me + 1);
            return;
        }
        copy(dest, source, 0, bytes);
        if (bytes <= all.size * SMALL_BYTES) {
            for (int distance = 1; distance < all.size; distance *= 2) {
                passOn(dest, distance, 0, bytes, 0, bytes)
                        .combining(reducer, dest)
                        .run();
            }
        } else {
            // A pipeline: each member sends the data once.
            long piece = Math.min(Broadcast.PIPELINE_BYTES, Long.highestOneBit(bytes / all.size));
            for (long at = 0; at < bytes + piece; at += piece) {
                long done = at == 0 ? 0 : Math.min(piece, bytes - (at - piece));
                passOn(dest, 1, at - piece, done, at, Math.min(piece, bytes - at))
                        .combining(reducer, dest)
                        .run();
            }
        }
        if (exclusive) {
            passOn(dest, 1, 0, bytes, 0, bytes).run();
            if (all.me == 0) {
                dest.fill((byte) 0);
            }
        }
    }

    /** Only leaders cross the network in a gather; then each member combines the first {@code count} parts itself. */
    private void scanGathered(MemorySegment dest, MemorySegment source, Reducer reducer, int count) {
        long bytes = dest.byteSize();
        for (int rank = 0; rank < starts.length; rank++) {
            starts[rank] = rank * bytes;
        }
        MemorySegment parts = gather.gatherByHost(source, starts);
        if (count == 0) {
            dest.fill((byte) 0);
        } else {
            Memmove.copyMany(parts, gather.packedAt(0), dest, 0, bytes);
        }
        for (int rank = 1; rank < count; rank++) {
            reducer.combine(dest, 0, dest, 0, parts, gather.packedAt(rank), bytes);
        }
    }

    private SendRecv passOn(
            MemorySegment data, int distance, long sendAt, long sendBytes, long receiveAt, long receiveBytes) {
        int me = hosts.all.me;
        if (me + distance < hosts.all.size) {
            sendRecv.send(me + distance, data, sendAt, sendBytes);
        }
        return me >= distance ? sendRecv.receive(me - distance, data, receiveAt, receiveBytes) : sendRecv;
    }

    private void allReduce(RankRing ring, MemorySegment dest, MemorySegment source, Reducer reducer) {
        long bytes = dest.byteSize();
        if (ring.size == 1) {
            copy(dest, source, 0, bytes);
        } else if (ring.size == 2 || bytes <= Math.max(SMALL_BYTES, ring.size * 64L)) {
            // Two members move the same bytes either way, so one step is best at any size.
            recursiveDoubling(ring, dest, source, reducer);
        } else if (hosts.isMapped(ring) && ring.size <= HostReduction.MOST_MEMBERS) {
            direct.allReduce(dest, source, reducer);
        } else {
            scatterAndGather(ring, dest, source, reducer);
        }
    }

    private void scatterAndGather(RankRing ring, MemorySegment dest, MemorySegment source, Reducer reducer) {
        long bytes = dest.byteSize();
        // Member i of the ring reduces part i, whatever its rank.
        for (int rank = 0, place = 0; rank < hosts.all.size; rank++) {
            starts[rank] = HostReduction.partStart(bytes, place, ring.size);
            place += place < ring.size && ring.rank(place) == rank ? 1 : 0;
        }
        starts[hosts.all.size] = bytes;
        // Once a member's parts are small, swapping them whole takes half the steps of splitting and joining them.
        // The same members meet in the same order, so the bits are the same.
        int parts = ring.paired ? Integer.highestOneBit((int) (SMALL_BYTES * ring.size / bytes) | 1) : 1;
        reduceScatter(ring, dest, source, reducer, parts);
        int first = ring.firstHeld(ring.me, parts);
        long from = HostReduction.partStart(bytes, first, ring.size);
        long held = HostReduction.partStart(bytes, first + parts, ring.size) - from;
        for (int distance = parts / 2; distance > 0; distance /= 2) {
            sendRecv.send(ring.rank(ring.ahead(distance)), dest, from, held)
                    .receive(ring.rank(ring.behind(distance)), dest, from, held)
                    .combining(reducer, dest)
                    .run();
        }
        gather.gather(ring, ring, null, dest, starts, parts);
    }

    /**
     * Partners swap and combine, and both get the same bits because every reducer commutes. Keep this too large to be inlined, as
     * {@link SendRecv#run} is.
     */
    private void recursiveDoubling(RankRing ring, MemorySegment dest, MemorySegment source, Reducer reducer) {
        long bytes = dest.byteSize();
        int core = Integer.highestOneBit(ring.size);
        int me = ring.me;
        if (me >= core) {
            sendRecv.send(ring.rank(me - core), source, 0, bytes).run();
            sendRecv.receive(ring.rank(me - core), dest, 0, bytes).run();
            return;
        }
        MemorySegment partial = source;
        if (me + core < ring.size) {
            sendRecv.receive(ring.rank(me + core), dest, 0, bytes)
                    .combining(reducer, source)
                    .run();
            partial = dest;
        }
        int bit = 1;
        boolean inHeader = bytes > 0 && bytes <= ScratchLayout.BODY_BYTES;
        if (inHeader && hosts.isMapped(ring)) {
            for (; 4 * bit <= core; bit *= 4) {
                direct.combineAmongFour(dest, partial, bit, reducer);
                partial = dest;
            }
        }
        for (; bit < core; bit *= 2) {
            if (inHeader) {
                sendRecv.swapAndCombine(ring.rank(me ^ bit), dest, partial, bytes, reducer);
            } else {
                sendRecv.send(ring.rank(me ^ bit), partial, 0, bytes)
                        .receive(ring.rank(me ^ bit), dest, 0, bytes)
                        .combining(reducer, partial)
                        .run();
            }
            partial = dest;
        }
        if (me + core < ring.size) {
            sendRecv.send(ring.rank(me + core), dest, 0, bytes).run();
        }
    }

    /**
     * {@link Gather#gather} run backwards: logarithmic steps, and each member sends each foreign part once. In pairs or
     * round the ring, a step joins the same members' values, so the bits are the same. It stops when each member
     * holds {@code parts}, a power of two.
     */
    private void reduceScatter(RankRing ring, MemorySegment dest, MemorySegment source, Reducer reducer, int parts) {
        int first = Integer.highestOneBit(ring.size - 1);
        // The first step neither sends nor receives these parts, and later steps look for them in dest.
        int untouched = ring.size - first;
        for (incoming.select(ring, ring.me + untouched, first - untouched, ring, null); incoming.hasNext(); ) {
            incoming.next(ring, starts);
            copy(dest, source, incoming.offset, incoming.bytes);
        }
        MemorySegment partial = source;
        for (int distance = first; distance >= parts; distance /= 2) {
            int count = Math.min(distance, ring.size - distance);
            outgoing.select(ring, ring.firstHeld(ring.ahead(distance), distance), count, ring, null);
            incoming.select(ring, ring.firstHeld(ring.me, distance), count, ring, null);
            while (outgoing.hasNext() || incoming.hasNext()) {
                outgoing.next(ring, starts);
                incoming.next(ring, starts);
                sendRecv.send(ring.rank(ring.ahead(distance)), partial, outgoing.offset, outgoing.bytes)
                        .receive(ring.rank(ring.behind(distance)), dest, incoming.offset, incoming.bytes)
                        .combining(reducer, partial)
                        .run();
            }
            partial = dest;
        }
    }

    private static void copy(MemorySegment dest, MemorySegment source, long offset, long bytes) {
        if (!Segments.sameStart(dest, source)) {
            Memmove.copyMany(source, offset, dest, offset, bytes);
        }
    }
}
