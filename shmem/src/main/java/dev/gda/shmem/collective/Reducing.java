package dev.gda.shmem.collective;

import dev.gda.shmem.memory.Copies;
import dev.gda.shmem.reduce.Kernel;
import java.lang.foreign.MemorySegment;

/**
 * Reductions and scans. They accumulate in the destination, so they need no memory that grows with the message. The
 * order of combining depends only on the size and the placement, never on timing.
 */
final class Reducing {
    // Up to here the number of steps matters more than the bytes moved.
    private static final long SMALL_BYTES = 16 << 10;

    private final Exchanger exchanger;
    private final Spreading spreading;
    private final Placement placement;
    private final long[] starts;
    private final Runs outgoing = new Runs();
    private final Runs incoming = new Runs();

    Reducing(Exchanger exchanger, Spreading spreading, Placement placement) {
        this.exchanger = exchanger;
        this.spreading = spreading;
        this.placement = placement;
        this.starts = new long[placement.all.size + 1];
    }

    void allReduce(MemorySegment dest, MemorySegment source, Kernel kernel) {
        if (!placement.twoLevels) {
            allReduce(placement.all, dest, source, kernel);
            return;
        }
        allReduce(placement.neighbours, dest, source, kernel);
        if (placement.leaders.me >= 0) {
            allReduce(placement.leaders, dest, dest, kernel);
        }
        spreading.broadcast(placement.neighbours, dest, dest.byteSize(), 0);
    }

    void scan(MemorySegment dest, MemorySegment source, Kernel kernel, boolean exclusive) {
        Circle all = placement.all;
        long bytes = dest.byteSize();
        if (placement.twoLevels && bytes <= Spreading.PACKED_BYTES / all.size) {
            scanGathered(dest, source, kernel, exclusive ? all.me : all.me + 1);
            return;
        }
        copy(dest, source, 0, bytes);
        if (bytes <= all.size * SMALL_BYTES) {
            for (int distance = 1; distance < all.size; distance *= 2) {
                passOn(dest, distance, 0, bytes, 0, bytes)
                        .combining(kernel, dest)
                        .run();
            }
        } else {
            // A pipeline: each member sends the data once.
            long piece = Math.min(Spreading.PIPELINE_BYTES, Long.highestOneBit(bytes / all.size));
            for (long at = 0; at < bytes + piece; at += piece) {
                long done = at == 0 ? 0 : Math.min(piece, bytes - (at - piece));
                passOn(dest, 1, at - piece, done, at, Math.min(piece, bytes - at))
                        .combining(kernel, dest)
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
    private void scanGathered(MemorySegment dest, MemorySegment source, Kernel kernel, int count) {
        long bytes = dest.byteSize();
        for (int rank = 0; rank < starts.length; rank++) {
            starts[rank] = rank * bytes;
        }
        MemorySegment parts = spreading.gatherByHost(source, starts);
        if (count == 0) {
            dest.fill((byte) 0);
        } else {
            Copies.copy(parts, spreading.packedAt(0), dest, 0, bytes);
        }
        for (int rank = 1; rank < count; rank++) {
            kernel.combine(dest, 0, dest, 0, parts, spreading.packedAt(rank), bytes);
        }
    }

    private Exchanger passOn(
            MemorySegment data, int distance, long sendAt, long sendBytes, long receiveAt, long receiveBytes) {
        int me = placement.all.me;
        if (me + distance < placement.all.size) {
            exchanger.send(me + distance, data, sendAt, sendBytes);
        }
        return me >= distance ? exchanger.receive(me - distance, data, receiveAt, receiveBytes) : exchanger;
    }

    private void allReduce(Circle circle, MemorySegment dest, MemorySegment source, Kernel kernel) {
        long bytes = dest.byteSize();
        if (circle.size == 1) {
            copy(dest, source, 0, bytes);
        } else if (circle.size == 2 || bytes <= Math.max(SMALL_BYTES, circle.size * 64L)) {
            // Two members move the same bytes either way, so one step is best at any size.

            byDoubling(circle, dest, source, kernel);
        } else {
            // Member i of the circle reduces part i, whatever its rank.
            long lines = bytes / 64;
            for (int rank = 0, place = 0; rank < placement.all.size; rank++) {
                starts[rank] = place == circle.size ? bytes : lines * place / circle.size * 64;
                place += place < circle.size && circle.rank(place) == rank ? 1 : 0;
            }
            starts[placement.all.size] = bytes;
            reduceScatter(circle, dest, source, kernel);
            spreading.gather(circle, circle, null, dest, starts);
        }
    }

    /** Partners swap and combine, and both get the same bits because every kernel commutes. */
    private void byDoubling(Circle circle, MemorySegment dest, MemorySegment source, Kernel kernel) {
        long bytes = dest.byteSize();
        int core = Integer.highestOneBit(circle.size);
        int me = circle.me;
        if (me >= core) {
            exchanger.send(circle.rank(me - core), source, 0, bytes).run();
            exchanger.receive(circle.rank(me - core), dest, 0, bytes).run();
            return;
        }
        MemorySegment partial = source;
        if (me + core < circle.size) {
            exchanger
                    .receive(circle.rank(me + core), dest, 0, bytes)
                    .combining(kernel, source)
                    .run();
            partial = dest;
        }
        for (int bit = 1; bit < core; bit *= 2) {
            exchanger.swapAndCombine(circle.rank(me ^ bit), dest, partial, bytes, kernel);
            partial = dest;
        }
        if (me + core < circle.size) {
            exchanger.send(circle.rank(me + core), dest, 0, bytes).run();
        }
    }

    /** {@link Spreading#gather} run backwards: logarithmic steps, and each member sends each foreign part once. */
    private void reduceScatter(Circle circle, MemorySegment dest, MemorySegment source, Kernel kernel) {
        int first = Integer.highestOneBit(circle.size - 1);
        // The first step neither sends nor receives these parts, and later steps look for them in dest.
        int untouched = circle.size - first;
        for (incoming.select(circle, circle.me + untouched, first - untouched, circle, null); incoming.hasNext(); ) {
            incoming.next(circle, starts);
            copy(dest, source, incoming.offset, incoming.bytes);
        }
        MemorySegment partial = source;
        for (int distance = first; distance > 0; distance /= 2) {
            int count = Math.min(distance, circle.size - distance);
            outgoing.select(circle, circle.me + distance, count, circle, null);
            incoming.select(circle, circle.me, count, circle, null);
            while (outgoing.hasNext() || incoming.hasNext()) {
                outgoing.next(circle, starts);
                incoming.next(circle, starts);
                exchanger
                        .send(circle.rank(circle.me + distance), partial, outgoing.offset, outgoing.bytes)
                        .receive(circle.rank(circle.me - distance), dest, incoming.offset, incoming.bytes)
                        .combining(kernel, partial)
                        .run();
            }
            partial = dest;
        }
    }

    private static void copy(MemorySegment dest, MemorySegment source, long offset, long bytes) {
        if (!Copies.sameStart(dest, source)) {
            Copies.copy(source, offset, dest, offset, bytes);
        }
    }
}
