package dev.gda.it.ep;

import dev.gda.api.PeerFailedException;
import dev.gda.ep.EpConfig;
import dev.gda.ep.EpMode;
import dev.gda.ep.ExpertParallel;
import dev.gda.ep.TokenType;
import dev.gda.job.Job;
import java.lang.foreign.MemorySegment;
import java.util.Arrays;

/** Three ranks serve one token each, for all three identity experts, until one is killed; then one more. */
public final class ServingProgram {
    public static void main(String[] args) {
        EpConfig config = EpConfig.builder(EpMode.LOW_LATENCY)
                .experts(3)
                .topK(3)
                .hidden(2)
                .maxTokens(1)
                .tokenType(TokenType.FLOAT)
                .build();
        try (Job job = Job.join();
                ExpertParallel ep = ExpertParallel.open(job.world(), config)) {
            try {
                System.out.println("before " + round(ep) + " rank " + job.rank() + " pid "
                        + ProcessHandle.current().pid());
                while (true) {
                    round(ep);
                }
            } catch (PeerFailedException e) {
                ep.recover();
                System.out.println("after " + round(ep) + " without " + e.rank() + " " + ep.maskedRanks());
            }
        }
    }

    private static String round(ExpertParallel ep) {
        float[] output = new float[2];
        long handle = ep.dispatch(
                MemorySegment.ofArray(new float[] {1, 10}),
                MemorySegment.ofArray(new int[] {0, 1, 2}),
                MemorySegment.ofArray(new float[] {1, 2, 4}),
                1);
        ep.combine(handle, ep.received(handle).rows(), MemorySegment.ofArray(output));
        return Arrays.toString(output) + " lost " + ep.received(handle).lostChoices(0);
    }
}
