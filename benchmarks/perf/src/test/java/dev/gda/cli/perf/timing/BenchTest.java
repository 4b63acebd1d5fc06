package dev.gda.cli.perf.timing;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import java.util.ArrayList;
import java.util.BitSet;
import java.util.List;
import org.junit.jupiter.api.Test;

class BenchTest {
    private final Bench bench = new Bench(Participants.ALONE, List.of("test"));

    @Test
    void workThatTakesNoTimeIsNotReported() {
        Workload nothing = new Workload("test", () -> {}, _ -> {}, _ -> {});
        Bench frozen = new Bench(new Participants(0, 1, () -> {}, _ -> 0), List.of("test"));
        assertThatThrownBy(() -> frozen.measure(nothing, 8, 1, Unit.NS)).hasMessageContaining("JIT has removed them");
    }

    @Test
    void dataFromAnEarlierRepeatFailsTheCheck() {
        long[] word = new long[1];
        Workload stale = new Workload(
                "test",
                () -> {},
                _ -> word[0] = word[0] == 0 ? bench.word(0, 0) : word[0],
                _ -> Bench.verify(word[0], bench.word(0, 0)));
        assertThatThrownBy(() -> bench.measure(stale, 8, 1, Unit.NS)).hasMessageStartingWith("Wrong data");
    }

    @Test
    void aRankIsBoundToOneCoreWhileItMeasuresUnlessThereAreTooFew() {
        BitSet all = CoreBinding.allowed();
        BitSet used = new BitSet();
        for (int rank = 0; rank < all.cardinality(); rank++) {
            try (var _ = CoreBinding.bind(rank, all.cardinality())) {
                assertThat(CoreBinding.allowed().cardinality()).isOne();
                used.or(CoreBinding.allowed());
            }
        }
        assertThat(used).isEqualTo(all);
        try (var _ = CoreBinding.bind(0, all.cardinality() + 1)) {
            assertThat(CoreBinding.allowed()).isEqualTo(all);
        }
    }

    @Test
    void theWarmUpIsUnboundAndLastsUntilEveryRankHasSettled() {
        // This rank's answers are ignored. The other is cold for three rounds, and has its turn in every second
        // exchange.
        int[] exchanges = {0};
        Participants ranks = new Participants(0, 1, () -> {}, _ -> switch (++exchanges[0]) {
            case 2, 4, 6 -> 1;
            case 8 -> 0;
            default -> 1_000_000_000;
        });
        List<Integer> cores = new ArrayList<>();
        Workload test = new Workload(
                "test", () -> {}, _ -> cores.add(CoreBinding.allowed().cardinality()), _ -> {});
        new Bench(ranks, List.of("test")).measure(test, 8, 1, Unit.NS);
        int all = CoreBinding.allowed().cardinality();
        assertThat(cores).startsWith(all, all, all, all, 1);
    }

    @Test
    void unitsFollowThePeers() {
        assertThat(Unit.NS.value(2, 100)).isEqualTo(50);
        assertThat(Unit.MOPS.value(64, 128)).isEqualTo(500);
        assertThat(Unit.GBS.value(4096, 128)).isEqualTo(32);
    }
}
