package dev.gda.ep;

import static java.lang.foreign.ValueLayout.JAVA_BYTE;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.junit.jupiter.api.Assumptions.assumeTrue;

import dev.gda.gpu.Gpu;
import dev.gda.gpu.GpuBuffer;
import dev.gda.gpu.GpuGraph;
import dev.gda.gpu.GpuStream;
import dev.gda.testing.FakeGpu;
import dev.gda.testing.FullMatrixOnly;
import dev.gda.testing.Matrix;
import java.lang.foreign.MemorySegment;
import java.util.Arrays;
import java.util.Collections;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.function.LongConsumer;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.junit.jupiter.api.AfterAll;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.EnumSource;

/** Runs the kernel on the GPU if there is one, with more and larger cases; else compiled for the CPU. */
class GpuExpertParallelTest {
    private static FakeGpu standIn;
    private static Gpu shared;

    @BeforeAll
    static void findAGpu() {
        if (Gpu.obstacle() != null) {
            standIn = FakeGpu.install();
            System.setProperty("gda.ep.threads", "64");
        }
        shared = Gpu.open(0);
        GpuLayer.streams = Stream.generate(shared::createStream).limit(8).toList();
    }

    @AfterAll
    static void closeTheGpu() {
        shared.close();
        if (standIn != null) {
            standIn.close();
            System.clearProperty("gda.ep.threads");
        }
    }

    @ParameterizedTest
    @CsvSource(delimiter = '|', textBlock = """
            shm          | false | aa       | false
            shm          | false | aaa      | true
            shm          | false | aaaa     | false
            shm          | false | aaaaaaaa | false
            shm          | true  | aa       | true
            shm,sim-mlx5 | false | ab       | false
            shm,sim-mlx5 | false | aabb     | false
            shm,sim-mlx5 | true  | aab      | true
            shm,sim-mlx5 | false | aaaabbbb | false
            """)
    void roundsEqualTheSerialReference(String provider, boolean proxy, String hosts, boolean onTheStandInToo) {
        assumeTrue(standIn == null || onTheStandInToo, "this one is for a real GPU");
        assumeTrue(Matrix.FULL || hosts.equals("aab"), "this one is for the full matrix");
        boolean mapped = provider.equals("shm") && !proxy;
        int layers = (standIn == null ? 4 : 2) * (mapped ? 2 : 1);
        new Cluster(provider, proxy, hosts)
                .check(GpuLayer::new, (provider + hosts + proxy).hashCode(), layers, standIn == null ? 6 : 2);
    }

    @ParameterizedTest
    @CsvSource({"false,aabb", "true,abb"})
    @FullMatrixOnly
    void whatEnginesChooseEqualsTheReference(boolean proxy, String hosts) {
        List<EpConfig> layers = EngineFeaturesTest.LAYERS;
        EngineFeaturesTest.train(
                new Cluster("shm,sim-mlx5", proxy, hosts),
                GpuLayer::new,
                standIn != null && proxy ? layers.subList(0, 2) : layers,
                standIn == null ? 3 : 1);
    }

    @Test
    @FullMatrixOnly
    void aCallMakesAFewRequestsToOneRankOfTheOtherHost() {
        EngineFeaturesTest.requestsAreFew(GpuLayer::new);
    }

    /** So many choices that the whole grid counts them, and rows of several pieces. */
    @ParameterizedTest
    @CsvSource({
        "THROUGHPUT,shm,aa",
        "LOW_LATENCY,shm,aa",
        "THROUGHPUT,'shm,sim-mlx5',abb",
        "LOW_LATENCY,'shm,sim-mlx5',ab"
    })
    @FullMatrixOnly
    void largeBatchesAndLongRowsEqualTheReference(EpMode mode, String provider, String hosts) {
        Cluster cluster = new Cluster(provider, false, hosts);
        int many = standIn == null ? 1100 : 140;
        for (int[] shape : new int[][] {{many, 8}, {3, standIn == null ? 7168 : 2600}}) {
            EpConfig config = EpConfig.builder(mode)
                    .experts(6)
                    .topK(2)
                    .maxTokens(shape[0])
                    .hidden(shape[1])
                    .build();
            List<Batch> batches = IntStream.range(0, cluster.ranks())
                    .mapToObj(rank ->
                            Batch.of(config, rank, shape[0] - rank, (token, k) -> (token / 5 + token % 3 * k) % 7 - 1))
                    .toList();
            cluster.launch(job -> {
                try (GpuLayer layer = new GpuLayer(job.world(), config)) {
                    new Rounds(layer, config, job.rank(), cluster.hostOfRank(), 1)
                            .plain(new Reference(config, batches, Set.of()));
                }
            });
        }
    }

    @Test
    @FullMatrixOnly
    void aReplayLeavesTheRowsThatAreStillOnTheirWay() {
        ReplayTest.replayAtOnce(GpuLayer::new);
    }

