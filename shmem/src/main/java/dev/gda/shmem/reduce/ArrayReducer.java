package dev.gda.shmem.reduce;

import dev.gda.api.os.Memmove;
import dev.gda.shmem.DataType;
import dev.gda.shmem.ReduceOp;
import java.lang.foreign.MemorySegment;

/**
 * Copies blocks into two arrays, and combines them there. A loop over arrays is tolerable in the interpreter, quick to
 * compile, and given vectors by the JIT; one over segments is none of these. One thread at a time.
 */
final class ArrayReducer implements Reducer {
    /** Both arrays stay in the first-level cache. */
    private static final int BLOCK_BYTES = 8 << 10;

    /** What is done to the first {@code count} elements of the arrays. */
    private enum Loop {
        BITS,
        BYTES,
        SHORTS,
        INTS,
        LONGS,
        FP16,
        BF16,
        FLOATS,
        DOUBLES
    }

    private final ReduceOp op;
    private final Loop loop;
    private final boolean complexProduct;
    private final long flip;
    private final int elementBytes;
    private final Object x;
    private final Object y;
    private final MemorySegment xBytes;
    private final MemorySegment yBytes;
    private final float[] xWide;
    private final float[] yWide;

    ArrayReducer(DataType type, ReduceOp op) {
        boolean complex = type == DataType.COMPLEX_FLOAT || type == DataType.COMPLEX_DOUBLE;
        this.op = op;
        this.loop = IntegerLoops.isBitwise(op) ? Loop.BITS : loopOf(type);
        this.complexProduct = complex && op == ReduceOp.PROD;
        this.flip = (type.isUnsigned() ? -1L << (Byte.SIZE * type.bytes() - 1) : 0) ^ (op == ReduceOp.MAX ? -1 : 0);
        this.elementBytes = loop == Loop.BITS ? Long.BYTES : type.bytes() / (complex ? 2 : 1);
        int elements = BLOCK_BYTES / Math.max(elementBytes, Float.BYTES);
        this.xBytes = newArray(loop, elements);
        this.yBytes = newArray(loop, elements);
        this.x = xBytes.heapBase().orElseThrow();
        this.y = yBytes.heapBase().orElseThrow();
        this.xWide = new float[loop == Loop.FP16 || loop == Loop.BF16 ? elements : 0];
        this.yWide = new float[xWide.length];
    }

    @Override
    public void combine(
            MemorySegment dest,
            long destOffset,
            MemorySegment a,
            long aOffset,
            MemorySegment b,
            long bOffset,
            long bytes) {
        long most = xBytes.byteSize();
        for (long at = 0; at < bytes; at += most) {
            int block = (int) Math.min(most, bytes - at);
            Memmove.copyMany(a, aOffset + at, xBytes, 0, block);
            Memmove.copyMany(b, bOffset + at, yBytes, 0, block);
            combine(Math.ceilDiv(block, elementBytes));
            Memmove.copyMany(xBytes, 0, dest, destOffset + at, block);
        }
    }

    private void combine(int count) {
        switch (loop) {
            case BITS -> IntegerLoops.bitwise(op, (long[]) x, (long[]) y, count);
            case BYTES -> IntegerLoops.combine(op, (byte) flip, (byte[]) x, (byte[]) y, count);
            case SHORTS -> IntegerLoops.combine(op, (short) flip, (short[]) x, (short[]) y, count);
            case INTS -> IntegerLoops.combine(op, (int) flip, (int[]) x, (int[]) y, count);
            case LONGS -> IntegerLoops.combine(op, flip, (long[]) x, (long[]) y, count);
            case FLOATS -> combine((float[]) x, (float[]) y, count);
            case DOUBLES -> combine((double[]) x, (double[]) y, count);
            case FP16 -> {
                RealLoops.fromFp16((short[]) x, xWide, count);
                RealLoops.fromFp16((short[]) y, yWide, count);
                combine(xWide, yWide, count);
                RealLoops.toFp16(xWide, (short[]) x, count);
            }
            case BF16 -> {
                RealLoops.fromBf16((short[]) x, xWide, count);
                RealLoops.fromBf16((short[]) y, yWide, count);
                combine(xWide, yWide, count);
                RealLoops.toBf16(xWide, (short[]) x, count);
            }
        }
    }

    private void combine(float[] result, float[] other, int count) {
        if (complexProduct) {
            RealLoops.multiplyComplex(result, other, count);
        } else {
            RealLoops.combine(op, result, other, count);
        }
        RealLoops.oneNan(result, count);
    }

    private void combine(double[] result, double[] other, int count) {
        if (complexProduct) {
            RealLoops.multiplyComplex(result, other, count);
        } else {
            RealLoops.combine(op, result, other, count);
        }
        RealLoops.oneNan(result, count);
    }

    private static Loop loopOf(DataType type) {
        return switch (type) {
            case BYTE, UNSIGNED_BYTE -> Loop.BYTES;
            case SHORT, UNSIGNED_SHORT -> Loop.SHORTS;
            case INT, UNSIGNED_INT -> Loop.INTS;
            case LONG, UNSIGNED_LONG -> Loop.LONGS;
            case FP16 -> Loop.FP16;
            case BF16 -> Loop.BF16;
            case FLOAT, COMPLEX_FLOAT -> Loop.FLOATS;
            case DOUBLE, COMPLEX_DOUBLE -> Loop.DOUBLES;
        };
    }

    private static MemorySegment newArray(Loop loop, int elements) {
        return switch (loop) {
            case BYTES -> MemorySegment.ofArray(new byte[elements]);
            case SHORTS, FP16, BF16 -> MemorySegment.ofArray(new short[elements]);
            case INTS -> MemorySegment.ofArray(new int[elements]);
            case LONGS, BITS -> MemorySegment.ofArray(new long[elements]);
            case FLOATS -> MemorySegment.ofArray(new float[elements]);
            case DOUBLES -> MemorySegment.ofArray(new double[elements]);
        };
    }
}
