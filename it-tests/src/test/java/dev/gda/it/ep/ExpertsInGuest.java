package dev.gda.it.ep;

import static java.lang.foreign.ValueLayout.JAVA_FLOAT;
import static org.assertj.core.api.Assertions.assertThat;

import dev.gda.ep.EpConfig;
import dev.gda.ep.EpMode;
import dev.gda.ep.ExpertParallel;
import dev.gda.ep.TokenType;
import dev.gda.it.rdma.Guest;
import dev.gda.job.Job;
import java.lang.foreign.MemorySegment;
import org.junit.jupiter.api.Test;

/** Runs on Soft-RoCE, between two pretended hosts with two isolated rails. */
class ExpertsInGuest {
    private static final int HIDDEN = 4096;
    private static final int TOKENS = 4;

    /** Every token chooses all four ranks, so two copies for each host would double the bytes on a cable. */
    @Test
    void aTokenCrossesTheCableOnceForEachHostAndComesBackSummed() {
        EpConfig config = EpConfig.builder(EpMode.THROUGHPUT)
                .experts(4)
                .topK(4)
                .hidden(HIDDEN)
                .maxTokens(TOKENS)
                .tokenType(TokenType.FLOAT)
                .build();
        Job.launch(4, Guest.twoHosts(2, Guest.settings().provider("shm,verbs")), job -> {
            try (ExpertParallel ep = ExpertParallel.open(job.world(), config)) {
                float[] tokens = new float[TOKENS * HIDDEN];
                float[] expected = new float[tokens.length];
                for (int i = 0; i < tokens.length; i++) {
                    tokens[i] = 4 * i + job.rank();
                    expected[i] = 4 * tokens[i];
                }
                int[] ids = {0, 1, 2, 3, 1, 2, 3, 0, 2, 3, 0, 1, 3, 0, 1, 2};
                long before = job.rank() == 0 ? sentByFirstHost() : 0;
                job.world().barrier();
                long handle = ep.dispatch(
                        MemorySegment.ofArray(tokens),
                        MemorySegment.ofArray(ids),
                        MemorySegment.ofArray(new float[ids.length]),
                        TOKENS);
                job.world().barrier();
                if (job.rank() == 0) {
                    long once = 2L * tokens.length * Float.BYTES;
                    assertThat(sentByFirstHost() - before).isBetween(once, 2 * once - 1);
                }
                job.world().barrier();
                MemorySegment output = MemorySegment.ofArray(new float[tokens.length]);
                ep.combine(handle, ep.received(handle).rows(), output);
                assertThat(output.toArray(JAVA_FLOAT)).isEqualTo(expected);
            }
        });
    }

    private static long sentByFirstHost() {
        return Guest.bytesSent(0) + Guest.bytesSent(1);
    }
}
