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
 * The large allreduce of members that all map each other. In a round, each reduces a piece straight from all sources, and then
 * each copies all pieces. Partial results stay in one core's cache, and there are two waits in place of one for each level of
 * a tree. It combines in the order of {@link Reduction}'s reduce-scatter, so the bits do not depend on the provider.
 */
final class HostReduction {
    /** With more, a round would hold too little for each. */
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

    /** Where this member's piece of the round lies in each member's source. */
    private final Operand[] sources;

    /** What is left to combine, by distance behind the part's owner. */
    private final Operand[] operands;

    // The round's range of the buffer, and how much of it each member reduces.
    private long roundStart;
    private long roundEnd;
    private long share;

    HostReduction(StepBuffer steps, Heap heap, MemorySegment own, RankRing ring) {
        this.steps = steps;
        this.heap = heap;
        this.own = own;
        this.ring = ring;
        this.sources = new Operand[ring.size];
        this.operands = new Operand[ring.size];
        for (int i = 0; i < ring.size; i++) {
            sources[i] = new Operand();
            operands[i] = new Operand();
        }
    }

    /** Returns where the part of a ring's member starts, on a cache line. */
    static long partStart(long bytes, int place, int members) {
        return place == members ? bytes : bytes / LINE * place / members * LINE;
    }

    /**
     * The rounds go through the buffer in order. The kernel gives out pages as they are first written, so a stretch of each
     * part in turn would leave a new {@code dest} crowded into a few sets of the cache, for as long as it lives.
     */
    void allReduce(MemorySegment dest, MemorySegment source, Reducer reducer) {
        long bytes = dest.byteSize();
        long most = Math.min(RESULT_BYTES, BOX_BYTES / ring.size & -LINE);
        int owner = 0;
        for (roundStart = 0; roundStart < bytes; roundStart = roundEnd) {
            roundEnd = Math.min(bytes, roundStart + most * ring.size);
            share = Math.ceilDiv(roundEnd - roundStart, LINE * ring.size) * LINE;
            offer(source);
            findSources(source);
            long end = start(ring.me + 1);
            for (long at = start(ring.me); at < end; ) {
                long stretch = Math.min(end, partStart(bytes, owner + 1, ring.size)) - at;
                if (stretch > 0) {
                    reduce(reducer, owner, at - start(ring.me), stretch);
                    at += stretch;
                } else {
                    owner++;
                }
            }
            collect(dest);
        }
        // The caller's buffer must not outlive its call.
        sources[ring.me].set(MemorySegment.NULL, 0);
        for (Operand operand : operands) {
            operand.set(MemorySegment.NULL, 0);
        }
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
        steps.consume(near);
        steps.consume(far);
        steps.consume(farther);
    }

    private void offer(MemorySegment source) {
        long inHeap = heap.offsetOf(source);
        for (int distance = 1; distance < ring.size; distance++) {
            int place = ring.wrap(ring.me + distance);
            Peer peer = steps.peer(ring.rank(place));
            long bytes = length(place);
            steps.awaitCredit(peer);
            if (inHeap != Heap.OUTSIDE) {
                steps.postRange(peer, IN_HEAP, inHeap + start(place), bytes);
            } else {
                Memmove.copyMany(source, start(place), own, OUTBOX + place * share, bytes);
                steps.postRange(peer, IN_OUTBOX, OUTBOX + place * share, bytes);
            }
        }
    }

    private void findSources(MemorySegment source) {
        sources[ring.me].set(source, start(ring.me));
        for (int distance = 1; distance < ring.size; distance++) {
            int place = ring.wrap(ring.me - distance);
            Peer peer = steps.peer(ring.rank(place));
            int header = steps.awaitAndOpen(peer);
            MemorySegment mapped = steps.form(header) == IN_HEAP ? peer.heap : peer.scratch;
            sources[place].set(Objects.requireNonNull(mapped), steps.rangeOffset(header));
            steps.consume(peer);
        }
    }

    /**
     * Reduces a stretch of this member's piece as {@code owner} would in a reduce-scatter. The offers show that all have
     * copied the last result, so it may be overwritten.
     */
    private void reduce(Reducer reducer, int owner, long at, long bytes) {
        for (int distance = 0; distance < ring.size; distance++) {
            Operand source = sources[ring.wrap(owner - distance)];
            operands[distance].set(source.memory, source.offset + at);
        }
        for (int distance = Integer.highestOneBit(ring.size - 1); distance > 0; distance /= 2) {
            for (int low = 0, high = distance; low < distance && high < ring.size; low++, high++) {
                long to = distance == 1 ? RESULT + at : INBOX + low * share;
                Operand a = operands[low];
                Operand b = operands[high];
                reducer.combine(own, to, a.memory, a.offset, b.memory, b.offset, bytes);
                a.set(own, to);
            }
        }
    }

    /** A member's notice also says that it is done with this one's source, which {@code dest} may be. */
    private void collect(MemorySegment dest) {
        for (int distance = 1; distance < ring.size; distance++) {
            steps.notice(ring.rank(ring.me + distance));
        }
        for (int distance = 0; distance < ring.size; distance++) {
            int place = ring.wrap(ring.me + distance);
            Peer peer = steps.peer(ring.rank(place));
            if (place != ring.me) {
                steps.awaitNotice(peer.rank);
            }
            Memmove.copyMany(Objects.requireNonNull(peer.scratch), RESULT, dest, start(place), length(place));
        }
    }

    private long start(int place) {
        return Math.min(roundStart + place * share, roundEnd);
    }

    private long length(int place) {
        return start(place + 1) - start(place);
    }
}
