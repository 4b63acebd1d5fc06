package dev.gda.proxy;

import static org.assertj.core.api.Assertions.assertThat;

import dev.gda.proxy.layout.RingLayout;
import java.lang.foreign.Arena;
import org.junit.jupiter.api.Test;

class PaceTest {
    private final Ring ring =
            new Ring(Arena.ofAuto().allocate(Ring.bytes(256, 1, 0), RingLayout.COMMAND_BYTES), 256, 1, 0);
    private final Pace pace = new Pace(ring);

    @Test
    void singleCommandsAreNoStream() {
        for (int i = 0; i < 2 * Pace.STREAM; i++) {
            pace.took(Pace.SMALLEST_BURST - 1);
        }
        assertThat(pace.followsStream()).isFalse();
    }

    @Test
    void aStreamIsTakenInStridesAndItsRestIsLetGo() {
        pace.took(Pace.STREAM);
        for (long sequence = 1; sequence < 2 * Pace.STRIDE; sequence++) {
            ring.set(ring.slot(sequence) + RingLayout.SEQUENCE, sequence);
        }
        assertThat(pace.countReady(0)).isEqualTo(Pace.STRIDE);
        assertThat(pace.followsStream()).isTrue();
        while (pace.followsStream()) {
            assertThat(pace.countReady(Pace.STRIDE)).isZero();
        }
    }
}
