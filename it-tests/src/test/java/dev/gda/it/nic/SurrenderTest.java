package dev.gda.it.nic;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatIllegalStateException;

import dev.gda.api.Post;
import dev.gda.mux.Providers;
import dev.gda.ring.RingProvider;
import dev.gda.ring.RingQueuePair;
import dev.gda.testing.ring.PlainNic;
import dev.gda.testing.ring.PlainRings;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** Once a GPU has the send side, its completions are the GPU's to read. */
class SurrenderTest {
    @ParameterizedTest
    @ValueSource(strings = {"mlx5", "bnxt", "ionic"})
    void noCallPostsOrTakesACompletion(String family) {
        RingProvider provider = (RingProvider) Providers.load().all().stream()
                .filter(candidate -> candidate.name().equals(family))
                .findFirst()
                .orElseThrow();
        PlainRings rings = PlainRings.of(family, 0x010101);
        try (RingQueuePair queuePair = (RingQueuePair) PlainNic.connected(provider.format(), rings, 256)) {
            queuePair.detachSendSide();
            // On the first lap, mlx5 takes an even owner byte for a new entry, and the others an odd one.
            rings.sendCompletions.entries().fill((byte) (family.equals("mlx5") ? 0 : 1));

            assertThatIllegalStateException()
                    .isThrownBy(() -> queuePair.putLong(1, 8, 1, Post.DEFAULT))
                    .withMessageContaining("belongs to a GPU");
            assertThat(queuePair.freeSlots(Post.DEFAULT)).isZero();
            assertThat(queuePair.poll(1, (_, _) -> {})).isZero();
            queuePair.quiet();
            assertThat(rings.halted).isFalse();
            assertThatIllegalStateException().isThrownBy(queuePair::detachSendSide);
        }
    }
}
