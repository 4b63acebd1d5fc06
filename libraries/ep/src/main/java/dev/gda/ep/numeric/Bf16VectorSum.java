package dev.gda.ep.numeric;

import static jdk.incubator.vector.VectorOperators.LSHL;
import static jdk.incubator.vector.VectorOperators.LSHR;

import dev.gda.ep.TokenType;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.nio.ByteOrder;
import java.util.Arrays;
import jdk.incubator.vector.FloatVector;
import jdk.incubator.vector.IntVector;
import jdk.incubator.vector.VectorSpecies;

/**
 * Sums BF16 with the Vector API, to the same bits as {@link ArraySum}. Each int lane holds two elements, which a mask
 * and a shift turn into floats, so no lanes are shuffled. Rows are read straight from where they lie.
 *
 * <p>No vector is passed between methods: one that the JIT did not inline would put it on the heap.
 */
public final class Bf16VectorSum implements RowSum {
    private static final VectorSpecies<Integer> INTS = IntVector.SPECIES_PREFERRED;
    private static final VectorSpecies<Float> FLOATS = INTS.withLanes(float.class);
    private static final ByteOrder ORDER = ByteOrder.nativeOrder();
    private static final int LANES = INTS.length();
    private static final int UPPER_HALF = 0xffff0000;

    /** Less 1: a tie rounds up only from an odd number. */
    private static final int HALF_UNIT = 0x7fff;

    /** In pairs of elements. */
    private static final int BLOCK = 1024;

    private final RowSum rest = new ArraySum(TokenType.BF16);
    private final float[] lowSums = new float[BLOCK];
    private final float[] highSums = new float[BLOCK];

    /** For outputs on the Java heap: storing a vector in an array of another type would allocate. */
    private final MemorySegment staging = Arena.ofAuto().allocate((long) BLOCK * Integer.BYTES, INTS.vectorByteSize());

    private Bf16VectorSum() {}

    /** Returns the interface, so that verifying the caller does not load this class. */
    static RowSum create() {
        return new Bf16VectorSum();
    }

    @Override
    public void into(MemorySegment output, long offset, SumTerms terms, int from, int to) {
        // A layer sticks to one of the vector loops: one that ran rarely would stay uncompiled, and cost a millisecond
        // a row.
        boolean vectors = terms.count >= (terms.capacity() == 2 ? 2 : 1);
        int pairs = vectors ? INTS.loopBound((to - from) / 2) : 0;
        for (int first = 0; first < pairs; first += BLOCK) {
            long at = (from + 2L * first) * Short.BYTES;
            int length = Math.min(BLOCK, pairs - first);
            if (output.isNative()) {
                sum(output, offset + at, terms, at, length);
            } else {
                sum(staging, 0, terms, at, length);
                MemorySegment.copy(staging, 0, output, offset + at, (long) length * Integer.BYTES);
            }
        }
        rest.into(output, offset, terms, from + 2 * pairs, to);
    }

    private void sum(MemorySegment output, long offset, SumTerms terms, long at, int pairs) {
        if (terms.capacity() == 2) {
            sumTwo(output, offset, terms, at, pairs);
        } else {
            sumAny(output, offset, terms, at, pairs);
        }
    }

    private static void sumTwo(MemorySegment output, long offset, SumTerms terms, long at, int pairs) {
        MemorySegment a = NativeSegments.of(terms.memory[0]);
        MemorySegment b = NativeSegments.of(terms.memory[1]);
        long aOffset = terms.offsets[0] + at;
        long bOffset = terms.offsets[1] + at;
        FloatVector aWeight = FloatVector.broadcast(FLOATS, terms.weights[0]);
        FloatVector bWeight = FloatVector.broadcast(FLOATS, terms.weights[1]);
        long bytes = (long) pairs * Integer.BYTES;
        for (long i = 0; i < bytes; i += INTS.vectorByteSize()) {
            IntVector x = IntVector.fromMemorySegment(INTS, a, aOffset + i, ORDER);
            IntVector y = IntVector.fromMemorySegment(INTS, b, bOffset + i, ORDER);
            IntVector low = x.lanewise(LSHL, 16)
                    .reinterpretAsFloats()
                    .mul(aWeight)
                    .add(y.lanewise(LSHL, 16).reinterpretAsFloats().mul(bWeight))
                    .reinterpretAsInts();
            IntVector high = x.and(UPPER_HALF)
                    .reinterpretAsFloats()
                    .mul(aWeight)
                    .add(y.and(UPPER_HALF).reinterpretAsFloats().mul(bWeight))
                    .reinterpretAsInts();
            low = low.add(HALF_UNIT).add(low.lanewise(LSHR, 16).and(1));
            high = high.add(HALF_UNIT).add(high.lanewise(LSHR, 16).and(1));
            high.and(UPPER_HALF)
                    .or(low.lanewise(LSHR, 16))
                    .intoMemorySegment(NativeSegments.of(output), offset + i, ORDER);
        }
    }

    private void sumAny(MemorySegment output, long offset, SumTerms terms, long at, int pairs) {
        Arrays.fill(lowSums, 0, pairs, -0f);
        Arrays.fill(highSums, 0, pairs, -0f);
        for (int term = 0; term < terms.count; term++) {
            add(terms.memory[term], terms.offsets[term] + at, terms.weights[term], pairs);
        }
        store(output, offset, pairs);
    }

    private void add(MemorySegment row, long offset, float weight, int pairs) {
        FloatVector factor = FloatVector.broadcast(FLOATS, weight);
        for (int i = 0; i < pairs; i += LANES) {
            IntVector x =
                    IntVector.fromMemorySegment(INTS, NativeSegments.of(row), offset + (long) i * Integer.BYTES, ORDER);
            FloatVector.fromArray(FLOATS, lowSums, i)
                    .add(x.lanewise(LSHL, 16).reinterpretAsFloats().mul(factor))
                    .intoArray(lowSums, i);
            FloatVector.fromArray(FLOATS, highSums, i)
                    .add(x.and(UPPER_HALF).reinterpretAsFloats().mul(factor))
                    .intoArray(highSums, i);
        }
    }

    private void store(MemorySegment output, long offset, int pairs) {
        for (int i = 0; i < pairs; i += LANES) {
            IntVector low = FloatVector.fromArray(FLOATS, lowSums, i).reinterpretAsInts();
            IntVector high = FloatVector.fromArray(FLOATS, highSums, i).reinterpretAsInts();
            low = low.add(HALF_UNIT).add(low.lanewise(LSHR, 16).and(1));
            high = high.add(HALF_UNIT).add(high.lanewise(LSHR, 16).and(1));
            high.and(UPPER_HALF)
                    .or(low.lanewise(LSHR, 16))
                    .intoMemorySegment(NativeSegments.of(output), offset + (long) i * Integer.BYTES, ORDER);
        }
    }
}
