package dev.gda.shmem.memory;

import dev.gda.api.os.Natives;
import java.lang.foreign.MemorySegment;
import java.lang.invoke.VarHandle;
import java.util.Arrays;

/**
 * Checks symmetric segments, and finds their guards. A block's guard is all of memory, as a segment that ends with the block.
 * So an access through it to any PE's copy can neither crash nor land in a later block, however long its thread was held up
 * after the check.
 *
 * <p>A table of two levels has the guard of each cache line. A cache would have misses, and one miss anywhere in a program
 * makes the JIT put a call in every loop of puts. One thread at a time changes it, while any may read.
 */
public final class Guards {
    static final long OUTSIDE = -1;

    private static final int LINE_BITS = 6;
    private static final int PAGE_BITS = 16;
    private static final int PAGE = 1 << PAGE_BITS;

    private static final int START_BITS = 8;

    private final long base;
    private final long size;
    private final MemorySegment none;
    private final MemorySegment[] unused;

    /** A page whose lines all have one guard has one entry. */
    private MemorySegment[][] pages = {};

    /** Blocks by a hash of where they start, the latest winning. It takes fewer loads than the table. */
    private final MemorySegment[] starts = new MemorySegment[1 << START_BITS];

    /** {@code none} is the guard where there is no block. */
    Guards(MemorySegment heap, MemorySegment none) {
        this.base = heap.address();
        this.size = heap.byteSize();
        this.none = none;
        this.unused = new MemorySegment[] {none};
        Arrays.fill(starts, none);
    }

    /** Checks a range of a symmetric segment, and returns its guard. With no bytes, {@link Heap#locate} must check it too. */
    @SuppressWarnings("ReferenceEquality")
    public MemorySegment of(MemorySegment symmetric, long offset, long bytes) {
        if (symmetric.getClass() != Natives.CLASS) {
            throw notSymmetric(symmetric);
        }
        long start = symmetric.address() - base;
        MemorySegment[][] all = pages;
        int page = (int) (start >> PAGE_BITS); // addresses have 47 bits
        MemorySegment[] lines = page >= 0 && page < all.length ? all[page] : unused;
        MemorySegment guard = Natives.known(lines[(int) (start >> LINE_BITS) & (lines.length - 1)]);
        // An empty segment may lie in no block, and one that a user made from an address has a scope of its own.
        if (bytes != 0 && guard.scope() != symmetric.scope() && offsetOf(symmetric) == OUTSIDE) {
            throw notSymmetric(symmetric);
        }
        checkRange(symmetric, offset, bytes);
        return guard;
    }

    /** As {@link #of}, for a word. A whole block is found sooner, but the branch keeps the JIT from lifting it out of a loop. */
    @SuppressWarnings("ReferenceEquality")
    public MemorySegment ofWord(MemorySegment symmetric, long offset, int bytes) {
        if (symmetric.getClass() != Natives.CLASS) {
            throw notSymmetric(symmetric);
        }
        checkRange(symmetric, offset, bytes);
        MemorySegment guard = Natives.known(starts[slot(symmetric.address())]);
        // The scope alone would admit a view of another PE's copy.
        if (guard.scope() != symmetric.scope() || Long.compareUnsigned(symmetric.address() - base, size) >= 0) {
            guard = Natives.known(of(symmetric, offset, bytes));
        }
        return guard;
    }

    /** As {@link #ofWord}, for a load. That cannot harm a later block, so its guard need only end with the heap. */
    public MemorySegment forLoad(MemorySegment symmetric, long offset, int bytes) {
        if (symmetric.getClass() != Natives.CLASS
                || Long.compareUnsigned(symmetric.address() - base, size) >= 0
                || !symmetric.scope().isAlive()) {
            throw notSymmetric(symmetric);
        }
        checkRange(symmetric, offset, bytes);
        return Natives.known(none);
    }

    /** As {@link #ofWord}, for one that must be aligned. */
    public MemorySegment ofAligned(MemorySegment symmetric, long offset, int bytes) {
        MemorySegment guard = ofWord(symmetric, offset, bytes);
        if (((symmetric.address() + offset) & (bytes - 1)) != 0) {
            throw misaligned(offset, bytes);
        }
        return guard;
    }

    long offsetOf(MemorySegment segment) {
        if (segment.getClass() != Natives.CLASS) {
            return OUTSIDE;
        }
        long start = segment.address() - base;
        return start >= 0
                        && start <= size - segment.byteSize()
                        && segment.scope().isAlive()
                ? start
                : OUTSIDE;
    }

    /** Gives whole cache lines a guard. */
    void set(long start, long bytes, MemorySegment guard) {
        long end = start + bytes;
        VarHandle.releaseFence();
        starts[slot(base + start)] = guard;
        int needed = (int) Math.ceilDiv(end, PAGE);
        if (needed > pages.length) {
            MemorySegment[][] more = Arrays.copyOf(pages, Math.max(needed, 2 * pages.length));
            Arrays.fill(more, pages.length, more.length, unused);
            VarHandle.releaseFence(); // threads that use other blocks read the table plainly
            pages = more;
        }
        MemorySegment[] whole = {guard};
        for (int page = (int) (start >>> PAGE_BITS); page < needed; page++) {
            long first = (long) page << PAGE_BITS;
            int from = (int) Math.max(start - first, 0);
            int to = (int) Math.min(end - first, PAGE);
            MemorySegment[] lines = to - from == PAGE ? whole : withPart(pages[page], from, to, guard);
            VarHandle.releaseFence();
            pages[page] = lines;
        }
    }

    void unset(long start, long bytes) {
        set(start, bytes, none);
    }

    void clear() {
        pages = new MemorySegment[0][];
        Arrays.fill(starts, none);
    }

    static IllegalArgumentException notSymmetric(MemorySegment segment) {
        Segments.requireNotFreed(segment);
        return new IllegalArgumentException("This segment is not symmetric: " + segment
                + ". The remote side must be a block from this PE's Shmem.malloc, or a slice of one.");
    }

    static IllegalArgumentException misaligned(long offset, int bytes) {
        return new IllegalArgumentException("Misaligned word at offset " + offset + ": atomics, signals and waits need "
                + "an address that is a multiple of " + bytes);
    }

    private static int slot(long address) {
        return ((int) (address >>> LINE_BITS) * 0x9e3779b9) >>> (Integer.SIZE - START_BITS);
    }

    private static void checkRange(MemorySegment symmetric, long offset, long bytes) {
        if ((offset | bytes) < 0 || offset > symmetric.byteSize() - bytes) {
            throw outside(symmetric, offset, bytes);
        }
    }

    private static IndexOutOfBoundsException outside(MemorySegment symmetric, long offset, long bytes) {
        return new IndexOutOfBoundsException("Range [" + offset + ", " + offset + " + " + bytes
                + ") out of bounds for length " + symmetric.byteSize());
    }

    // All guards have one address, so equals cannot tell them apart.
    @SuppressWarnings({"ReferenceEquality", "MemorySegmentReferenceEquality"})
    private MemorySegment[] withPart(MemorySegment[] old, int from, int to, MemorySegment guard) {
        MemorySegment[] lines = old;
        if (old.length == 1) {
            lines = new MemorySegment[PAGE >>> LINE_BITS];
            Arrays.fill(lines, old[0]);
        }
        Arrays.fill(lines, from >>> LINE_BITS, to >>> LINE_BITS, guard);
        for (MemorySegment line : lines) {
            if (line != none) {
                return lines;
            }
        }
        return unused;
    }
}
