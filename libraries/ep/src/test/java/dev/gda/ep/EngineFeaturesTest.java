package dev.gda.ep;

import static org.assertj.core.api.Assertions.assertThat;
import static org.junit.jupiter.api.Assumptions.assumeTrue;

import dev.gda.job.Group;
import dev.gda.testing.Matrix;
import java.util.List;
import java.util.Set;
import java.util.function.BiFunction;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

/** Each choice that an engine can make, with experts that do not divide by the ranks, and in several chunks. */
class EngineFeaturesTest {
    static final List<EpConfig> LAYERS = List.of(
            layer(EpMode.THROUGHPUT).sumWithinHost(true).build(),
            layer(EpMode.LOW_LATENCY).opaqueRows(9, 3).build(),
            layer(EpMode.THROUGHPUT)
                    .packedByExpert(true)
                    .fp8Dispatch(true)
                    .scaleType(ScaleType.UE8M0)
                    .columnMajorScales(true)
                    .build(),
            layer(EpMode.LOW_LATENCY)
                    .sumWithinHost(true)
                    .fp8Dispatch(true)
                    .fp8Format(Fp8Format.E4M3_FNUZ)
                    .scaleType(ScaleType.POWER_OF_TWO)
                    .hidden(130)
                    .maxTokens(9)
                    .columnMajorScales(true)
                    .build(),
            layer(EpMode.THROUGHPUT)
                    .experts(2)
                    .opaqueRows(32, 8)
                    .columnMajorScales(true)
                    .build(),
            layer(EpMode.LOW_LATENCY).packedByExpert(true).sumWithinHost(true).build());

    @ParameterizedTest
    @CsvSource({"'shm,sim-mlx5',false,aabb", "'shm,sim-mlx5',true,abab", "'shm,sim-mlx5',false,aabcc", "shm,false,aaa"})
    void forwardAndBackwardPassesEqualTheReference(String provider, boolean proxy, String hosts) {
        assumeTrue(Matrix.FULL || hosts.equals("aabb"), "this one is for the full matrix");
        train(new Cluster(provider, proxy, hosts), HostLayer::new, LAYERS, 3);
    }

    @Test
    void aCallMakesAFewRequestsToOneRankOfTheOtherHost() {
        requestsAreFew(HostLayer::new);
    }

    @Test
    void weightsLeftOutCountAsOne() {
        EpConfig config = layer(EpMode.LOW_LATENCY).build();
        Batch batch = Batch.of(config, 1, 1, (_, k) -> k);
        Cluster.mapped(1).launch(job -> {
            try (ExpertParallel ep = ExpertParallel.open(job.world(), config)) {
                assertThat(ep.received(ep.dispatch(batch.tokens(), batch.idMemory(), null, 1))
                                .rowWeight(0))
                        .isEqualTo(1);
            }
        });
    }

    /** A round with full batches, and then a backward pass through so many layers of any size. */
    static void train(Cluster cluster, BiFunction<Group, EpConfig, Layer> open, List<EpConfig> configs, int layers) {
        cluster.launch(job -> {
            for (EpConfig config : configs) {
                List<Batch> batches = IntStream.range(0, cluster.ranks())
                        .mapToObj(rank -> Batch.of(
                                config,
                                rank,
                                config.maxTokens() - rank,
                                (token, k) -> (token * (k + 2) + rank) % (config.experts() + 1) - 1))
                        .toList();
                try (Layer layer = open.apply(job.world(), config)) {
                    Rounds rounds =
                            new Rounds(layer, config, job.rank(), cluster.hostOfRank(), configs.indexOf(config));
                    rounds.plain(new Reference(config, batches, Set.of()));
                    rounds.trained(layers);
                } catch (AssertionError e) {
                    throw new AssertionError(config + ": " + e, e);
                }
            }
        });
    }

    /** Every other token of 96 chooses both ranks of the other host. That is three chunks, and no two rows in a run. */
    static void requestsAreFew(BiFunction<Group, EpConfig, Layer> open) {
        new Cluster("shm,sim-mlx5", false, "aabb").launch(job -> {
            for (boolean summed : new boolean[] {false, true}) {
                EpConfig config = layer(EpMode.THROUGHPUT)
                        .experts(4)
                        .topK(2)
                        .hidden(32)
                        .maxTokens(96)
                        .sumWithinHost(summed)
                        .build();
                Batch batch = Batch.of(config, 0, 96, (token, k) -> (job.rank() / 2 + token) % 2 * 2 + k);
                try (Layer layer = open.apply(job.world(), config)) {
                    long handle = layer.dispatch(batch, false, false);
                    TokenCounts counts = layer.received(handle).counts();
                    long labels = 96 * 2 * 32;
                    assertThat(counts.requests())
                            .as("the manifest, three chunks and the end")
                            .isEqualTo(5);
                    assertThat(counts.networkBytes() - labels - 48 * 64).isBetween(32L, 300L);
                    layer.combine(handle, Layer.Results.OVER_THE_ROWS, _ -> {}, false);
                    counts = layer.received(handle).counts();
                    assertThat(counts.requests()).isEqualTo(5);
                    assertThat(counts.networkBytes()).isEqualTo(32 + 48 * 64 * (summed ? 1 : 2));
                }
            }
        });
    }

    private static EpConfig.Builder layer(EpMode mode) {
        return EpConfig.builder(mode)
                .experts(7)
                .topK(3)
                .hidden(24)
                .maxTokens(70)
                .expertAlignment(3);
    }
}
