package dev.gda.ep;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.junit.jupiter.api.Assumptions.assumeTrue;

import dev.gda.api.PeerFailedException;
import dev.gda.job.Group;
import dev.gda.job.Job;
import dev.gda.testing.FullMatrixOnly;
import dev.gda.testing.Matrix;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.util.Collections;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.CountDownLatch;
import java.util.function.BiFunction;
import org.assertj.core.api.ThrowableAssert.ThrowingCallable;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.EnumSource;
import org.junit.jupiter.params.provider.ValueSource;

class BadInputTest {
    static EpConfig.Builder small(EpMode mode) {
        return EpConfig.builder(mode).experts(6).topK(2).hidden(9).maxTokens(4).longIds(true);
    }

    @ParameterizedTest
    @CsvSource(delimiter = '|', textBlock = """
            THROUGHPUT  | shm          | false | aaa
            LOW_LATENCY | shm          | false | aaa
            THROUGHPUT  | shm          | true  | aaa
            LOW_LATENCY | shm          | true  | aaa
            THROUGHPUT  | shm,sim-mlx5 | false | aabb
            LOW_LATENCY | shm,sim-mlx5 | true  | baa
            """)
    void aRefusedCallFailsOnAllRanksAndTheNextWorks(EpMode mode, String provider, boolean proxy, String hosts) {
        assumeTrue(Matrix.FULL || !hosts.equals("baa"), "this one is for the full matrix");
        EpConfig config = small(mode).sumWithinHost(proxy).build();
        Cluster cluster = new Cluster(provider, proxy, hosts);
        cluster.launch(job -> {
            try (HostLayer layer = new HostLayer(job.world(), config);
                    HostLayer other = new HostLayer(job.world(), config)) {
                Rounds rounds = new Rounds(layer, config, job.rank(), cluster.hostOfRank(), 1);
                Batch good = Batch.of(config, 0, 4, (token, k) -> token + k);
                long stale = rounds.plain(rounds.next());
                for (var bad : badDispatches(layer, good)) {
                    refuse(job, bad, () -> layer.dispatch(good, false, false));
                    rounds.run(1);
                }
                long foreign = other.dispatch(good, false, false);
                Reference round = new Reference(config, Collections.nCopies(cluster.ranks(), good), Set.of());
                long handle = layer.dispatch(good, false, false);
                ExpertParallel ep = layer.ep;
                MemorySegment rows = ep.received(handle).rows();
                MemorySegment output = Batch.bytes(4 * 18);
                for (var bad : List.of(
                        bad("dispatch 1 is stale", () -> ep.combine(stale, rows, output)),
                        bad("foreign", () -> ep.combine(foreign, rows, output)),
                        bad("foreign", () -> ep.combine(0, rows, output)),
                        bad("is stale", () -> ep.replay(stale, good.tokens())),
                        bad("results has 17 bytes", () -> ep.combine(handle, Batch.bytes(17), output)),
                        bad("output has 71 bytes", () -> ep.combine(handle, rows, Batch.bytes(71))),
                        bad("read-only", () -> ep.combine(handle, rows, output.asReadOnly())),
                        bad("output overlaps", () -> ep.combine(handle, rows, rows)),
                        bad(
                                config.rowsByExpert() ? "weights has 31 bytes" : "not to combine",
                                () -> ep.combine(handle, rows, Batch.bytes(31), output)),
                        bad("gradients has 3 bytes", () -> ep.combineWeightGradients(handle, Batch.bytes(3), output)),
                        bad("tokens overlaps", () -> ep.replay(handle, rows)))) {
                    refuse(job, bad, () -> ep.combine(handle, rows, output));
                }
                rounds.finish(round, handle);
                rounds.run(3);
            }
        });
    }

    @Test
    void aRefusalWaitsForNoOtherRank() {
        EpConfig config = small(EpMode.THROUGHPUT).build();
        CountDownLatch refused = new CountDownLatch(1);
        Cluster.mapped(2).launch(job -> {
            try (HostLayer layer = new HostLayer(job.world(), config)) {
                if (job.rank() == 0) {
                    refused.await();
                }
                Batch batch = Batch.of(config, 0, 1, (_, _) -> 99 * job.rank());
                for (int i = 0; i < 5; i++) {
                    assertThatThrownBy(() -> layer.dispatch(batch, false, false))
                            .isInstanceOf(
                                    job.rank() == 0 ? RoundFailedException.class : IllegalArgumentException.class);
                }
                refused.countDown();
                new Rounds(layer, config, job.rank(), new int[2], 1).run(3);
            }
        });
    }