    /** Each round doubles the tokens, so a round that was skipped or ran too early shows. */
    @ParameterizedTest
    @CsvSource({"LOW_LATENCY,shm,aa", "THROUGHPUT,shm,aa", "LOW_LATENCY,'shm,sim-mlx5',ab"})
    @FullMatrixOnly
    void roundsReplayInAGraphWithNoHostWait(EpMode mode, String provider, String hosts) {
        EpConfig config = EpConfig.builder(mode)
                .experts(8)
                .topK(2)
                .hidden(72)
                .maxTokens(5)
                .build();
        int launches = standIn == null ? 50 : 4;
        new Cluster(provider, false, hosts).launch(job -> {
            try (GpuLayer layer = new GpuLayer(job.world(), config)) {
                GpuGraph round = layer.stream.capture(() -> {
                    long first = layer.ep.dispatch(layer.stream, layer.tokens, layer.ids, layer.weights, 5);
                    long handle = hosts.equals("aa")
                            ? first
                            : layer.ep.replay(layer.stream, (GpuRouting) layer.keep(first), layer.tokens);
                    layer.ep.combine(
                            layer.stream, handle, layer.ep.received(handle).rows(), layer.tokens);
                });
                for (int routing = 1; routing <= 2; routing++) {
                    int step = routing + job.rank();
                    Batch batch = Batch.of(config, step, 5, (token, k) -> token * step % 4 + 4 * k);
                    Arrays.fill(batch.weights(), 1);
                    layer.upload(batch, false);
                    for (int i = 0; i < launches; i++) {
                        layer.stream.launch(round);
                    }
                    layer.ep.check(layer.stream);
                    MemorySegment doubled = GpuLayer.download(layer.tokens);
                    for (int i = 0; i < 5 * 72; i++) {
                        assertThat(TokenType.BF16.get(doubled, i))
                                .isEqualTo(Math.scalb(TokenType.BF16.get(batch.tokens(), i), launches));
                    }
                }
            }
        });
    }

    @ParameterizedTest
    @EnumSource
    void aBadIdCountsAsNoneAndEveryRanksCheckSaysSo(EpMode mode) {
        giveBadIds(Cluster.mapped(2), mode, 6, -2, (1L << 32) + 1);
    }

    /** On two hosts, one of the others hears of it only from its neighbour. */
    @ParameterizedTest
    @CsvSource({"LOW_LATENCY,shm,true,aa", "THROUGHPUT,'shm,sim-mlx5',false,aba"})
    @FullMatrixOnly
    void aBadIdDoesTheSameOverLinks(EpMode mode, String provider, boolean proxy, String hosts) {
        giveBadIds(new Cluster(provider, proxy, hosts), mode, 6, -2);
    }

    private static void giveBadIds(Cluster cluster, EpMode mode, long... ids) {
        EpConfig config = BadInputTest.small(mode).build();
        cluster.launch(job -> {
            try (GpuLayer layer = new GpuLayer(job.world(), config)) {
                Rounds rounds = new Rounds(layer, config, job.rank(), cluster.hostOfRank(), 1);
                for (long id : ids) {
                    Batch good = Batch.of(config, 0, 4, (token, k) -> token == 2 && k == 1 ? -1 : token + k);
                    Batch given = Batch.of(config, 0, 4, good::id);
                    given.ids()[5] = job.rank() == 1 ? id : -1;
                    long handle = layer.dispatch(given, false, false);
                    assertThatThrownBy(() -> layer.ep.check(layer.stream))
                            .isInstanceOf(job.rank() == 1 ? IllegalArgumentException.class : RoundFailedException.class)
                            .hasMessageContaining(
                                    job.rank() == 1 ? "Choice 1 of token 2 is expert " + id : "Rank 1 gave an id");
                    rounds.finish(new Reference(config, Collections.nCopies(cluster.ranks(), good), Set.of()), handle);
                }
            }
        });
    }

