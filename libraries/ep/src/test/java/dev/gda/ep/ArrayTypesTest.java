package dev.gda.ep;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatIllegalArgumentException;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import java.lang.foreign.MemorySegment;
import java.util.Map;
import java.util.TreeMap;
import org.junit.jupiter.api.Test;

/** A Java array whose type contradicts the call is bad input. */
class ArrayTypesTest {
    private static final MemorySegment HALVES = MemorySegment.ofArray(new short[] {0x3f80, 0x4000, 0x4040, 0x4080});
    private static final MemorySegment IDS = MemorySegment.ofArray(new int[] {1, 0});
    private static final MemorySegment WEIGHTS = MemorySegment.ofArray(new float[] {1, 1});
    private static final MemorySegment LONGS = MemorySegment.ofArray(new long[] {1, 0});
    private static final MemorySegment FLOATS = MemorySegment.ofArray(new float[4]);
    private static final MemorySegment BYTES = MemorySegment.ofArray(new byte[8]);

    @Test
    void everyArgumentIsRefusedOnAllRanksAndRoundsGoOn() {
        Cluster.mapped(2).launch(job -> {
            try (ExpertParallel ep =
                    ExpertParallel.open(job.world(), config().fp8Dispatch(true).build())) {
                Map<String, Runnable> dispatches = new TreeMap<>(Map.of(
                        "ids wraps a long[]", () -> ep.dispatch(HALVES, LONGS, WEIGHTS, 2),
                        "weights wraps a long[]", () -> ep.dispatch(HALVES, IDS, LONGS, 2),
                        "tokens wraps a float[]", () -> ep.dispatch(FLOATS, IDS, WEIGHTS, 2),
                        "tokens wraps a short[]", () -> ep.dispatch(HALVES, WEIGHTS, IDS, WEIGHTS, 2),
                        "scales wraps a long[]", () -> ep.dispatch(BYTES, LONGS, IDS, WEIGHTS, 2)));
                dispatches.forEach(
                        (message, bad) -> assertRefused(ep, message, bad, () -> ep.dispatch(HALVES, IDS, WEIGHTS, 2)));

                long handle = ep.dispatch(HALVES, IDS, WEIGHTS, 2);
                MemorySegment results = ep.received(handle).combineBuffer();
                Runnable good = () -> ep.combine(handle, results, MemorySegment.ofArray(new char[4]));
                assertRefused(ep, "results wraps a float[]", () -> ep.combine(handle, FLOATS, BYTES), good);
                assertRefused(ep, "output wraps a float[]", () -> ep.combine(handle, results, FLOATS), good);
                good.run();
            }
        });
    }

    @Test
    void longIdsTakeALongArrayAndNoIntArray() {
        Cluster.mapped(2).launch(job -> {
            try (ExpertParallel ep =
                    ExpertParallel.open(job.world(), config().longIds(true).build())) {
                assertRefused(
                        ep,
                        "longIds is set",
                        () -> ep.dispatch(HALVES, IDS, WEIGHTS, 1),
                        () -> ep.dispatch(HALVES, LONGS, WEIGHTS, 2));
                long handle = ep.dispatch(HALVES, LONGS, WEIGHTS, 2);
                MemorySegment output = MemorySegment.ofArray(new byte[8]);
                ep.combine(handle, ep.received(handle).rows(), output);
                assertThat(output.mismatch(HALVES)).isEqualTo(-1);
            }
        });
    }

    @Test
    void theConversionsRefuseThemToo() {
        assertThatIllegalArgumentException().isThrownBy(() -> TokenType.BF16.get(FLOATS, 0));
        assertThatIllegalArgumentException().isThrownBy(() -> TokenType.FLOAT.set(LONGS, 0, 1));
        assertThatIllegalArgumentException().isThrownBy(() -> Fp8.get(BYTES, LONGS, 2, 0, 0));
        assertThatIllegalArgumentException()
                .isThrownBy(() -> Fp8.quantize(BYTES, FLOATS, FLOATS, TokenType.FP16, 2, 1));
    }

    private static EpConfig.Builder config() {
        return EpConfig.builder(EpMode.THROUGHPUT).experts(2).topK(1).hidden(2).maxTokens(2);
    }

    private static void assertRefused(ExpertParallel ep, String message, Runnable bad, Runnable good) {
        if (ep.rank() == 1) {
            assertThatIllegalArgumentException().isThrownBy(bad::run).withMessageContaining(message);
        } else {
            assertThatThrownBy(good::run).isInstanceOf(RoundFailedException.class);
        }
    }
}
