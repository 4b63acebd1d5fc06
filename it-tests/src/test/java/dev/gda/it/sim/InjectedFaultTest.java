package dev.gda.it.sim;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.gda.api.Capabilities;
import dev.gda.api.Device;
import dev.gda.api.GdaException;
import dev.gda.api.Operation;
import dev.gda.api.Post;
import dev.gda.api.PostFailedException;
import dev.gda.api.QueuePair;
import dev.gda.api.QueuePairOptions;
import dev.gda.api.Status;
import dev.gda.api.spi.ProviderUnavailableException;
import dev.gda.sim.Simulation;
import dev.gda.sim.Simulation.Atomics;
import dev.gda.sim.Simulation.Family;
import dev.gda.testing.Eventually;
import java.time.Duration;
import java.util.List;
import java.util.Set;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.EnumSource;
import org.junit.jupiter.params.provider.MethodSource;

class InjectedFaultTest {
    @ParameterizedTest
    @EnumSource
    void everyErrorOfAFamilyIsDecodedIntoWordsAndBlamesItsRequest(Family family) {
        Set<Status> withoutACode = switch (family) {
            case MLX5 -> Set.of();
            case BNXT -> Set.of(Status.LOCAL_ACCESS, Status.REMOTE_ABORT);
            case IONIC -> Set.of(Status.REMOTE_ABORT);
        };
        for (Status injected : Status.values()) {
            Status expected = withoutACode.contains(injected) ? Status.GENERAL : injected;
            try (Pair pair = new Pair(Simulation.of(family).failAfter(2, injected))) {
                // Ionic's flush entry names no request, so it must be the oldest to be blamed.
                int last = injected == Status.FLUSHED ? Post.COMPLETION : 0;
                pair.putLong(0, 1, Post.DEFER_DOORBELL);
                pair.putLong(8, 2, Post.DEFER_DOORBELL | last);
                pair.get(0, 0, 8, Post.DEFER_DOORBELL);
                PostFailedException failure = pair.failureOf(() -> pair.putLong(16, 3, Post.DEFAULT));

                assertThat(failure.status()).isEqualTo(expected);
                assertThat(failure.operation()).isEqualTo(Operation.GET);
                assertThat(failure).hasMessageContainingAll("the target", expected.explanation(), "injected after 2");
                assertThat(List.of(pair.landed(0), pair.landed(8), pair.landed(16)))
                        .containsExactly(1L, 2L, 0L);
            }
        }
    }

    @ParameterizedTest
    @MethodSource("dev.gda.it.sim.Pair#everyKindOfRing")
    void anErrorSaysWhatWasWrongAndFailsTheTargetsQueuePairToo(Simulation simulation) {
        try (Pair pair = new Pair(simulation)) {
            assertThat(pair.failureOf(() -> pair.putLong(Pair.SIZE - 4, 1, Post.DEFAULT)))
                    .hasMessageContaining("outside the region of 65536 bytes");
            assertThatThrownBy(() ->
                            Eventually.await("an error", () -> pair.targetQueue.receive(1, (_, _, _, _) -> {}) > 0))
                    .isInstanceOf(GdaException.class)
                    .hasMessageContaining("refused a request of the peer");

            pair.connect(QueuePairOptions.DEFAULT);
            assertThat(pair.failureOf(() -> pair.queue.putLong(1, pair.remote.address(), pair.exposed.key(), 0)))
                    .hasMessageContaining("no region has the remote key 0x" + Integer.toHexString(pair.exposed.key()));
        }
    }

    @Test
    void aSeedRepeatsItsFaults() {
        Simulation faulty = Simulation.of(Family.MLX5).failOneIn(50, Status.REMOTE_OPERATION);
        assertThat(putsBeforeTheFault(faulty.seed(1)))
                .isEqualTo(putsBeforeTheFault(faulty.seed(1)))
                .isNotEqualTo(putsBeforeTheFault(faulty.seed(2)));
    }