    @ParameterizedTest
    @CsvSource({"shm,aaa", "'shm,sim-mlx5',baa"})
    @FullMatrixOnly
    void otherBadInputStopsAllRanksUntilTheyRecover(String provider, String hosts) {
        EpConfig config = BadInputTest.small(EpMode.LOW_LATENCY).build();
        Cluster cluster = new Cluster(provider, false, hosts);
        cluster.launch(job -> {
            try (GpuLayer layer = new GpuLayer(job.world(), config)) {
                GpuExpertParallel ep = layer.ep;
                GpuStream stream = layer.stream;
                GpuBuffer results = layer.results[0];
                GpuBuffer output = layer.outputs[0];
                Batch batch = Batch.of(config, 0, 4, (token, k) -> token + k);
                for (Map.Entry<String, LongConsumer> bad : List.<Map.Entry<String, LongConsumer>>of(
                        Map.entry("5 tokens", _ -> ep.dispatch(stream, layer.tokens, layer.ids, layer.weights, 5)),
                        Map.entry("is stale", handle -> ep.combine(stream, handle - 1, results, output)),
                        Map.entry("foreign", handle -> ep.combine(stream, ~handle, results, output)),
                        Map.entry("aligned to 2", handle -> ep.combine(stream, handle, results.slice(1, 400), output)),
                        Map.entry(
                                "results has 18 bytes",
                                handle -> ep.combine(stream, handle, results.slice(0, 18), output)),
                        Map.entry(
                                "weights has 4 bytes",
                                handle -> ep.combine(stream, handle, results, layer.weights.slice(0, 4), output)),
                        Map.entry("it was another", handle -> ep.replay(stream, handle, layer.tokens)))) {
                    long handle = layer.dispatch(batch, false, false);
                    output.fill((byte) 0x55);
                    if (job.rank() == 1) {
                        assertThatThrownBy(() -> {
                                    bad.getValue().accept(handle);
                                    ep.check(stream);
                                })
                                .hasMessageContaining(bad.getKey());
                    } else {
                        ep.combine(stream, handle, results, output);
                        assertThatThrownBy(() -> ep.check(stream))
                                .isInstanceOfSatisfying(
                                        RoundFailedException.class,
                                        e -> assertThat(e.rank()).isEqualTo(1));
                    }
                    assertThatThrownBy(() -> ep.check(stream)).hasMessageContaining("recover");
                    assertThat(GpuLayer.download(output).toArray(JAVA_BYTE)).containsOnly(0x55);
                    assertThat(ep.recover().size()).isEqualTo(3);
                }
                new Rounds(layer, config, job.rank(), cluster.hostOfRank(), 1).run(1);
                assertThatThrownBy(() -> GpuExpertParallel.open(job.world(), config, layer.gpu, job.rank()))
                        .hasMessageContaining("at least 1 block");
            }
        });
    }

    @Test
    @FullMatrixOnly
    void aCombineFailsThoughItsSourceHasSentOtherIdsSince() {
        BadInputTest.overtakeACombine(GpuLayer::new, false);
    }

    @Test
    @FullMatrixOnly
    void aStalledKernelNamesTheLateRank() {
        StallTest.lateUntilNamed(GpuLayer::new, "rank 0 in a kernel");
    }

    @Test
    void badInputDuringACaptureReachesTheOtherRanks() {
        EpConfig config = BadInputTest.small(EpMode.LOW_LATENCY).build();
        Cluster.mapped(2).launch(job -> {
            try (GpuLayer layer = new GpuLayer(job.world(), config)) {
                int count = 4 + job.rank();
                Runnable call = () -> layer.ep.dispatch(layer.stream, layer.tokens, layer.ids, layer.weights, count);
                if (job.rank() == 1) {
                    assertThatThrownBy(() -> layer.stream.capture(call)).hasMessageContaining("5 tokens");
                } else {
                    layer.stream.launch(layer.stream.capture(call));
                    assertThatThrownBy(() -> layer.ep.check(layer.stream))
                            .isInstanceOf(RoundFailedException.class)
                            .hasMessageContaining("Rank 1 gave bad input");
                }
                assertThat(layer.ep().recover().size()).isEqualTo(2);
            }
        });
    }

    @ParameterizedTest
    @CsvSource({"LOW_LATENCY,shm,false,aaaa", "THROUGHPUT,'shm,sim-mlx5',false,aabb", "THROUGHPUT,shm,true,aaaa"})
    @FullMatrixOnly
    void survivorsNameEachDeadRankMaskItAndGoOn(EpMode mode, String provider, boolean proxy, String hosts) {
        MaskingTest.loseTwoRanks(new Cluster(provider, proxy, hosts), mode, GpuLayer::new);
    }

    @Test
    void rowsPastTwoGibArriveAndComeBack() {
        assumeTrue(standIn == null, "the stand-in would fill 19 GB of host memory");
        EpConfig config = BuffersTest.HUGE;
        Batch batch = Batch.of(config, 1, 3, (_, k) -> 31 + 32 * k);
        Arrays.fill(batch.weights(), 0.5f);
        Cluster.mapped(2).launch(job -> {
            try (Gpu gpu = Gpu.open(0)) {
                GpuStream stream =
                        gpu.adoptStream(GpuLayer.streams.get(job.rank()).handle());
                List<GpuBuffer> in = List.of(batch.tokens(), batch.idMemory(), batch.weightMemory()).stream()
                        .map(memory -> {
                            GpuBuffer buffer = gpu.allocate(memory.byteSize());
                            buffer.copyFrom(memory);
                            return buffer;
                        })
                        .toList();
                GpuBuffer output = gpu.allocate(in.getFirst().size());
                try (GpuExpertParallel ep = GpuExpertParallel.open(job.world(), config, gpu, 4)) {
                    for (int slot = 0; slot < 2; slot++) {
                        output.fill((byte) 0);
                        long handle = ep.dispatch(stream, in.get(0), in.get(1), in.get(2), 3);
                        GpuReceived received = ep.received(handle);
                        ep.combine(stream, handle, received.rows(), output);
                        ep.check(stream);
                        GpuBuffer last = received.rows().slice((received.firstRow(31) + 3) * 9000L, output.size());
                        assertThat(GpuLayer.download(last).mismatch(batch.tokens()))
                                .isEqualTo(-1);
                        assertThat(GpuLayer.download(output).mismatch(batch.tokens()))
                                .isEqualTo(-1);
                    }
                }
            }
        });
    }
}
