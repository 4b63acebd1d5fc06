package dev.gda.shmem;

import static java.lang.foreign.ValueLayout.JAVA_DOUBLE;
import static java.lang.foreign.ValueLayout.JAVA_DOUBLE_UNALIGNED;

import dev.gda.api.os.Natives;
import java.lang.foreign.MemorySegment;

/** A {@link SymmetricArray} of {@code double}s, from {@link Shmem#mallocDoubles}. Threads use it as they do its context. */
public final class SymmetricDoubles extends SymmetricArray {
    SymmetricDoubles(Context context, MemorySegment segment) {
        super(context, segment, DataType.DOUBLE);
    }

    /** Returns a view of {@code count} elements, starting at {@code index}. */
    public SymmetricDoubles slice(long index, long count) {
        return new SymmetricDoubles(context, segment(index, count));
    }

    /** Returns a view whose operations go through {@code other}, and name PEs as its team does. */
    public SymmetricDoubles on(Context other) {
        return new SymmetricDoubles(other, segment);
    }

    public double get(long index) {
        return Natives.known(segment).getAtIndex(JAVA_DOUBLE_UNALIGNED, check(index));
    }

    public void set(long index, double value) {
        Natives.known(segment).setAtIndex(JAVA_DOUBLE_UNALIGNED, check(index), value);
    }

    /** Adds to this PE's element. Not atomic. */
    public void add(long index, double value) {
        set(index, get(index) + value);
    }

    public void fill(double value) {
        for (long index = 0; index < length(); index++) {
            set(index, value);
        }
    }

    public double[] toArray() {
        return segment.toArray(JAVA_DOUBLE);
    }

    public double get(int pe, long index) {
        return Double.longBitsToDouble(getWord(pe, index, Double.BYTES));
    }

    public void set(int pe, long index, double value) {
        putWord(pe, index, Double.BYTES, Double.doubleToRawLongBits(value));
    }

    // Kotlin does not widen an Int, so its brackets need these four.

    public double get(int index) {
        return get((long) index);
    }

    public void set(int index, double value) {
        set((long) index, value);
    }

    public double get(int pe, int index) {
        return get(pe, (long) index);
    }

    public void set(int pe, int index, double value) {
        set(pe, (long) index, value);
    }

    /** Puts all of {@code source}, starting at {@code index}. */
    public void put(int pe, long index, double[] source) {
        put(pe, index, source, 0, source.length);
    }

    public void put(int pe, long index, double[] source, int from, int count) {
        putArray(pe, index, source, JAVA_DOUBLE_UNALIGNED, from, count, true);
    }

    /** Puts all of this PE's {@code source}, which may be a {@link #slice}. */
    public void put(int pe, long index, SymmetricDoubles source) {
        putElements(pe, index, source.segment, 0, source.length(), true);
    }

    public void putNbi(int pe, long index, double[] source, int from, int count) {
        putArray(pe, index, source, JAVA_DOUBLE_UNALIGNED, from, count, false);
    }

    /** Fills {@code dest} with the elements from {@code index} on. */
    public void get(int pe, long index, double[] dest) {
        get(pe, index, dest, 0, dest.length);
    }

    public void get(int pe, long index, double[] dest, int to, int count) {
        getArray(pe, index, dest, JAVA_DOUBLE_UNALIGNED, to, count, true);
    }

    /** Fills this PE's {@code dest}, which may be a {@link #slice}. */
    public void get(int pe, long index, SymmetricDoubles dest) {
        getElements(pe, index, dest.segment, 0, dest.length(), true);
    }

    public void getNbi(int pe, long index, double[] dest, int to, int count) {
        getArray(pe, index, dest, JAVA_DOUBLE_UNALIGNED, to, count, false);
    }

    public double atomicFetch(int pe, long index) {
        return Double.longBitsToDouble(context.atomicFetchLong(segment, offset(index), pe));
    }

    public void atomicAdd(int pe, long index, double value) {
        atomicUpdate(pe, index, AtomicOp.ADD, value);
    }

    /** Adds, and returns what the element held before. */
    public double atomicFetchAdd(int pe, long index, double value) {
        return atomicFetchUpdate(pe, index, AtomicOp.ADD, value);
    }

    public void atomicUpdate(int pe, long index, AtomicOp op, double value) {
        context.atomicUpdateDouble(segment, offset(index), op, value, pe);
    }

    /** Updates the element, and returns what it held before. */
    public double atomicFetchUpdate(int pe, long index, AtomicOp op, double value) {
        return context.atomicFetchUpdateDouble(segment, offset(index), op, value, pe);
    }

    /** Sets the element to {@code value} if it has the bits of {@code expected}, and returns what it held before. */
    public double atomicCompareSwap(int pe, long index, double expected, double value) {
        return Double.longBitsToDouble(context.atomicCompareSwapLong(
                segment, offset(index), Double.doubleToRawLongBits(expected), Double.doubleToRawLongBits(value), pe));
    }

    @Override
    MemorySegment wrap(Object array) {
        return MemorySegment.ofArray((double[]) array);
    }

    private long offset(long index) {
        return check(index) * Double.BYTES;
    }
}
