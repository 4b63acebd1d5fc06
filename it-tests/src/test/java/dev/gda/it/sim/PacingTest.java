package dev.gda.it.sim;

import static org.assertj.core.api.Assertions.assertThat;

import dev.gda.api.Device;
import dev.gda.api.Post;
import dev.gda.api.QueuePairOptions;
import dev.gda.api.Status;
import dev.gda.mux.Providers;
import dev.gda.sim.Simulation;
import dev.gda.sim.Simulation.Family;
import dev.gda.sim.Traffic;
import dev.gda.testing.Eventually;
import java.time.Duration;
import java.util.List;
import java.util.concurrent.locks.LockSupport;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;

/** Only lower bounds on time, which no busy machine can break. */
class PacingTest {
    private static final Simulation NICS = Simulation.of(Family.MLX5).nics(2);
    private static final int REQUESTS = 64;

    /** Of that many requests at 1 Gb/s. */
    private static final long WIRE_NANOS = (long) REQUESTS * Pair.SIZE * Byte.SIZE;

    /** NICs of one number share a thread, and the others talk over a socket. */
    @ParameterizedTest
    @CsvSource({"sim0, true", "sim0, false", "sim1, true", "sim1, false"})
    void bytesComeNoFasterThanTheRate(String targetNic, boolean puts) {
        try (Pair pair = pair(NICS.rate(1), "a", "b", targetNic)) {
            (puts ? pair.local : pair.exposed).segment().fill((byte) 7);
            long start = System.nanoTime();
            stream(pair, puts);
            pair.queue.quiet();
            assertThat(System.nanoTime() - start).isGreaterThanOrEqualTo(WIRE_NANOS);
            assertThat(pair.exposed.segment().mismatch(pair.local.segment())).isEqualTo(-1);
        }
    }

    @ParameterizedTest
    @CsvSource({"a, c", "c, b"})
    void theRanksOfAHostShareItsCableEachWay(String from, String to) {
        try (Pair first = pair(NICS.rate(1), "a", "b", "sim0");
                Pair second = pair(NICS.rate(1), from, to, "sim0")) {
            long start = System.nanoTime();
            stream(first, true);
            stream(second, true);
            first.queue.quiet();
            second.queue.quiet();
            assertThat(System.nanoTime() - start).isGreaterThanOrEqualTo(2 * WIRE_NANOS);
        }
    }

    @ParameterizedTest
    @ValueSource(strings = {"sim0", "sim1"})
    void aPutLandsAfterOneLatencyAndCompletesAfterTwo(String targetNic) {
        Duration latency = Duration.ofMillis(4);
        try (Pair pair = pair(NICS.latency(latency), "a", "b", targetNic)) {
            long start = System.nanoTime();
            pair.putLong(0, 5, Post.COMPLETION);
            while (pair.landed(0) != 5 && System.nanoTime() - start < Eventually.PATIENCE.toNanos()) {
                Thread.onSpinWait();
            }
            assertThat(System.nanoTime() - start).isGreaterThanOrEqualTo(latency.toNanos());
            pair.queue.quiet();
            assertThat(System.nanoTime() - start).isGreaterThanOrEqualTo(2 * latency.toNanos());
            assertThat(pair.landed(0)).isEqualTo(5);
        }
    }

    /** Other queue pairs keep the NIC's thread in one pass for a long time, in the midst of which the put comes. */
    @Test
    void aBusyNicDoesNotDateAPutBack() {
        Duration latency = Duration.ofMillis(4);
        try (Pair busy = pair(NICS.latency(Duration.ofNanos(1)), "c", "d", "sim0");
                Pair pair = pair(NICS.latency(latency), "a", "b", "sim0")) {
            for (int put = 1; put <= 40; put++) {
                pair.queue.quiet();
                stream(busy, true);
                LockSupport.parkNanos(put * 10_000L);
                long start = System.nanoTime();
                pair.putLong(0, put, Post.COMPLETION);
                while (pair.landed(0) != put && System.nanoTime() - start < Eventually.PATIENCE.toNanos()) {
                    Thread.onSpinWait();
                }
                assertThat(System.nanoTime() - start).isGreaterThanOrEqualTo(latency.toNanos());
                assertThat(pair.landed(0)).isEqualTo(put);
                busy.queue.quiet();
            }
        }
    }

    @Test
    void aPutThatHasLandedSucceedsThoughTheTargetClosesAtOnce() {
        try (Pair pair = pair(NICS.latency(Duration.ofMillis(4)), "a", "b", "sim0")) {
            pair.putLong(0, 5, Post.COMPLETION);
            while (pair.landed(0) != 5) {
                Thread.onSpinWait();
            }
            pair.targetQueue.close();
            assertThat(pair.failureOf(() -> {})).isNull();
        }
    }

    @Test
    void trafficIsCountedForEachRankAndPath() {
        try (Pair pair = pair(NICS.label("counted"), "a", "b", "sim1")) {
            pair.putLong(0, 1, Post.DEFAULT);
            pair.get(0, 0, 1000, Post.COMPLETION);
            pair.queue.quiet();
            List<Traffic> between = Simulation.traffic().stream()
                    .filter(path ->
                            path.label().equals("counted") && !path.host().equals(path.peerHost()))
                    .toList();
            assertThat(between).containsExactly(new Traffic("counted", "a", 0, "b", 1, 2, 1008));
        }
    }

    @Test
    void localAtomicsFailOnlyBetweenHosts() {
        Simulation nics = NICS.atomics(Simulation.Atomics.LOCAL);
        try (Pair within = pair(nics, "a", "a", "sim0");
                Pair between = pair(nics, "a", "b", "sim0")) {
            assertThat(within.failureOf(() -> add(within))).isNull();
            assertThat(within.landed(0)).isEqualTo(3);
            assertThat(between.failureOf(() -> add(between)).status()).isEqualTo(Status.REMOTE_INVALID_REQUEST);
            assertThat(between.landed(0)).isZero();
        }
    }

    private static void add(Pair pair) {
        pair.queue.atomicAdd(pair.remote.address(), pair.remote.key(), 3, Post.DEFAULT);
    }

    private static void stream(Pair pair, boolean puts) {
        for (int request = 0; request < REQUESTS; request++) {
            if (puts) {
                pair.queue.put(
                        pair.local.address(), pair.local.key(), pair.remote.address(), pair.remote.key(), Pair.SIZE, 0);
            } else {
                pair.get(0, 0, Pair.SIZE, Post.DEFAULT);
            }
        }
    }

    private static Pair pair(Simulation nics, String host, String targetHost, String targetNic) {
        return new Pair(open(nics, host, "sim0"), open(nics, targetHost, targetNic), QueuePairOptions.DEFAULT);
    }

    private static Device open(Simulation nics, String host, String nic) {
        return Providers.load()
                .open(nics.settings().toBuilder()
                        .timeout(Eventually.PATIENCE)
                        .set("host", host)
                        .set("devices", nic)
                        .build());
    }
}
