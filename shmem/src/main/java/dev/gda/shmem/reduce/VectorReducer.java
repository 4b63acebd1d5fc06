package dev.gda.shmem.reduce;

import dev.gda.shmem.DataType;
import dev.gda.shmem.ReduceOp;
import java.lang.foreign.MemorySegment;
import java.lang.invoke.MethodHandles;
import java.nio.ByteOrder;
import jdk.incubator.vector.DoubleVector;
import jdk.incubator.vector.FloatVector;
import jdk.incubator.vector.IntVector;
import jdk.incubator.vector.VectorOperators;
import jdk.incubator.vector.VectorSpecies;

/** The template that {@link VectorWarmUp} specialises. It takes whole vectors only. */
final class VectorReducer implements Reducer {
    private static final DataType TYPE = ClassData.at(MethodHandles.lookup(), DataType.class, 0);
    private static final VectorOperators.Binary OP =
            Lanes.operator(TYPE, ClassData.at(MethodHandles.lookup(), ReduceOp.class, 1));
    private static final VectorSpecies<Number> SPECIES = Lanes.species(TYPE);
    private static final int STEP = SPECIES.vectorByteSize();
    private static final ByteOrder ORDER = ByteOrder.nativeOrder();
    private static final int UPPER_HALF = 0xffff0000;

    // Vectors are very slow until the JIT has compiled the loop, which it does after some hundreds of calls. So calls
    // are short.
    private static final int BLOCK = 2 << 10;

    VectorReducer() {}

    @Override
    public void combine(
            MemorySegment dest,
            long destOffset,
            MemorySegment a,
            long aOffset,
            MemorySegment b,
            long bOffset,
            long bytes) {
        for (long at = 0; at < bytes; at += BLOCK) {
            block(dest, destOffset + at, a, aOffset + at, b, bOffset + at, (int) Math.min(BLOCK, bytes - at));
        }
    }

    private static void block(
            MemorySegment dest,
            long destOffset,
            MemorySegment a,
            long aOffset,
            MemorySegment b,
            long bOffset,
            int bytes) {
        for (long at = 0; at < bytes; at += STEP) {
            if (TYPE == DataType.FLOAT) {
                oneNan(floats(a, aOffset + at).lanewise(OP, floats(b, bOffset + at)))
                        .intoMemorySegment(dest, destOffset + at, ORDER);
            } else if (TYPE == DataType.DOUBLE) {
                DoubleVector result = doubles(a, aOffset + at).lanewise(OP, doubles(b, bOffset + at));
                result.blend(Double.NaN, result.compare(VectorOperators.NE, result))
                        .intoMemorySegment(dest, destOffset + at, ORDER);
            } else if (TYPE == DataType.BF16) {
                pairsOfBf16(ints(a, aOffset + at), ints(b, bOffset + at))
                        .intoMemorySegment(dest, destOffset + at, ORDER);
            } else {
                SPECIES.fromMemorySegment(a, aOffset + at, ORDER)
                        .lanewise(OP, SPECIES.fromMemorySegment(b, bOffset + at, ORDER))
                        .intoMemorySegment(dest, destOffset + at, ORDER);
            }
        }
    }

    private static FloatVector floats(MemorySegment data, long at) {
        return FloatVector.fromMemorySegment(FloatVector.SPECIES_PREFERRED, data, at, ORDER);
    }

    private static DoubleVector doubles(MemorySegment data, long at) {
        return DoubleVector.fromMemorySegment(DoubleVector.SPECIES_PREFERRED, data, at, ORDER);
    }

    private static IntVector ints(MemorySegment data, long at) {
        return IntVector.fromMemorySegment(IntVector.SPECIES_PREFERRED, data, at, ORDER);
    }

    /** Each int lane holds two numbers. */
    private static IntVector pairsOfBf16(IntVector x, IntVector y) {
        IntVector upper = inBf16(x.and(UPPER_HALF), y.and(UPPER_HALF));
        IntVector lower = inBf16(x.lanewise(VectorOperators.LSHL, 16), y.lanewise(VectorOperators.LSHL, 16));
        return upper.and(UPPER_HALF).or(lower.lanewise(VectorOperators.LSHR, 16));
    }

    /** Returns the result rounded to nearest even in the upper half of each lane. */
    private static IntVector inBf16(IntVector x, IntVector y) {
        IntVector bits = oneNan(x.reinterpretAsFloats().lanewise(OP, y.reinterpretAsFloats()))
                .reinterpretAsInts();
        return bits.add(0x7fff).add(bits.lanewise(VectorOperators.LSHR, 16).and(1));
    }

    private static FloatVector oneNan(FloatVector result) {
        return result.blend(Float.NaN, result.compare(VectorOperators.NE, result));
    }
}
