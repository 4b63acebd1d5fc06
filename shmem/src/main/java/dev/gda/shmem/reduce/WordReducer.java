package dev.gda.shmem.reduce;

import dev.gda.shmem.DataType;
import dev.gda.shmem.ReduceOp;
import dev.gda.shmem.memory.WordAccess;
import java.lang.foreign.MemorySegment;

/** Combines a few integers, floats or doubles where they lie, one by one. */
final class WordReducer implements Reducer {
    private final ReduceOp op;
    private final int size;
    private final boolean integer;
    private final boolean unsigned;

    WordReducer(DataType type, ReduceOp op) {
        this.op = op;
        this.size = type.bytes();
        this.integer = type.isInteger();
        this.unsigned = type.isUnsigned();
    }

    static boolean takes(DataType type) {
        return type.isInteger() || type == DataType.FLOAT || type == DataType.DOUBLE;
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
        for (long at = 0; at < bytes; at += size) {
            long x = WordAccess.load(a, aOffset + at, size);
            long y = WordAccess.load(b, bOffset + at, size);
            WordAccess.store(dest, destOffset + at, size, integer ? ofIntegers(x, y) : ofReals(x, y));
        }
    }

    private long ofIntegers(long x, long y) {
        if (op == ReduceOp.SUM || op == ReduceOp.PROD) {
            return op == ReduceOp.SUM ? x + y : x * y;
        }
        if (op == ReduceOp.MIN || op == ReduceOp.MAX) {
            // Sign extension keeps the unsigned order.
            boolean less = unsigned ? Long.compareUnsigned(x, y) < 0 : x < y;
            return less == (op == ReduceOp.MIN) ? x : y;
        }
        return op == ReduceOp.AND ? x & y : op == ReduceOp.OR ? x | y : x ^ y;
    }

    private long ofReals(long x, long y) {
        if (size == Double.BYTES) {
            return Double.doubleToLongBits(apply(Double.longBitsToDouble(x), Double.longBitsToDouble(y)));
        }
        // A double holds more than twice a float's digits, so rounding twice gives what float arithmetic would.
        return Float.floatToIntBits((float) apply(Float.intBitsToFloat((int) x), Float.intBitsToFloat((int) y)));
    }

    private double apply(double x, double y) {
        if (op == ReduceOp.SUM || op == ReduceOp.PROD) {
            return op == ReduceOp.SUM ? x + y : x * y;
        }
        return op == ReduceOp.MIN ? Math.min(x, y) : Math.max(x, y);
    }
}
