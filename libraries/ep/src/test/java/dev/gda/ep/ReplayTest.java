package dev.gda.ep;

import dev.gda.api.Settings;
import dev.gda.job.Group;
import dev.gda.job.Job;
import java.time.Duration;
import java.util.List;
import java.util.Set;
import java.util.function.BiFunction;
import org.junit.jupiter.api.Test;

class ReplayTest {
    @Test
    void aReplayLeavesTheRowsThatAreStillOnTheirWay() {
        replayAtOnce(HostLayer::new);
    }

    /** Rank 0 comes first, with a slow NIC and nothing to receive, so its call can end before its rows have left. */
    static void replayAtOnce(BiFunction<Group, EpConfig, Layer> open) {
        EpConfig config = EpConfig.builder(EpMode.THROUGHPUT)
                .experts(2)
                .topK(1)
                .hidden(512)
                .maxTokens(16)
                .build();
        List<Batch> batches = List.of(
                Batch.of(config, 1, 16, (token, _) -> token % 2 == 0 ? 1 : -1), Batch.of(config, 2, 0, (_, _) -> -1));
        Reference first = new Reference(config, batches, Set.of());
        List<Reference> rounds = List.of(first, first.rerolled(10), first.rerolled(20));
        Job.launch(2, ReplayTest::settings, job -> {
            try (Layer layer = open.apply(job.world(), config)) {
                long handle = 0;
                for (Reference round : rounds) {
                    Batch own = round.batches().get(job.rank());
                    if (job.rank() == 1) {
                        Thread.sleep(250);
                    }
                    if (handle == 0) {
                        handle = layer.dispatch(own, false, false);
                    } else {
                        layer.replay(handle, own, false);
                    }
                    round.checkReceived(layer.received(handle), job.rank());
                }
                job.world().barrier();
            }
        });
    }

    private static Settings settings(int rank) {
        return Settings.builder()
                .provider("sim-mlx5")
                .timeout(Duration.ofSeconds(60))
                .set("host", "h" + rank)
                .set("sim.delay", rank == 0 ? "200ms" : "1ms")
                .build();
    }
}
