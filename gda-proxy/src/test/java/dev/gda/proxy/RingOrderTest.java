package dev.gda.proxy;

import static org.assertj.core.api.Assertions.assertThat;

import dev.gda.testing.ChildJvm;
import dev.gda.testing.FullMatrixOnly;
import java.util.List;
import java.util.Map;
import java.util.Set;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

/**
 * The ring's memory ordering. An x86 CPU hides a missing fence from any stress test, so the real classes also run under
 * a race detector, which must find nothing in them, and must find each fence that is taken away.
 */
class RingOrderTest {
    @ParameterizedTest
    @CsvSource({"sharedRing, 1", "sharedRing, 4", "ownRings, 1", "ownRings, 4"})
    void everyAccessToASlotIsOrdered(String traffic, int size) throws ReflectiveOperationException {
        assertThat(races(traffic, size, "")).isEmpty();
    }

    @ParameterizedTest
    @CsvSource({
        "sharedRing, RingProducer.publish, a read that may miss a write",
        "sharedRing, RingConsumer.countReady, a read that may miss a write",
        "sharedRing, RingConsumer.post, a write that may overtake a read",
        "sharedRing, RingProducer.claim, a write that may overtake a read",
        "ownRings, ProxyQueuePair.ring, a read that may miss a write",
        "ownRings, CommandTracker.publish, a write that may overtake a read",
        "ownRings, ProxyQueuePair.reap, a write that may overtake a read"
    })
    void theDetectorMissesNoFence(String traffic, String weakened, String race) throws ReflectiveOperationException {
        assertThat(races(traffic, 4, weakened)).contains(race);
    }

    @Test
    @FullMatrixOnly
    void noCommandGoesAstrayWhenTheCompilerShufflesItsCode() {
        List<String> shuffling = List.of(
                "-XX:TieredStopAtLevel=4",
                "-XX:+UnlockDiagnosticVMOptions",
                "-XX:+StressLCM",
                "-XX:+StressGCM",
                "-XX:+StressIGVN");
        String rounds = System.getProperty("gda.stress.rounds", "100000");
        try (ChildJvm child = ChildJvm.start(shuffling, Map.of(), Traffic.class.getName(), rounds)) {
            child.awaitSuccess();
        }
    }

    private static Set<String> races(String traffic, int size, String weakened) throws ReflectiveOperationException {
        RaceDetector.drain();
        new Traced(weakened)
                .loadClass(Traffic.class.getName())
                .getMethod(traffic, int.class, int.class)
                .invoke(null, size, 20);
        return RaceDetector.drain();
    }
}
