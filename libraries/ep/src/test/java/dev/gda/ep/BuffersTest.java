package dev.gda.ep;

import static java.lang.foreign.ValueLayout.JAVA_LONG;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.junit.jupiter.api.Assumptions.assumeTrue;

import dev.gda.job.Job;
import dev.gda.testing.Allocations;
import dev.gda.testing.FullMatrixOnly;
import dev.gda.testing.Matrix;
import java.lang.foreign.MemorySegment;
import java.util.List;
import java.util.Set;
import java.util.concurrent.atomic.AtomicBoolean;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.EnumSource;

class BuffersTest {
    /** Pages that no row touches cost nothing. */
    static final EpConfig HUGE = EpConfig.builder(EpMode.LOW_LATENCY)
            .experts(64)
            .topK(2)
            .hidden(4500)
            .maxTokens(4096)
            .build();

    @Test
    @FullMatrixOnly
    void rowsPastTwoGibArriveAndComeBack() {
        Cluster.mapped(2).launch(job -> {
            try (HostLayer layer = new HostLayer(job.world(), HUGE)) {
                Batch batch = Batch.of(HUGE, 1, 3, (token, k) -> 31 + 32 * k - token);
                Reference round = new Reference(HUGE, List.of(batch, batch), Set.of());
                for (int slot = 0; slot < 2; slot++) {
                    long handle = layer.dispatch(batch, false, false);
                    Received received = layer.received(handle);
                    assertThat(received.firstRow(31) * 9000L).isGreaterThan(1L << 31);
                    round.checkReceived(received, job.rank());
                    layer.combine(
                            handle,
                            Layer.Results.COMBINE_BUFFER,
                            results -> round.runExperts(received, job.rank(), results),
                            false);
                    round.checkCombined(layer.output(handle), job.rank());
                }
            }
        });
    }

    @ParameterizedTest
    @CsvSource({
        "THROUGHPUT,false,aa",
        "LOW_LATENCY,false,aa",
        "THROUGHPUT,true,aa",
        "LOW_LATENCY,true,aa",
        "LOW_LATENCY,false,aab"
    })
    void roundsAllocateNothing(EpMode mode, boolean proxy, String hosts) {
        boolean trains = hosts.equals("aab");
        assumeTrue(Matrix.FULL || !trains, "this one is for the full matrix");
        EpConfig config = BadInputTest.small(mode)
                .hidden(512)
                .fp8Dispatch(proxy)
                .packedByExpert(trains)
                .sumWithinHost(trains)
                .expertAlignment(trains ? 4 : 1)
                .build();
        AtomicBoolean proven = new AtomicBoolean();
        Cluster cluster = new Cluster(trains ? "shm,sim-mlx5" : "shm", proxy, hosts);
        Job.launch(
                cluster.ranks(),
                rank -> cluster.settings(rank).toBuilder().check(false).build(),
                job -> {
                    try (ExpertParallel ep = ExpertParallel.open(job.world(), config)) {
                        MemorySegment tokens = Batch.bytes(4096);
                        MemorySegment ids = MemorySegment.ofArray(new long[] {0, 5, 3, 4, 1, -1, 2, 2});
                        MemorySegment weights = Batch.bytes(32);
                        MemorySegment gradients = Batch.bytes(256);
                        Routing routing = ep.newRouting();
                        boolean[] last = {false};
                        Runnable round = () -> {
                            long handle = ep.dispatch(tokens, ids, weights, proven.get() && job.rank() == 0 ? 0 : 4);
                            last[0] = ep.received(handle).counts().rowsFrom(0) == 0;
                            ep.combine(handle, ep.received(handle).combineBuffer(), tokens);
                            if (trains) {
                                ep.keep(handle, routing);
                                handle = ep.replay(routing, tokens);
                                ep.combine(handle, ep.received(handle).rows(), weights, tokens);
                                ep.combineWeightGradients(handle, gradients, weights);
                            }
                        };
                        if (job.rank() == 0) {
                            Allocations.assertNone(() -> {
                                for (int i = 0; i < 50; i++) {
                                    round.run();
                                }
                            });
                            proven.set(true);
                        }
                        while (!last[0]) {
                            round.run();
                        }
                    }
                });
    }

    /** The formula of docs/ep.md. */
    @ParameterizedTest
    @CsvSource({"THROUGHPUT,false", "LOW_LATENCY,false", "THROUGHPUT,true", "LOW_LATENCY,true"})
    void sizeFollowsTheDocumentedFormula(EpMode mode, boolean proxy) {
        long ranks = 2, max = 50, topK = 3, experts = 8, hidden = 1000;
        boolean lowLatency = mode == EpMode.LOW_LATENCY;
        long token = hidden * 2, row = hidden + 4 * 8, buckets = lowLatency ? experts : ranks;
        long rows = buckets * max;
        long slot = rows * (row + token + 8 + 4 * topK + (lowLatency ? 8 : topK * (4 + 4)))
                + max * row
                + ranks * (36 * max * topK + 4 * (experts + ranks))
                + 4 * (max + (ranks + 2) * buckets)
                + (proxy ? max * (2 * 1040 + (lowLatency ? 2 * topK : 1) * token) : 0);
        EpConfig config = EpConfig.builder(mode)
                .experts(8)
                .topK(3)
                .hidden(1000)
                .maxTokens(50)
                .fp8Dispatch(true)
                .build();
        new Cluster("shm", proxy, "aa").launch(job -> {
            try (ExpertParallel ep = ExpertParallel.open(job.world(), config)) {
                assertThat(ep.bufferBytes()).isBetween(2 * slot, 2 * (slot + 256 * (ranks + 18)));
            }
        });
    }

    @ParameterizedTest
    @EnumSource
    void viewsRefuseRowsThatDidNotArrive(EpMode mode) {
        EpConfig config = BadInputTest.small(mode).build();
        Cluster.mapped(1).launch(job -> {
            try (HostLayer layer = new HostLayer(job.world(), config)) {
                Received received = layer.received(layer.dispatch(Batch.of(config, 0, 2, (_, k) -> k), false, false));
                assertThatThrownBy(() -> received.sourceRank(2)).hasMessageContaining("Row 2 was not received");
                assertThatThrownBy(() -> received.lostChoices(2)).isInstanceOf(IndexOutOfBoundsException.class);
                if (mode == EpMode.THROUGHPUT) {
                    assertThat(received.expertIds().asSlice(0, 32).toArray(JAVA_LONG))
                            .containsExactly(0, 1, 0, 1);
                    assertThatThrownBy(() -> received.firstRow(0)).hasMessageContaining("only in LOW_LATENCY");
                    assertThatThrownBy(() -> layer.dispatch(Batch.random(config, 0, 0), false, true))
                            .hasMessageContaining("halves");
                } else {
                    assertThatThrownBy(() -> received.weight(0, 0)).hasMessageContaining("only in THROUGHPUT");
                }
            }
        });
    }
}