    @ParameterizedTest
    @EnumSource
    void atomicsThatDoNotWorkAreTurnedOffAndTheRestGoesOn(Family family) {
        for (Atomics atomics : Atomics.values()) {
            try (Pair pair = new Pair(Simulation.of(family).atomics(atomics))) {
                assertThat(pair.origin.capabilities().atomics())
                        .isEqualTo(
                                List.of(Atomics.ABSENT, Atomics.FAILING, Atomics.IGNORED)
                                                .contains(atomics)
                                        ? Capabilities.Atomics.NONE
                                        : Capabilities.Atomics.DEVICE);
                pair.putLong(0, 5, Post.DEFAULT);
                pair.queue.quiet();
                assertThat(pair.landed(0)).isEqualTo(5);
            }
        }
    }

    @ParameterizedTest
    @EnumSource
    void aNicThatLosesDataFailsItsSelfTest(Family family) {
        assertThatThrownBy(() -> Pair.open(Simulation.of(family).broken(), "sim0"))
                .isInstanceOf(ProviderUnavailableException.class)
                .hasMessageContaining("self-test");
    }

    @Test
    void isolatedRailsReachOnlyTheirOwnNumber() {
        Simulation joined = Simulation.of(Family.IONIC).nics(2);
        assertThat(failureBetween(joined, "sim0", "sim1")).isNull();
        assertThat(failureBetween(joined.isolatedRails(), "sim1", "sim1")).isNull();
        assertThat(failureBetween(joined.isolatedRails(), "sim0", "sim1"))
                .hasMessageContainingAll("RETRIES_EXCEEDED", "NIC 0 does not reach NIC 1");
    }

    @Test
    void aRequestWaitsForThePeerToConnectButNotForEver() {
        Simulation patient = Simulation.of(Family.BNXT).patience(Duration.ZERO);
        try (Pair pair = new Pair(patient)) {
            QueuePair late = halfConnect(pair);
            pair.putLong(0, 1, Post.DEFAULT);
            late.connect(pair.queue.endpoint());
            pair.queue.quiet();
            assertThat(pair.landed(0)).isEqualTo(1);
        }
        try (Pair pair = new Pair(patient.patience(Duration.ofMillis(20)))) {
            halfConnect(pair);
            assertThat(pair.failureOf(() -> pair.putLong(0, 1, Post.DEFAULT)).status())
                    .isEqualTo(Status.RETRIES_EXCEEDED);
            assertThat(pair.landed(0)).isZero();
        }
    }

    @Test
    void aQueuePairThatIsConnectedToAnotherTakesNothing() {
        try (Pair pair = new Pair(Simulation.of(Family.MLX5))) {
            pair.queue = pair.origin.createQueuePair();
            pair.queue.connect(pair.targetQueue.endpoint());
            assertThat(pair.failureOf(() -> pair.putLong(0, 1, Post.DEFAULT)).status())
                    .isEqualTo(Status.RETRIES_EXCEEDED);
            assertThat(pair.landed(0)).isZero();
        }
    }

    private static QueuePair halfConnect(Pair pair) {
        QueuePair unconnected = pair.target.createQueuePair();
        pair.queue = pair.origin.createQueuePair();
        pair.queue.connect(unconnected.endpoint());
        return unconnected;
    }

    private static PostFailedException failureBetween(Simulation simulation, String from, String to) {
        Device origin = Pair.open(simulation, from);
        try (Pair pair = new Pair(origin, Pair.open(simulation, to), QueuePairOptions.DEFAULT)) {
            return pair.failureOf(() -> pair.putLong(0, 1, Post.DEFAULT));
        }
    }

    private static long putsBeforeTheFault(Simulation simulation) {
        try (Pair pair = new Pair(simulation)) {
            PostFailedException failure = pair.failureOf(() -> {
                for (int i = 1; i < 10_000; i++) {
                    pair.putLong(0, i, Post.COMPLETION);
                }
            });
            assertThat(failure.status()).isEqualTo(Status.REMOTE_OPERATION);
            return pair.landed(0);
        }
    }
}
