package dev.gda.proxy.consumer;

import static org.assertj.core.api.Assertions.assertThat;

import dev.gda.proxy.layout.RingLayout;
import dev.gda.proxy.ring.RingBuffer;
import java.lang.foreign.Arena;
import org.junit.jupiter.api.Test;

class StreamPacerTest {
    private final RingBuffer ring =
            new RingBuffer(Arena.ofAuto().allocate(RingBuffer.bytes(256, 1, 0), RingLayout.COMMAND_BYTES), 256, 1, 0);
    private final StreamPacer pacer = new StreamPacer(ring);

    @Test
    void singleCommandsAreNoStream() {
        for (int i = 0; i < 2 * StreamPacer.STREAM; i++) {
            pacer.took(StreamPacer.SMALLEST_BURST - 1);
        }
        assertThat(pacer.followsStream()).isFalse();
    }

    @Test
    void aStreamIsTakenInStridesAndItsRestIsLetGo() {
        pacer.took(StreamPacer.STREAM);
        for (long sequence = 1; sequence < 2 * StreamPacer.STRIDE; sequence++) {
            ring.set(ring.slot(sequence) + RingLayout.SEQUENCE, sequence);
        }
        assertThat(pacer.countReady(0)).isEqualTo(StreamPacer.STRIDE);
        assertThat(pacer.followsStream()).isTrue();
        while (pacer.followsStream()) {
            assertThat(pacer.countReady(StreamPacer.STRIDE)).isZero();
        }
    }
}