    @ParameterizedTest
    @EnumSource
    void differentCallsFailAndRecoverBringsTheRanksBackInStep(EpMode mode) {
        EpConfig config = small(mode).build();
        Cluster.mapped(2).launch(job -> {
            try (HostLayer layer = new HostLayer(job.world(), config)) {
                Batch batch = Batch.of(config, 0, 2, (token, k) -> 3 * token + k);
                long[] handles = {layer.dispatch(batch, false, false), layer.dispatch(batch, false, false)};
                assertThatThrownBy(() -> layer.replay(handles[job.rank()], batch, false))
                        .isInstanceOf(RoundFailedException.class);
                assertThatThrownBy(() -> {
                            if (job.rank() == 0) {
                                layer.dispatch(batch, false, false);
                            } else {
                                layer.replay(handles[0], batch, false);
                            }
                        })
                        .isInstanceOf(RoundFailedException.class)
                        .hasMessageContainingAll("called dispatch", "called replay", "recover");
                assertThat(layer.ep().recover().size()).isEqualTo(2);
                assertThatThrownBy(() -> layer.received(handles[1])).hasMessageContaining("stale");
                new Rounds(layer, config, job.rank(), new int[2], 1).run(3);
            }
        });
    }

    /** Rank 0 hears of rank 3 only through its neighbour. */
    @ParameterizedTest
    @ValueSource(booleans = {false, true})
    @FullMatrixOnly
    void anotherCallOnAnotherHostFailsOnAllRanks(boolean proxy) {
        EpConfig config = small(EpMode.LOW_LATENCY).build();
        Cluster cluster = new Cluster("shm,sim-mlx5", proxy, "aabb");
        cluster.launch(job -> {
            try (HostLayer layer = new HostLayer(job.world(), config)) {
                Batch batch = Batch.of(config, 0, 3, (token, k) -> token + 3 * k);
                long handle = layer.dispatch(batch, false, false);
                ThrowingCallable call = job.rank() == 3
                        ? () -> layer.dispatch(batch, false, false)
                        : () -> layer.combine(handle, Layer.Results.OVER_THE_ROWS, _ -> {}, false);
                assertThatThrownBy(call)
                        .isInstanceOfSatisfying(
                                RoundFailedException.class,
                                e -> assertThat(e.rank() == 3).isEqualTo(job.rank() != 3));
                layer.ep.recover();
                new Rounds(layer, config, job.rank(), cluster.hostOfRank(), 1).run(1);
            }
        });
    }

    @ParameterizedTest
    @ValueSource(booleans = {true, false})
    @FullMatrixOnly
    void aCombineFailsThoughItsSourceHasSentOtherIdsSince(boolean refuses) {
        overtakeACombine(HostLayer::new, refuses);
    }

    /**
     * Rank 0 refuses a combine, or leaves it out, and dispatches into the same buffers. Its gateway, rank 1, then finds ids
     * that name rank 2, which has none of its tokens and so sends nothing back.
     */
    static void overtakeACombine(BiFunction<Group, EpConfig, Layer> open, boolean refuses) {
        EpConfig config = small(EpMode.LOW_LATENCY).build();
        Cluster cluster = new Cluster("shm,sim-mlx5", true, "baa");
        Batch near = Batch.of(config, 0, 4, (_, k) -> k);
        Batch far = Batch.of(config, 0, 4, (_, k) -> 4 + k);
        CountDownLatch sent = new CountDownLatch(1);
        cluster.launch(job -> {
            try (Layer layer = open.apply(job.world(), config)) {
                long older = layer.dispatch(near, false, false);
                layer.received(layer.dispatch(near, false, false));
                long next;
                if (job.rank() == 0) {
                    if (refuses) {
                        assertThatThrownBy(() -> layer.replay(0, near, false)).hasMessageContaining("foreign");
                    }
                    next = layer.dispatch(far, false, true);
                    Thread.sleep(200); // for the ids to land
                    sent.countDown();
                } else {
                    sent.await();
                    assertThatThrownBy(() -> {
                                layer.combine(older, Layer.Results.OVER_THE_ROWS, _ -> {}, false);
                                layer.output(older);
                            })
                            .isInstanceOfSatisfying(
                                    RoundFailedException.class,
                                    e -> assertThat(e.rank()).isZero());
                    next = refuses ? layer.dispatch(far, false, true) : 0;
                }
                if (refuses) {
                    layer.receive(next);
                    new Reference(config, List.of(far, far, far), Set.of())
                            .checkReceived(layer.received(next), job.rank());
                } else {
                    assertThat(layer.ep().recover().size()).isEqualTo(3);
                }
            }
        });
    }

