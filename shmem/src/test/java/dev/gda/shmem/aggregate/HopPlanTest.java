package dev.gda.shmem.aggregate;

import static org.assertj.core.api.Assertions.assertThat;

import java.util.Arrays;
import java.util.List;
import java.util.SplittableRandom;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

class HopPlanTest {
    @ParameterizedTest
    @CsvSource({"1, 1", "5, 1", "7, 2", "30, 9", "60, 20", "200, 35", "250, 70"})
    void everyItemReachesItsOwnerByLaterAndLaterHopsAndCrossesOnce(int pes, int hosts) {
        int[] hostOf = new SplittableRandom(pes).ints(pes, 0, hosts).toArray();
        List<HopPlan> plans = IntStream.range(0, pes)
                .mapToObj(me -> new HopPlan(pes, me, pe -> hostOf[pe]))
                .toList();
        for (int from = 0; from < pes; from++) {
            for (int to = 0; to < pes; to++) {
                int crossings = 0;
                int at = from;
                for (int lastHop = -1; at != to || lastHop < 0; ) {
                    int hop = plans.get(at).hopTo[to];
                    int link = plans.get(at).linkTo[to];
                    HopPlan.Hop here = plans.get(at).hops.get(hop);
                    int next = here.peers()[link];
                    HopPlan.Hop there = plans.get(next).hops.get(hop);
                    int back = here.placesAtPeers()[link];
                    if (hop <= lastHop
                            || there.peers()[back] != at
                            || there.placesAtPeers()[back] != link
                            || link >= there.widest()) {
                        throw new AssertionError("From " + from + " to " + to + ", at " + at);
                    }
                    crossings += hostOf[at] == hostOf[next] ? 0 : 1;
                    lastHop = hop;
                    at = next;
                }
                assertThat(crossings).isEqualTo(hostOf[from] == hostOf[to] ? 0 : 1);
            }
        }
    }

    @Test
    void inTheLargestJobAPeHasSixteenNetworkLinks() {
        HopPlan plan = new HopPlan(65_536, 40_000, pe -> pe / 64);
        assertThat(plan.hops).map(HopPlan.Hop::widest).containsExactly(64, 16, 64);
        assertThat(Arrays.stream(plan.hops.get(1).peers()).filter(pe -> pe != HopPlan.NOBODY))
                .hasSize(16);
        assertThat(Conveyor.bytes(plan, false)).isLessThan(13 << 20);
    }
}
