package dev.gda.shmem;

import static java.lang.foreign.ValueLayout.JAVA_FLOAT;
import static java.lang.foreign.ValueLayout.JAVA_FLOAT_UNALIGNED;

import dev.gda.api.os.Natives;
import java.lang.foreign.MemorySegment;

/** A {@link SymmetricArray} of {@code float}s, from {@link Shmem#mallocFloats}. Threads use it as they do its context. */
public final class SymmetricFloats extends SymmetricArray {
    SymmetricFloats(Context context, MemorySegment segment) {
        super(context, segment, DataType.FLOAT);
    }

    /** Returns a view of {@code count} elements, starting at {@code index}. */
    public SymmetricFloats slice(long index, long count) {
        return new SymmetricFloats(context, segment(index, count));
    }

    /** Returns a view whose operations go through {@code other}, and name PEs as its team does. */
    public SymmetricFloats on(Context other) {
        return new SymmetricFloats(other, segment);
    }

    public float get(long index) {
        return Natives.known(segment).getAtIndex(JAVA_FLOAT_UNALIGNED, check(index));
    }

    public void set(long index, float value) {
        Natives.known(segment).setAtIndex(JAVA_FLOAT_UNALIGNED, check(index), value);
    }

    /** Adds to this PE's element. Not atomic. */
    public void add(long index, float value) {
        set(index, get(index) + value);
    }

    public void fill(float value) {
        for (long index = 0; index < length(); index++) {
            set(index, value);
        }
    }

    public float[] toArray() {
        return segment.toArray(JAVA_FLOAT);
    }

    public float get(int pe, long index) {
        return Float.intBitsToFloat((int) getWord(pe, index, Float.BYTES));
    }

    public void set(int pe, long index, float value) {
        putWord(pe, index, Float.BYTES, Float.floatToRawIntBits(value));
    }

    // Kotlin does not widen an Int, so its brackets need these four.

    public float get(int index) {
        return get((long) index);
    }

    public void set(int index, float value) {
        set((long) index, value);
    }

    public float get(int pe, int index) {
        return get(pe, (long) index);
    }

    public void set(int pe, int index, float value) {
        set(pe, (long) index, value);
    }

    /** Puts all of {@code source}, starting at {@code index}. */
    public void put(int pe, long index, float[] source) {
        put(pe, index, source, 0, source.length);
    }

    public void put(int pe, long index, float[] source, int from, int count) {
        putArray(pe, index, source, JAVA_FLOAT_UNALIGNED, from, count, true);
    }

    /** Puts all of this PE's {@code source}, which may be a {@link #slice}. */
    public void put(int pe, long index, SymmetricFloats source) {
        putElements(pe, index, source.segment, 0, source.length(), true);
    }

    public void putNbi(int pe, long index, float[] source, int from, int count) {
        putArray(pe, index, source, JAVA_FLOAT_UNALIGNED, from, count, false);
    }

    /** Fills {@code dest} with the elements from {@code index} on. */
    public void get(int pe, long index, float[] dest) {
        get(pe, index, dest, 0, dest.length);
    }

    public void get(int pe, long index, float[] dest, int to, int count) {
        getArray(pe, index, dest, JAVA_FLOAT_UNALIGNED, to, count, true);
    }

    /** Fills this PE's {@code dest}, which may be a {@link #slice}. */
    public void get(int pe, long index, SymmetricFloats dest) {
        getElements(pe, index, dest.segment, 0, dest.length(), true);
    }

    public void getNbi(int pe, long index, float[] dest, int to, int count) {
        getArray(pe, index, dest, JAVA_FLOAT_UNALIGNED, to, count, false);
    }

    public float atomicFetch(int pe, long index) {
        return Float.intBitsToFloat(context.atomicFetchInt(segment, offset(index), pe));
    }

    public void atomicAdd(int pe, long index, float value) {
        atomicUpdate(pe, index, AtomicOp.ADD, value);
    }

    /** Adds, and returns what the element held before. */
    public float atomicFetchAdd(int pe, long index, float value) {
        return atomicFetchUpdate(pe, index, AtomicOp.ADD, value);
    }

    public void atomicUpdate(int pe, long index, AtomicOp op, float value) {
        context.atomicUpdateFloat(segment, offset(index), op, value, pe);
    }

    /** Updates the element, and returns what it held before. */
    public float atomicFetchUpdate(int pe, long index, AtomicOp op, float value) {
        return context.atomicFetchUpdateFloat(segment, offset(index), op, value, pe);
    }

    /** Sets the element to {@code value} if it has the bits of {@code expected}, and returns what it held before. */
    public float atomicCompareSwap(int pe, long index, float expected, float value) {
        return Float.intBitsToFloat(context.atomicCompareSwapInt(
                segment, offset(index), Float.floatToRawIntBits(expected), Float.floatToRawIntBits(value), pe));
    }

    @Override
    MemorySegment wrap(Object array) {
        return MemorySegment.ofArray((float[]) array);
    }

    private long offset(long index) {
        return check(index) * Float.BYTES;
    }
}
