package dev.gda.ep.numeric;

import static java.lang.foreign.ValueLayout.JAVA_FLOAT_UNALIGNED;
import static java.lang.foreign.ValueLayout.JAVA_SHORT_UNALIGNED;

import dev.gda.ep.TokenType;
import java.lang.foreign.MemorySegment;
import java.util.Arrays;

/** Sums through arrays that stay in the first-level cache, in loops that the JIT vectorises by itself. */
public final class ArraySum implements RowSum {
    private static final int BLOCK = 1024;

    private final TokenType type;
    private final float[] sums = new float[BLOCK];
    private final float[] floats = new float[BLOCK];
    private final short[] halves = new short[BLOCK];

    public ArraySum(TokenType type) {
        this.type = type;
    }

    @Override
    public void into(MemorySegment output, long offset, SumTerms terms, int from, int to) {
        for (int first = from; first < to; first += BLOCK) {
            int length = Math.min(BLOCK, to - first);
            long at = (long) first * type.bytes();
            // Only -0 leaves every first term as it is.
            Arrays.fill(sums, 0, length, terms.count == 0 ? 0f : -0f);
            for (int term = 0; term < terms.count; term++) {
                load(terms.memory[term], terms.offsets[term] + at, length);
                add(terms.weights[term], length);
            }
            store(output, offset + at, length);
        }
    }

    private void load(MemorySegment row, long offset, int length) {
        if (type == TokenType.FLOAT) {
            MemorySegment.copy(row, JAVA_FLOAT_UNALIGNED, offset, floats, 0, length);
            return;
        }
        MemorySegment.copy(row, JAVA_SHORT_UNALIGNED, offset, halves, 0, length);
        if (type == TokenType.BF16) {
            for (int i = 0; i < length; i++) {
                floats[i] = Bf16.widen(halves[i]);
            }
        } else {
            for (int i = 0; i < length; i++) {
                floats[i] = Float.float16ToFloat(halves[i]);
            }
        }
    }

    private void add(float weight, int length) {
        for (int i = 0; i < length; i++) {
            sums[i] += floats[i] * weight;
        }
    }

    private void store(MemorySegment output, long offset, int length) {
        if (type == TokenType.FLOAT) {
            MemorySegment.copy(sums, 0, output, JAVA_FLOAT_UNALIGNED, offset, length);
            return;
        }
        if (type == TokenType.BF16) {
            for (int i = 0; i < length; i++) {
                halves[i] = Bf16.narrow(sums[i]);
            }
        } else {
            for (int i = 0; i < length; i++) {
                halves[i] = Float.floatToFloat16(sums[i]);
            }
        }
        MemorySegment.copy(halves, 0, output, JAVA_SHORT_UNALIGNED, offset, length);
    }
}
