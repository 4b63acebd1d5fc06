package dev.gda.shmem.collective;

import static dev.gda.shmem.collective.ScratchLayout.BOX_BYTES;
import static dev.gda.shmem.collective.ScratchLayout.INBOX;
import static dev.gda.shmem.collective.ScratchLayout.IN_HEAP;
import static dev.gda.shmem.collective.ScratchLayout.IN_OUTBOX;
import static dev.gda.shmem.collective.ScratchLayout.OUTBOX;
import static dev.gda.shmem.collective.ScratchLayout.RESULT;
import static dev.gda.shmem.collective.ScratchLayout.RESULT_BYTES;

import dev.gda.api.os.Memmove;
import dev.gda.shmem.collective.StepBuffer.Peer;
import dev.gda.shmem.memory.Heap;
import dev.gda.shmem.reduce.Reducer;
import java.lang.foreign.MemorySegment;
import java.util.Objects;

/**
 * The large allreduce of members that all map each other. Each reduces its part straight from all sources, and then
 * each copies all parts. Partial results stay in one core's cache, and there are two waits in place of one for each level of
 * a tree. It combines in the order of {@link Reduction}'s reduce-scatter, so the bits do not depend on the provider.
 */
final class HostReduction {
    /** With more, a round would hold too little of each part. */
    static final int MOST_MEMBERS = 128;

    private static final long LINE = 64;

    private static final class Operand {
        MemorySegment memory = MemorySegment.NULL;
        long offset;

        void set(MemorySegment memory, long offset) {
            this.memory = memory;
            this.offset = offset;
        }
    }

    private final StepBuffer steps;
    private final Heap heap;
    private final MemorySegment own;
    private final RankRing ring;
    private final long[] starts;

    /** Where the round's piece of this member's part lies in each source, by distance behind this member. */
    private final Operand[] operands;

    HostReduction(StepBuffer steps, Heap heap, MemorySegment own, RankRing ring) {
        this.steps = steps;
        this.heap = heap;
        this.own = own;
        this.ring = ring;
        this.starts = new long[ring.size + 1];
        this.operands = new Operand[ring.size];
        for (int distance = 0; distance < ring.size; distance++) {
            operands[distance] = new Operand();
        }
    }

    /** Returns where the part of a ring's member starts, on a cache line. */
    static long partStart(long bytes, int place, int members) {
        return place == members ? bytes : bytes / LINE * place / members * LINE;
    }

    void allReduce(MemorySegment dest, MemorySegment source, Reducer reducer) {
        long longest = 0;
        for (int place = 1; place <= ring.size; place++) {
            starts[place] = partStart(dest.byteSize(), place, ring.size);
            longest = Math.max(longest, starts[place] - starts[place - 1]);
        }
        // Each round takes the same stretch of every part.
        long stretch = Math.min(RESULT_BYTES, BOX_BYTES / ring.size & -LINE);
        for (long done = 0; done < longest; done += stretch) {
            offer(source, done, stretch);
            findOperands(source, done);
            reduce(reducer, length(ring.me, done, stretch), stretch);
            collect(dest, done, stretch);
        }
        operands[0].set(MemorySegment.NULL, 0);
    }

    /** Two steps of recursive doubling in the time of one, for data that fits a header. */
    void combineAmongFour(MemorySegment result, MemorySegment data, int bit, Reducer reducer) {
        long bytes = result.byteSize();
        Peer near = steps.peer(ring.rank(ring.me ^ bit));
        Peer far = steps.peer(ring.rank(ring.me ^ 2 * bit));
        Peer farther = steps.peer(ring.rank(ring.me ^ 3 * bit));
        for (int i = 0; i < 3; i++) {
            Peer peer = i == 0 ? near : i == 1 ? far : farther;
            steps.awaitCredit(peer);
            steps.postBody(peer, data, 0, (int) bytes);
        }
        reducer.combine(result, 0, data, 0, own, steps.awaitAndOpen(near) + ScratchLayout.BODY, bytes);
        int first = steps.awaitAndOpen(far) + ScratchLayout.BODY;
        int second = steps.awaitAndOpen(farther) + ScratchLayout.BODY;
        reducer.combine(own, INBOX, own, first, own, second, bytes);
        reducer.combine(result, 0, result, 0, own, INBOX, bytes);
        steps.consume(near, false);
        steps.consume(far, false);
        steps.consume(farther, false);
    }

    private void offer(MemorySegment source, long done, long stretch) {
        long inHeap = heap.offsetOf(source);
        for (int distance = 1; distance < ring.size; distance++) {
            int place = ring.wrap(ring.me + distance);
            Peer peer = steps.peer(ring.rank(place));
            long bytes = length(place, done, stretch);
            steps.awaitCredit(peer);
            if (inHeap != Heap.OUTSIDE) {
                steps.postRange(peer, IN_HEAP, inHeap + starts[place] + done, bytes);
            } else {
                if (bytes > 0) {
                    Memmove.copyMany(source, starts[place] + done, own, OUTBOX + place * stretch, bytes);
                }
                steps.postRange(peer, IN_OUTBOX, OUTBOX + place * stretch, bytes);
            }
        }
    }

    private void findOperands(MemorySegment source, long done) {
        operands[0].set(source, starts[ring.me] + done);
        for (int distance = 1; distance < ring.size; distance++) {
            Peer peer = steps.peer(ring.rank(ring.me - distance));
            int header = steps.awaitAndOpen(peer);
            MemorySegment mapped = steps.form(header) == IN_HEAP ? peer.heap : peer.scratch;
            operands[distance].set(Objects.requireNonNull(mapped), steps.rangeOffset(header));
            steps.consume(peer, false);
        }
    }

    /** The offers show that all have copied the last result, so it may be overwritten. */
    private void reduce(Reducer reducer, long bytes, long stretch) {
        if (bytes == 0) {
            return;
        }
        for (int distance = Integer.highestOneBit(ring.size - 1); distance > 0; distance /= 2) {
            for (int low = 0, high = distance; low < distance && high < ring.size; low++, high++) {
                long to = distance == 1 ? RESULT : INBOX + low * stretch;
                Operand a = operands[low];
                Operand b = operands[high];
                reducer.combine(own, to, a.memory, a.offset, b.memory, b.offset, bytes);
                a.set(own, to);
            }
        }
    }

    /** A member's notice also says that it is done with this one's source, which {@code dest} may be. */
    private void collect(MemorySegment dest, long done, long stretch) {
        for (int distance = 1; distance < ring.size; distance++) {
            steps.notice(ring.rank(ring.me + distance));
        }
        // The kernel gives out pages in the order in which they are first written. If every round took the parts in one
        // order, each part of a new dest would get pages that share a few sets of the cache, for as long as it lives.
        int first = ring.wrap(ring.me - (int) (done / stretch % ring.size));
        for (int turn = 0; turn < ring.size; turn++) {
            int place = ring.wrap(first - turn);
            Peer peer = steps.peer(ring.rank(place));
            if (place != ring.me) {
                steps.awaitNotice(peer.rank);
            }
            long bytes = length(place, done, stretch);
            if (bytes > 0) {
                Memmove.copyMany(Objects.requireNonNull(peer.scratch), RESULT, dest, starts[place] + done, bytes);
            }
        }
    }

    private long length(int place, long done, long stretch) {
        return Math.clamp(starts[place + 1] - starts[place] - done, 0, stretch);
    }
}
