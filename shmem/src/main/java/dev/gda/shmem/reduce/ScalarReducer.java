package dev.gda.shmem.reduce;

import static java.lang.foreign.ValueLayout.JAVA_DOUBLE_UNALIGNED;
import static java.lang.foreign.ValueLayout.JAVA_FLOAT_UNALIGNED;

import dev.gda.shmem.DataType;
import dev.gda.shmem.ReduceOp;
import dev.gda.shmem.memory.WordAccess;
import java.lang.foreign.MemorySegment;
import java.lang.invoke.MethodHandles;

/** The template that {@link Reducers} specialises for plain loops. It tests with {@code ==}, which the JIT folds. */
final class ScalarReducer implements Reducer {
    private static final DataType TYPE = ClassData.at(MethodHandles.lookup(), DataType.class, 0);
    private static final ReduceOp OP = ClassData.at(MethodHandles.lookup(), ReduceOp.class, 1);
    private static final int BYTES = TYPE.bytes();
    private static final boolean INTEGER = TYPE.isInteger();
    private static final boolean UNSIGNED = TYPE.isUnsigned();

    ScalarReducer() {}

    @Override
    public void combine(
            MemorySegment dest,
            long destOffset,
            MemorySegment a,
            long aOffset,
            MemorySegment b,
            long bOffset,
            long bytes) {
        for (long at = 0; at < bytes; at += BYTES) {
            if (TYPE == DataType.COMPLEX_FLOAT || TYPE == DataType.COMPLEX_DOUBLE) {
                multiply(dest, destOffset + at, a, aOffset + at, b, bOffset + at);
            } else {
                long x = WordAccess.load(a, aOffset + at, BYTES);
                long y = WordAccess.load(b, bOffset + at, BYTES);
                WordAccess.store(dest, destOffset + at, BYTES, INTEGER ? ofIntegers(x, y) : ofReals(x, y));
            }
        }
    }

    private static long ofIntegers(long x, long y) {
        if (OP == ReduceOp.MIN || OP == ReduceOp.MAX) {
            // Sign extension keeps the unsigned order.
            boolean less = UNSIGNED ? Long.compareUnsigned(x, y) < 0 : x < y;
            return less == (OP == ReduceOp.MIN) ? x : y;
        }
        if (OP == ReduceOp.SUM || OP == ReduceOp.PROD) {
            return OP == ReduceOp.SUM ? x + y : x * y;
        }
        return OP == ReduceOp.AND ? x & y : OP == ReduceOp.OR ? x | y : x ^ y;
    }

    private static long ofReals(long x, long y) {
        if (TYPE == DataType.DOUBLE) {
            return Double.doubleToLongBits(apply(Double.longBitsToDouble(x), Double.longBitsToDouble(y)));
        }
        // A double holds more than twice a float's digits, so rounding twice gives what float arithmetic would.
        float result = (float) apply(widen(x), widen(y));
        if (TYPE == DataType.FP16) {
            return Float.floatToFloat16(Float.isNaN(result) ? Float.NaN : result);
        }
        int bits = Float.floatToIntBits(result);
        return TYPE == DataType.FLOAT ? bits : (bits + 0x7fff + (bits >>> 16 & 1)) >>> 16;
    }

    private static float widen(long bits) {
        if (TYPE == DataType.FP16) {
            return Float.float16ToFloat((short) bits);
        }
        return Float.intBitsToFloat(TYPE == DataType.BF16 ? (int) bits << 16 : (int) bits);
    }

    private static double apply(double x, double y) {
        if (OP == ReduceOp.SUM || OP == ReduceOp.PROD) {
            return OP == ReduceOp.SUM ? x + y : x * y;
        }
        return OP == ReduceOp.MIN ? Math.min(x, y) : Math.max(x, y);
    }

    private static void multiply(MemorySegment dest, long to, MemorySegment a, long aAt, MemorySegment b, long bAt) {
        double real = part(a, aAt, 0) * part(b, bAt, 0) - part(a, aAt, 1) * part(b, bAt, 1);
        double imaginary = part(a, aAt, 0) * part(b, bAt, 1) + part(a, aAt, 1) * part(b, bAt, 0);
        WordAccess.store(dest, to, BYTES / 2, bitsOf(real));
        WordAccess.store(dest, to + BYTES / 2, BYTES / 2, bitsOf(imaginary));
    }

    private static double part(MemorySegment number, long at, long index) {
        return TYPE == DataType.COMPLEX_FLOAT
                ? number.get(JAVA_FLOAT_UNALIGNED, at + index * Float.BYTES)
                : number.get(JAVA_DOUBLE_UNALIGNED, at + index * Double.BYTES);
    }

    private static long bitsOf(double part) {
        return TYPE == DataType.COMPLEX_FLOAT ? Float.floatToIntBits((float) part) : Double.doubleToLongBits(part);
    }
}
