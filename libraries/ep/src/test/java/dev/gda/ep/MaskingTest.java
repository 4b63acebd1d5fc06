package dev.gda.ep;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.gda.api.PeerFailedException;
import dev.gda.job.Group;
import dev.gda.job.Job;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.function.BiFunction;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

class MaskingTest {
    @ParameterizedTest
    @CsvSource(delimiter = '|', textBlock = """
            THROUGHPUT  | shm          | false | aaaa
            LOW_LATENCY | shm          | false | aaaa
            LOW_LATENCY | shm          | true  | aaaa
            THROUGHPUT  | shm,sim-mlx5 | false | aabb
            THROUGHPUT  | shm,sim-mlx5 | true  | aabb
            LOW_LATENCY | shm,sim-mlx5 | false | abbb
            """)
    void survivorsNameEachDeadRankMaskItAndGoOn(EpMode mode, String provider, boolean proxy, String hosts) {
        loseTwoRanks(new Cluster(provider, proxy, hosts), mode, HostLayer::new);
    }

    /** Rank 2 and then rank 0 fail between a dispatch and its combine. */
    static void loseTwoRanks(Cluster cluster, EpMode mode, BiFunction<Group, EpConfig, Layer> open) {
        EpConfig config = EpConfig.builder(mode)
                .experts(8)
                .topK(3)
                .hidden(40)
                .maxTokens(12)
                .build();
        AtomicInteger survivors = new AtomicInteger();
        cluster.launch(job -> {
            try (Layer layer = open.apply(job.world(), config)) {
                for (int victim : new int[] {2, 0}) {
                    if (!outlives(job, layer, config, victim)) {
                        return;
                    }
                    assertThat(layer.ep().recover().size()).isEqualTo(victim == 2 ? 3 : 2);
                    assertThat(layer.ep().maskedRanks()).contains(victim);
                    long handle = layer.dispatch(
                            Batch.of(config, 0, 2, (token, k) -> k == token ? 2 * victim : 3), false, false);
                    assertThat(layer.received(handle).lostChoices(1)).isEqualTo(0b10);
                    new Rounds(layer, config, job.rank(), cluster.hostOfRank(), victim).run(3);
                }
                survivors.incrementAndGet();
            }
        });
        assertThat(survivors).hasValue(2);
    }

    private static boolean outlives(Job job, Layer layer, EpConfig config, int victim) {
        Batch batch = Batch.of(config, 0, 8, (token, k) -> (token + k) % 8);
        if (job.rank() == victim) {
            layer.received(layer.dispatch(batch, false, false));
            job.abort("planted");
            return false;
        }
        assertThatThrownBy(() -> {
                    long handle = layer.dispatch(batch, false, false);
                    layer.combine(handle, Layer.Results.OVER_THE_ROWS, _ -> {}, false);
                    layer.output(handle);
                })
                .isInstanceOfSatisfying(
                        PeerFailedException.class, e -> assertThat(e.rank()).isEqualTo(victim));
        assertThatThrownBy(() -> layer.dispatch(batch, false, false)).isInstanceOf(PeerFailedException.class);
        return true;
    }
}
