package dev.gda.it.shmem;

import static java.lang.foreign.ValueLayout.JAVA_BYTE;
import static java.lang.foreign.ValueLayout.JAVA_DOUBLE_UNALIGNED;
import static java.lang.foreign.ValueLayout.JAVA_FLOAT_UNALIGNED;
import static java.lang.foreign.ValueLayout.JAVA_SHORT_UNALIGNED;

import dev.gda.shmem.DataType;
import dev.gda.shmem.ReduceOp;
import java.lang.foreign.MemorySegment;
import java.util.List;
import java.util.SplittableRandom;

/** Serial reductions, which share no code with the library's. */
final class Reference {
    private Reference() {}

    static List<ReduceOp> operations(DataType type) {
        int count = type.isInteger() ? 7 : isComplex(type) ? 2 : 4;
        return List.of(ReduceOp.values()).subList(0, count);
    }

    /** Integers are any bits. Other numbers are so small that 9 of them combine exactly, in any order. */
    static MemorySegment operands(long seed, long bytes, DataType type) {
        MemorySegment data = Data.random(seed, bytes);
        SplittableRandom random = new SplittableRandom(seed);
        for (long at = 0; at < bytes && !type.isInteger(); at += realBytes(type)) {
            setReal(data, at, type, (random.nextBoolean() ? 1 : -1) * (1 + random.nextInt(2)));
        }
        return data;
    }

    /** Combines the first {@code count} inputs; none give zeros. */
    static MemorySegment reduce(List<MemorySegment> inputs, int count, DataType type, ReduceOp op) {
        MemorySegment result = Data.zeros(inputs.getFirst().byteSize());
        if (count > 0) {
            result.copyFrom(inputs.getFirst());
        }
        for (int i = 1; i < count; i++) {
            for (long at = 0; at < result.byteSize(); at += type.bytes()) {
                combine(result, inputs.get(i), at, type, op);
            }
        }
        return result;
    }

    /** The sign of a zero part of a complex product depends on the order, so this makes all zeros positive. */
    static MemorySegment withoutNegativeZeros(MemorySegment data, DataType type) {
        MemorySegment copy = Data.zeros(data.byteSize()).copyFrom(data);
        for (long at = 0; at < data.byteSize() && isComplex(type); at += realBytes(type)) {
            setReal(copy, at, type, real(copy, at, type) + 0.0);
        }
        return copy;
    }

    private static void combine(MemorySegment into, MemorySegment other, long at, DataType type, ReduceOp op) {
        if (type.isInteger()) {
            long x = integer(into, at, type);
            long y = integer(other, at, type);
            boolean less = type.isUnsigned() ? Long.compareUnsigned(x, y) < 0 : x < y;
            long result = switch (op) {
                case SUM -> x + y;
                case PROD -> x * y;
                case MIN -> less ? x : y;
                case MAX -> less ? y : x;
                case AND -> x & y;
                case OR -> x | y;
                case XOR -> x ^ y;
            };
            for (int i = 0; i < type.bytes(); i++) {
                into.set(JAVA_BYTE, at + i, (byte) (result >> 8 * i));
            }
            return;
        }
        double x = real(into, at, type);
        double y = real(other, at, type);
        if (isComplex(type)) {
            long second = at + realBytes(type);
            double xi = real(into, second, type);
            double yi = real(other, second, type);
            setReal(into, at, type, op == ReduceOp.SUM ? x + y : x * y - xi * yi);
            setReal(into, second, type, op == ReduceOp.SUM ? xi + yi : x * yi + xi * y);
            return;
        }
        double result = switch (op) {
            case SUM -> x + y;
            case PROD -> x * y;
            case MIN -> Math.min(x, y);
            default -> Math.max(x, y);
        };
        setReal(into, at, type, result);
    }

    private static long integer(MemorySegment data, long at, DataType type) {
        long value = 0;
        for (int i = 0; i < type.bytes(); i++) {
            value |= (data.get(JAVA_BYTE, at + i) & 0xffL) << 8 * i;
        }
        int spare = 64 - 8 * type.bytes();
        return type.isUnsigned() ? value : value << spare >> spare;
    }

    private static double real(MemorySegment data, long at, DataType type) {
        return switch (type) {
            case FP16 -> Float.float16ToFloat(data.get(JAVA_SHORT_UNALIGNED, at));
            case BF16 -> Float.intBitsToFloat(data.get(JAVA_SHORT_UNALIGNED, at) << 16);
            case FLOAT, COMPLEX_FLOAT -> data.get(JAVA_FLOAT_UNALIGNED, at);
            default -> data.get(JAVA_DOUBLE_UNALIGNED, at);
        };
    }

    private static void setReal(MemorySegment data, long at, DataType type, double value) {
        switch (type) {
            case FP16 -> data.set(JAVA_SHORT_UNALIGNED, at, Float.floatToFloat16((float) value));
            case BF16 -> data.set(JAVA_SHORT_UNALIGNED, at, (short) (Float.floatToIntBits((float) value) >> 16));
            case FLOAT, COMPLEX_FLOAT -> data.set(JAVA_FLOAT_UNALIGNED, at, (float) value);
            default -> data.set(JAVA_DOUBLE_UNALIGNED, at, value);
        }
    }

    private static int realBytes(DataType type) {
        return isComplex(type) ? type.bytes() / 2 : type.bytes();
    }

    private static boolean isComplex(DataType type) {
        return type == DataType.COMPLEX_FLOAT || type == DataType.COMPLEX_DOUBLE;
    }
}
