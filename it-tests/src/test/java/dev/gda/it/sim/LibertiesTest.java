package dev.gda.it.sim;

import static java.lang.foreign.ValueLayout.JAVA_LONG;
import static org.assertj.core.api.Assertions.assertThat;

import dev.gda.api.Post;
import dev.gda.api.QueuePair;
import dev.gda.api.QueuePairOptions;
import dev.gda.sim.Simulation;
import dev.gda.sim.Simulation.Family;
import java.lang.management.ManagementFactory;
import java.time.Duration;
import java.util.List;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.EnumSource;

/** The NICs really do take the liberties that they are asked to, so a program that passes on them has met those. */
class LibertiesTest {
    private static final int ROUNDS = 60;

    @ParameterizedTest
    @EnumSource
    void aPutOvertakesAGetAndAnAtomicUnlessItIsFenced(Family family) {
        try (Pair pair = new Pair(Simulation.of(family).reorder())) {
            assertThat(overtaken(pair, false, Post.DEFAULT)).isPositive();
            assertThat(overtaken(pair, true, Post.DEFAULT)).isPositive();
            assertThat(overtaken(pair, false, Post.FENCE)).isZero();
            assertThat(overtaken(pair, true, Post.FENCE)).isZero();
        }
    }

    @Test
    void nothingOvertakesUnlessAskedFor() {
        try (Pair pair = new Pair(Simulation.of(Family.MLX5))) {
            assertThat(overtaken(pair, false, Post.DEFAULT)).isZero();
            assertThat(overtaken(pair, true, Post.DEFAULT)).isZero();
        }
    }

    @Test
    void queuePairsOvertakeEachOther() {
        try (Pair pair = new Pair(Simulation.of(Family.MLX5).reorder())) {
            QueuePair first = pair.queue;
            pair.connect(QueuePairOptions.DEFAULT);
            int overtaken = 0;
            for (int round = 0; round < ROUNDS; round++) {
                first.putLong(1, pair.remote.address(), pair.remote.key(), Post.COMPLETION);
                pair.putLong(0, 2, Post.COMPLETION);
                first.quiet();
                pair.queue.quiet();
                overtaken += pair.landed(0) == 1 ? 1 : 0;
            }
            assertThat(overtaken).isBetween(1, ROUNDS - 1);
        }
    }

    @Test
    void aDelayedRequestTakesAtLeastHalfOfTheDelay() {
        try (Pair pair = new Pair(Simulation.of(Family.BNXT).delay(Duration.ofMillis(40)))) {
            long start = System.nanoTime();
            pair.putLong(0, 1, Post.COMPLETION);
            pair.queue.quiet();
            assertThat(Duration.ofNanos(System.nanoTime() - start)).isGreaterThanOrEqualTo(Duration.ofMillis(20));
        }
    }

    /** This counts the NIC's own processor time, which a busy machine does not add to. */
    @Test
    void idleAndStalledNicsSleep() throws InterruptedException {
        try (Pair pair = new Pair(Simulation.of(Family.IONIC))) {
            for (int i = 0; i < 20; i++) {
                pair.connect(QueuePairOptions.DEFAULT.withReceiveDepth(1));
                pair.queue.send(0, Post.DEFAULT);
                pair.queue.quiet();
            }
            pair.queue.send(1, Post.DEFAULT);
            List<Thread> nics = Thread.getAllStackTraces().keySet().stream()
                    .filter(thread -> thread.getName().startsWith("gda-sim-ionic"))
                    .toList();
            Thread.sleep(250);
            List<Long> before = nics.stream().map(LibertiesTest::cpuNanos).toList();
            long start = System.nanoTime();
            Thread.sleep(750);

            assertThat(nics).hasSize(2);
            for (int i = 0; i < nics.size(); i++) {
                assertThat(cpuNanos(nics.get(i)) - before.get(i)).isLessThan((System.nanoTime() - start) / 50);
            }
        }
    }

    /** Counts how often a fetch saw the value of the put behind it. */
    private static int overtaken(Pair pair, boolean atomic, int options) {
        pair.putLong(0, 0, Post.DEFAULT);
        int count = 0;
        for (long value = 1; value <= ROUNDS; value++) {
            if (atomic) {
                assertThat(pair.queue.tryAtomicFetchAdd(
                                pair.local.address(),
                                pair.local.key(),
                                pair.remote.address(),
                                pair.remote.key(),
                                0,
                                Post.DEFER_DOORBELL,
                                0))
                        .isTrue();
            } else {
                pair.get(0, 0, 8, Post.DEFER_DOORBELL);
            }
            pair.putLong(0, value, options | Post.COMPLETION);
            pair.queue.quiet();
            count += pair.local.segment().get(JAVA_LONG, 0) == value ? 1 : 0;
        }
        return count;
    }

    private static long cpuNanos(Thread thread) {
        return ManagementFactory.getThreadMXBean().getThreadCpuTime(thread.threadId());
    }
}