    @Test
    void aRoutingOfAnotherDispatchLayerOrSetOfRanksIsRefused() {
        EpConfig config = small(EpMode.THROUGHPUT).build();
        Cluster.mapped(2).launch(job -> {
            try (HostLayer layer = new HostLayer(job.world(), config);
                    HostLayer other = new HostLayer(job.world(), config)) {
                Batch batch = Batch.of(config, 0, 2, (token, k) -> 3 * token + k);
                Object[] kept = {
                    layer.keep(layer.dispatch(batch, false, false)), layer.keep(layer.dispatch(batch, false, false))
                };
                assertThatThrownBy(() -> other.replayKept(kept[0], batch, false))
                        .hasMessageContaining("foreign");
                assertThatThrownBy(() -> layer.replayKept(kept[job.rank()], batch, false))
                        .isInstanceOf(RoundFailedException.class)
                        .hasMessageContainingAll("handle of call 1", "handle of call 2");
                layer.ep.recover();
                assertThatThrownBy(() -> layer.replayKept(kept[0], batch, false))
                        .hasMessageContaining("before recover");
                layer.ep.keep(layer.dispatch(batch, false, false), (Routing) kept[0]);
                assertThat(layer.received(layer.replayKept(kept[0], batch, false))
                                .counts()
                                .receivedRows())
                        .isEqualTo(2);
            }
        });
    }

    @Test
    void choicesThatContradictEachOtherAreRefused() {
        EpMode mode = EpMode.THROUGHPUT;
        assertThatThrownBy(small(mode).fp8Dispatch(true).opaqueRows(4, 4)::build)
                .hasMessageContaining("only one of");
        assertThatThrownBy(small(mode).scaleType(ScaleType.UE8M0)::build).hasMessageContaining("Set fp8Dispatch");
        assertThatThrownBy(small(mode).opaqueRows(4, 3).columnMajorScales(true)::build)
                .hasMessageContaining("have 3");
        assertThatThrownBy(small(mode).opaqueRows(0, 3)::build).hasMessageContaining("not 0");
        Cluster.mapped(1).launch(job -> {
            try (ExpertParallel ep = ExpertParallel.open(
                    job.world(), small(mode).opaqueRows(4, 3).build())) {
                MemorySegment bytes = Batch.bytes(16);
                assertThatThrownBy(() -> ep.dispatch(bytes, bytes, bytes, 1)).hasMessageContaining("3 bytes of scales");
                assertThatThrownBy(() -> ep.dispatch(bytes, bytes, bytes, null, 1))
                        .hasMessageContaining("give them to dispatch");
            }
        });
    }

    @Test
    void halvesOutOfOrderThrowAndLoseNothing() {
        EpConfig config = small(EpMode.LOW_LATENCY).build();
        Cluster.mapped(2).launch(job -> {
            try (HostLayer layer = new HostLayer(job.world(), config)) {
                Rounds rounds = new Rounds(layer, config, job.rank(), new int[2], 2);
                Reference round = rounds.next();
                Batch batch = round.batches().get(job.rank());
                long first = layer.dispatch(batch, false, true);
                long second = layer.dispatch(batch, false, true);
                assertThatThrownBy(() -> layer.dispatch(batch, false, true)).hasMessageContaining("Call receive first");
                assertThatThrownBy(() -> layer.received(first)).hasMessageContaining("Call receive first");
                for (long handle : new long[] {first, second}) {
                    layer.receive(handle);
                    assertThatThrownBy(() -> layer.receive(handle)).hasMessageContaining("nothing to receive");
                    rounds.finish(round, handle);
                }
            }
        });
    }

    @Test
    void ranksWithDifferentSettingsAllThrowAndCanOpenAgain() {
        Cluster.mapped(2).launch(job -> {
            EpConfig.Builder builder = small(EpMode.THROUGHPUT);
            assertThatThrownBy(() -> ExpertParallel.open(
                            job.world(), builder.hidden(8 + job.rank()).build()))
                    .isInstanceOf(IllegalArgumentException.class)
                    .hasMessageContainingAll("hidden 8", "hidden 9");
            assertThatThrownBy(() -> ExpertParallel.open(
                            job.world(),
                            builder.experts(2)
                                    .hidden(1 << 24)
                                    .maxTokens(1 << 20)
                                    .build()))
                    .hasMessageContaining("bytes");
            ExpertParallel ep =
                    ExpertParallel.open(job.world(), small(EpMode.THROUGHPUT).build());
            ep.close();
            assertThatThrownBy(() -> ep.received(1)).hasMessageContaining("closed");
            assertThatThrownBy(ep::recover).hasMessageContaining("closed");
        });
        assertThatThrownBy(() -> EpConfig.builder(EpMode.THROUGHPUT).build()).hasMessageContaining("Set experts");
        assertThatThrownBy(() -> small(EpMode.THROUGHPUT).topK(33).build()).hasMessageContaining("1 to 32, not 33");
    }

