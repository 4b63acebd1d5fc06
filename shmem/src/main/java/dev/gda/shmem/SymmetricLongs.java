package dev.gda.shmem;

import static java.lang.foreign.ValueLayout.JAVA_LONG;
import static java.lang.foreign.ValueLayout.JAVA_LONG_UNALIGNED;

import dev.gda.api.os.Natives;
import dev.gda.shmem.core.WordWaits;
import java.lang.foreign.MemorySegment;

/** A {@link SymmetricArray} of {@code long}s, from {@link Shmem#mallocLongs}. Threads use it as they do its context. */
public final class SymmetricLongs extends SymmetricArray {
    private final WordWaits waits;

    SymmetricLongs(WordWaits waits, Context context, MemorySegment segment) {
        super(context, segment, DataType.LONG);
        this.waits = waits;
    }

    /** Returns a view of {@code count} elements, starting at {@code index}. */
    public SymmetricLongs slice(long index, long count) {
        return new SymmetricLongs(waits, context, segment(index, count));
    }

    /** Returns a view whose operations go through {@code other}, and name PEs as its team does. */
    public SymmetricLongs on(Context other) {
        return new SymmetricLongs(waits, other, segment);
    }

    public long get(long index) {
        return Natives.known(segment).getAtIndex(JAVA_LONG_UNALIGNED, check(index));
    }

    public void set(long index, long value) {
        Natives.known(segment).setAtIndex(JAVA_LONG_UNALIGNED, check(index), value);
    }

    /** Adds to this PE's element. Not atomic. */
    public void add(long index, long value) {
        set(index, get(index) + value);
    }

    public void fill(long value) {
        for (long index = 0; index < length(); index++) {
            set(index, value);
        }
    }

    public long[] toArray() {
        return segment.toArray(JAVA_LONG);
    }

    public long get(int pe, long index) {
        return getWord(pe, index, Long.BYTES);
    }

    public void set(int pe, long index, long value) {
        putWord(pe, index, Long.BYTES, value);
    }

    // Kotlin does not widen an Int, so its brackets need these four.

    public long get(int index) {
        return get((long) index);
    }

    public void set(int index, long value) {
        set((long) index, value);
    }

    public long get(int pe, int index) {
        return get(pe, (long) index);
    }

    public void set(int pe, int index, long value) {
        set(pe, (long) index, value);
    }

    /** Puts all of {@code source}, starting at {@code index}. */
    public void put(int pe, long index, long[] source) {
        put(pe, index, source, 0, source.length);
    }

    public void put(int pe, long index, long[] source, int from, int count) {
        putArray(pe, index, source, JAVA_LONG_UNALIGNED, from, count, true);
    }

    /** Puts all of this PE's {@code source}, which may be a {@link #slice}. */
    public void put(int pe, long index, SymmetricLongs source) {
        putElements(pe, index, source.segment, 0, source.length(), true);
    }

    public void putNbi(int pe, long index, long[] source, int from, int count) {
        putArray(pe, index, source, JAVA_LONG_UNALIGNED, from, count, false);
    }

    /** Fills {@code dest} with the elements from {@code index} on. */
    public void get(int pe, long index, long[] dest) {
        get(pe, index, dest, 0, dest.length);
    }

    public void get(int pe, long index, long[] dest, int to, int count) {
        getArray(pe, index, dest, JAVA_LONG_UNALIGNED, to, count, true);
    }

    /** Fills this PE's {@code dest}, which may be a {@link #slice}. */
    public void get(int pe, long index, SymmetricLongs dest) {
        getElements(pe, index, dest.segment, 0, dest.length(), true);
    }

    public void getNbi(int pe, long index, long[] dest, int to, int count) {
        getArray(pe, index, dest, JAVA_LONG_UNALIGNED, to, count, false);
    }

    public long atomicFetch(int pe, long index) {
        return context.atomicFetchLong(segment, offset(index), pe);
    }

    public void atomicAdd(int pe, long index, long value) {
        addWord(pe, index, Long.BYTES, value, false);
    }

    /** Adds, and returns what the element held before. */
    public long atomicFetchAdd(int pe, long index, long value) {
        return addWord(pe, index, Long.BYTES, value, true);
    }

    public void atomicUpdate(int pe, long index, AtomicOp op, long value) {
        context.atomicUpdateLong(segment, offset(index), op, value, pe);
    }

    /** Updates the element, and returns what it held before. */
    public long atomicFetchUpdate(int pe, long index, AtomicOp op, long value) {
        return context.atomicFetchUpdateLong(segment, offset(index), op, value, pe);
    }

    /** Sets the element to {@code value} if it holds {@code expected}, and returns what it held before. */
    public long atomicCompareSwap(int pe, long index, long expected, long value) {
        return context.atomicCompareSwapLong(segment, offset(index), expected, value, pe);
    }

    /** Waits until this PE's element compares as asked, and returns it. */
    public long waitUntil(long index, Compare compare, long value) {
        return waits.until(segment, offset(index), Long.BYTES, DataType.LONG, compare, value, null);
    }

    @Override
    MemorySegment wrap(Object array) {
        return MemorySegment.ofArray((long[]) array);
    }

    private long offset(long index) {
        return check(index) * Long.BYTES;
    }
}
