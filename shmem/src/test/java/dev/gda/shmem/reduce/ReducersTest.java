package dev.gda.shmem.reduce;

import static java.lang.foreign.ValueLayout.JAVA_SHORT_UNALIGNED;
import static org.assertj.core.api.Assertions.assertThat;

import dev.gda.shmem.DataType;
import dev.gda.shmem.ReduceOp;
import java.lang.foreign.MemorySegment;
import java.util.SplittableRandom;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.EnumSource;

class ReducersTest {
    private static final int BYTES = 4096 + 48;

    /** PEs with and without the Vector API may be in one job, and partners combine in opposite orders. */
    @ParameterizedTest
    @EnumSource(DataType.class)
    void vectorsAndLoopsGiveTheSameBitsInEitherOrder(DataType type) {
        MemorySegment a = awkwardNumbers(1);
        MemorySegment b = awkwardNumbers(2);
        int operations = type.isInteger() ? 7 : type.name().startsWith("COMPLEX") ? 2 : 4;
        for (int i = 0; i < operations; i++) {
            ReduceOp op = ReduceOp.values()[i];
            Reducer loops = Reducers.make(type, op, false);
            Reducer vectors = Reducers.make(type, op, true);
            byte[] expected = combine(loops, a, b);
            assertThat(combine(loops, b, a)).as("%s, swapped", op).isEqualTo(expected);
            assertThat(combine(vectors, a, b)).as("%s, vectors", op).isEqualTo(expected);
            assertThat(combine(vectors, b, a)).as("%s, vectors, swapped", op).isEqualTo(expected);
        }
    }

    @ParameterizedTest
    @CsvSource({
        "BF16, 0x4380, 0x3f80, 0x4380", // 256 + 1 lies halfway, and goes down to even
        "BF16, 0x4381, 0x3f80, 0x4382", // 258 + 1 goes up to even
        "BF16, 0x7f7f, 0x7f7f, 0x7f80", // to infinity
        "BF16, 0x7f80, 0xff80, 0x7fc0", // to NaN
        "FP16, 0x6800, 0x3c00, 0x6800", // 2048 + 1
        "FP16, 0x6801, 0x3c00, 0x6802",
        "FP16, 0x0001, 0x0001, 0x0002" // subnormal
    })
    void halfPrecisionSumsRoundToNearestEven(DataType type, int x, int y, int sum) {
        assertThat(combine(Reducers.of(type, ReduceOp.SUM), filled(x), filled(y)))
                .isEqualTo(filled(sum).heapBase().orElseThrow());
    }

    @Test
    void vectorsAreUsedWhenTheModuleIsThere() {
        assertThat(Reducers.of(DataType.FLOAT, ReduceOp.SUM).getClass().getName())
                .contains("VectorReducer");
    }

    /** Any bits, with many zeros, infinities and NaNs of each width. */
    private static MemorySegment awkwardNumbers(long seed) {
        SplittableRandom random = new SplittableRandom(seed);
        int[] halves = {0, 0, 0x8000, 0x7f80, 0x7ff0, 0x7c00, 0xffff, 0x7fff, 0x3f80};
        MemorySegment data = MemorySegment.ofArray(new byte[BYTES]);
        for (int at = 0; at < BYTES; at += 2) {
            int bits = random.nextInt(3) == 0 ? random.nextInt() : halves[random.nextInt(halves.length)];
            data.set(JAVA_SHORT_UNALIGNED, at, (short) bits);
        }
        return data;
    }

    private static MemorySegment filled(int half) {
        MemorySegment data = MemorySegment.ofArray(new byte[BYTES]);
        for (int at = 0; at < BYTES; at += 2) {
            data.set(JAVA_SHORT_UNALIGNED, at, (short) half);
        }
        return data;
    }

    private static byte[] combine(Reducer reducer, MemorySegment a, MemorySegment b) {
        byte[] result = new byte[BYTES];
        reducer.combine(MemorySegment.ofArray(result), 0, a, 0, b, 0, BYTES);
        return result;
    }
}