    @Test
    void aLayerPastItsLimitsIsRefusedWithTheFigure() {
        int most = 1 << 24;
        for (EpConfig.Builder builder : List.of(
                small(EpMode.THROUGHPUT).experts(most + 1),
                small(EpMode.THROUGHPUT).hidden(most + 1),
                small(EpMode.THROUGHPUT).maxTokens(most + 1),
                small(EpMode.THROUGHPUT).expertAlignment(most + 1))) {
            assertThatThrownBy(builder::build).hasMessageContaining("1 to 16777216, not 16777217");
        }
        assertThatThrownBy(small(EpMode.THROUGHPUT).maxTokens(most).topK(9)::build)
                .hasMessageContaining("at most 134217728");
        EpConfig tooManyRows =
                small(EpMode.LOW_LATENCY).experts(128).maxTokens(most).build();
        Cluster.mapped(2)
                .launch(job -> assertThatThrownBy(() -> ExpertParallel.open(job.world(), tooManyRows))
                        .isInstanceOf(IllegalArgumentException.class)
                        .hasMessageContainingAll("2147483648 rows", "2147483647"));
    }

    @Test
    void aRankThatClosesEarlyCausesAnErrorAndNoDeadlock() {
        EpConfig config = small(EpMode.THROUGHPUT).build();
        Job.launch(
                2,
                Cluster.mapped(1).settings(0).toBuilder()
                        .set("deadlock", "100ms")
                        .build(),
                job -> {
                    try (HostLayer layer = new HostLayer(job.world(), config)) {
                        if (job.rank() == 0) {
                            assertThatThrownBy(() -> layer.dispatch(Batch.random(config, 0, 0), false, false))
                                    .isInstanceOf(PeerFailedException.class);
                        }
                    }
                });
    }

    private static List<Map.Entry<String, ThrowingCallable>> badDispatches(HostLayer layer, Batch good) {
        ExpertParallel ep = layer.ep;
        MemorySegment tokens = good.tokens();
        MemorySegment ids = good.idMemory();
        MemorySegment weights = good.weightMemory();
        Arena arena = Arena.ofConfined();
        MemorySegment closed = arena.allocate(tokens.byteSize());
        arena.close();
        return List.of(
                bad("routing is empty", () -> ep.replay(ep.newRouting(), tokens)),
                bad("Choice 1 of token 0 is expert 6", () -> ep.dispatch(tokens, ids(0, 6), weights, 1)),
                bad("is expert -2", () -> ep.dispatch(tokens, ids(-2, 0), weights, 1)),
                bad("is expert 4294967297", () -> ep.dispatch(tokens, ids(0, (1L << 32) + 1), weights, 1)),
                bad("5 tokens: the ranks agreed on 0 to 4", () -> ep.dispatch(tokens, ids, weights, 5)),
                bad("-1 tokens", () -> ep.dispatch(tokens, ids, weights, -1)),
                bad("tokens has 71 bytes", () -> ep.dispatch(tokens.asSlice(1), ids, weights, 4)),
                bad("ids has 16 bytes", () -> ep.dispatch(tokens, ids(0, 0), weights, 4)),
                bad("weights has 28 bytes", () -> ep.dispatch(tokens, ids, weights.asSlice(4), 4)),
                bad("Scales go with FP8", () -> ep.dispatch(tokens, weights, ids, weights, 4)),
                bad("closed", () -> ep.dispatch(closed, ids, weights, 4)));
    }

    private static void refuse(Job job, Map.Entry<String, ThrowingCallable> bad, ThrowingCallable good) {
        if (job.rank() == 1) {
            assertThatThrownBy(bad.getValue()).hasMessageContaining(bad.getKey());
        } else {
            assertThatThrownBy(good)
                    .isInstanceOfSatisfying(
                            RoundFailedException.class,
                            e -> assertThat(e.rank()).isEqualTo(1));
        }
    }

    private static Map.Entry<String, ThrowingCallable> bad(String message, ThrowingCallable call) {
        return Map.entry(message, call);
    }

    private static MemorySegment ids(long... ids) {
        return MemorySegment.ofArray(ids);
    }
}
