package dev.gda.shmem;

import static java.lang.foreign.ValueLayout.JAVA_INT;
import static java.lang.foreign.ValueLayout.JAVA_INT_UNALIGNED;

import dev.gda.api.os.Natives;
import dev.gda.shmem.core.WordWaits;
import java.lang.foreign.MemorySegment;

/** A {@link SymmetricArray} of {@code int}s, from {@link Shmem#mallocInts}. Threads use it as they do its context. */
public final class SymmetricInts extends SymmetricArray {
    private final WordWaits waits;

    SymmetricInts(WordWaits waits, Context context, MemorySegment segment) {
        super(context, segment, DataType.INT);
        this.waits = waits;
    }

    /** Returns a view of {@code count} elements, starting at {@code index}. */
    public SymmetricInts slice(long index, long count) {
        return new SymmetricInts(waits, context, segment(index, count));
    }

    /** Returns a view whose operations go through {@code other}, and name PEs as its team does. */
    public SymmetricInts on(Context other) {
        return new SymmetricInts(waits, other, segment);
    }

    public int get(long index) {
        return Natives.known(segment).getAtIndex(JAVA_INT_UNALIGNED, check(index));
    }

    public void set(long index, int value) {
        Natives.known(segment).setAtIndex(JAVA_INT_UNALIGNED, check(index), value);
    }

    /** Adds to this PE's element. Not atomic. */
    public void add(long index, int value) {
        set(index, get(index) + value);
    }

    public void fill(int value) {
        for (long index = 0; index < length(); index++) {
            set(index, value);
        }
    }

    public int[] toArray() {
        return segment.toArray(JAVA_INT);
    }

    public int get(int pe, long index) {
        return (int) getWord(pe, index, Integer.BYTES);
    }

    public void set(int pe, long index, int value) {
        putWord(pe, index, Integer.BYTES, value);
    }

    // Kotlin does not widen an Int, so its brackets need these four.

    public int get(int index) {
        return get((long) index);
    }

    public void set(int index, int value) {
        set((long) index, value);
    }

    public int get(int pe, int index) {
        return get(pe, (long) index);
    }

    public void set(int pe, int index, int value) {
        set(pe, (long) index, value);
    }

    /** Puts all of {@code source}, starting at {@code index}. */
    public void put(int pe, long index, int[] source) {
        put(pe, index, source, 0, source.length);
    }

    public void put(int pe, long index, int[] source, int from, int count) {
        putArray(pe, index, source, JAVA_INT_UNALIGNED, from, count, true);
    }

    /** Puts all of this PE's {@code source}, which may be a {@link #slice}. */
    public void put(int pe, long index, SymmetricInts source) {
        putElements(pe, index, source.segment, 0, source.length(), true);
    }

    public void putNbi(int pe, long index, int[] source, int from, int count) {
        putArray(pe, index, source, JAVA_INT_UNALIGNED, from, count, false);
    }

    /** Fills {@code dest} with the elements from {@code index} on. */
    public void get(int pe, long index, int[] dest) {
        get(pe, index, dest, 0, dest.length);
    }

    public void get(int pe, long index, int[] dest, int to, int count) {
        getArray(pe, index, dest, JAVA_INT_UNALIGNED, to, count, true);
    }

    /** Fills this PE's {@code dest}, which may be a {@link #slice}. */
    public void get(int pe, long index, SymmetricInts dest) {
        getElements(pe, index, dest.segment, 0, dest.length(), true);
    }

    public void getNbi(int pe, long index, int[] dest, int to, int count) {
        getArray(pe, index, dest, JAVA_INT_UNALIGNED, to, count, false);
    }

    public int atomicFetch(int pe, long index) {
        return context.atomicFetchInt(segment, offset(index), pe);
    }

    public void atomicAdd(int pe, long index, int value) {
        addWord(pe, index, Integer.BYTES, value, false);
    }

    /** Adds, and returns what the element held before. */
    public int atomicFetchAdd(int pe, long index, int value) {
        return (int) addWord(pe, index, Integer.BYTES, value, true);
    }

    public void atomicUpdate(int pe, long index, AtomicOp op, int value) {
        context.atomicUpdateInt(segment, offset(index), op, value, pe);
    }

    /** Updates the element, and returns what it held before. */
    public int atomicFetchUpdate(int pe, long index, AtomicOp op, int value) {
        return context.atomicFetchUpdateInt(segment, offset(index), op, value, pe);
    }

    /** Sets the element to {@code value} if it holds {@code expected}, and returns what it held before. */
    public int atomicCompareSwap(int pe, long index, int expected, int value) {
        return context.atomicCompareSwapInt(segment, offset(index), expected, value, pe);
    }

    /** Waits until this PE's element compares as asked, and returns it. */
    public int waitUntil(long index, Compare compare, int value) {
        return (int) waits.until(segment, offset(index), Integer.BYTES, DataType.INT, compare, value, null);
    }

    @Override
    MemorySegment wrap(Object array) {
        return MemorySegment.ofArray((int[]) array);
    }

    private long offset(long index) {
        return check(index) * Integer.BYTES;
    }
}
