package dev.gda.shmem.reduce;

import static java.lang.foreign.ValueLayout.JAVA_SHORT_UNALIGNED;
import static org.assertj.core.api.Assertions.assertThat;

import dev.gda.shmem.DataType;
import dev.gda.shmem.ReduceOp;
import java.lang.foreign.MemorySegment;
import java.util.Arrays;
import java.util.List;
import java.util.SplittableRandom;
import java.util.stream.Collectors;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.EnumSource;

class ReducersTest {
    private static final int BYTES = (16 << 10) + VectorWarmUp.GRAIN;

    /** PEs with and without the Vector API may be in one job, and partners combine in opposite orders. */
    @ParameterizedTest
    @EnumSource(DataType.class)
    void vectorsAndLoopsGiveTheSameBitsInEitherOrder(DataType type) {
        MemorySegment a = awkwardNumbers(1);
        MemorySegment b = awkwardNumbers(2);
        int operations = type.isInteger() ? 7 : type.name().startsWith("COMPLEX") ? 2 : 4;
        for (int i = 0; i < operations; i++) {
            ReduceOp op = ReduceOp.values()[i];
            Reducer arrays = ArrayReducer.of(type, op);
            byte[] expected = combine(arrays, a, b);
            assertThat(combine(arrays, b, a)).as("%s, swapped", op).isEqualTo(expected);
            if (WordReducer.takes(type)) {
                assertThat(combine(new WordReducer(type, op), a, b))
                        .as("%s, words", op)
                        .isEqualTo(expected);
            }
            if (VectorWarmUp.hasLanes(type)) {
                Reducer vectors = VectorWarmUp.load(type, op);
                assertThat(combine(vectors, a, b)).as("%s, vectors", op).isEqualTo(expected);
                assertThat(combine(vectors, b, a))
                        .as("%s, vectors, swapped", op)
                        .isEqualTo(expected);
            }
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
        assertThat(combine(new Reducers().of(type, ReduceOp.SUM), filled(x), filled(y)))
                .isEqualTo(filled(sum).heapBase().orElseThrow());
    }

    @Test
    void floatsWithLocationsKeepTheirOrderTheirSignOfZeroAndOneNan() {
        float[] x = {-2, -0f, Float.NEGATIVE_INFINITY, Float.intBitsToFloat(0xffc00001), 3};
        float[] y = {-1, 0f, 1, Float.POSITIVE_INFINITY, 3};
        assertThat(winners(ReduceOp.MIN, x, y)).isEqualTo("-2.0@1 -0.0@1 -Infinity@1 7fc00000@1 3.0@0");
        assertThat(winners(ReduceOp.MAX, x, y)).isEqualTo("-1.0@0 0.0@0 1.0@0 7fc00000@1 3.0@0");
    }

    /** The numbers of {@code x} are at 1, and those of {@code y} at 0. */
    private static String winners(ReduceOp op, float[] x, float[] y) {
        Locations reducer = new Locations(DataType.FLOAT, op);
        long[] places = new long[x.length];
        float[] values = new float[x.length];
        MemorySegment a = MemorySegment.ofArray(new long[2 * x.length]);
        MemorySegment b = MemorySegment.ofArray(new long[2 * x.length]);
        reducer.pack(b, MemorySegment.ofArray(y), MemorySegment.ofArray(places), 0, x.length);
        Arrays.fill(places, 1);
        reducer.pack(a, MemorySegment.ofArray(x), MemorySegment.ofArray(places), 0, x.length);
        reducer.combine(a, 0, a, 0, b, 0, a.byteSize());
        reducer.unpack(a, MemorySegment.ofArray(values), MemorySegment.ofArray(places), 0, x.length);
        return IntStream.range(0, x.length)
                .mapToObj(i -> (Float.isNaN(values[i])
                                ? Integer.toHexString(Float.floatToRawIntBits(values[i]))
                                : "" + values[i])
                        + "@" + places[i])
                .collect(Collectors.joining(" "));
    }

    @Test
    void aBitwiseOperationStopsAtItsLastByte() {
        byte[] data = {1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12};
        MemorySegment memory = MemorySegment.ofArray(data);
        ArrayReducer.of(DataType.BYTE, ReduceOp.XOR).combine(memory, 0, memory, 0, memory, 0, 11);
        assertThat(data).containsExactly(0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 12);
    }

    @Test
    void vectorsAreTrainedOnlyForAProgramThatReducesALot() {
        VectorWarmUp warmUp = VectorWarmUp.of(DataType.UNSIGNED_SHORT, ReduceOp.MAX);
        assertThat(warmUp.ifReady(VectorWarmUp.BYTES_BEFORE - 1)).isNull();
        assertThat(trainers()).isEmpty();
        assertThat(warmUp.ifReady(1)).isNull();
        assertThat(trainers()).hasSize(1);
    }

    private static List<Thread> trainers() {
        return Thread.getAllStackTraces().keySet().stream()
                .filter(thread -> thread.getName().equals("gda-vector-warm-up"))
                .toList();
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
