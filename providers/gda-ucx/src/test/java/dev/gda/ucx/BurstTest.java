package dev.gda.ucx;

import static org.assertj.core.api.Assertions.assertThat;

import dev.gda.api.QueuePairOptions;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;

class BurstTest {
    private static final long SEND_NANOS = 10_000;

    private final Burst burst = new Burst();
    private final Channel channel = newChannel();
    private long now = 1_000_000;

    @BeforeEach
    void theFirstFewGoAtOnce() {
        for (int i = 0; i < Burst.SENT_AT_ONCE; i++) {
            assertThat(ring(channel, 100)).isFalse();
        }
    }

    @Test
    void theRestOfATightLoopIsCollected() {
        for (int i = 0; i < 100; i++) {
            assertThat(ring(channel, 100)).isTrue();
        }
    }

    @Test
    void aPauseEndsIt() {
        assertThat(ring(channel, Burst.GAP_NANOS)).isFalse();
        assertThat(ring(channel, 100)).isFalse();
    }

    @Test
    void anotherChannelEndsIt() {
        assertThat(ring(newChannel(), 100)).isFalse();
        assertThat(ring(channel, 100)).isFalse();
    }

    private boolean ring(Channel rung, long afterNanos) {
        now += afterNanos;
        boolean collected = burst.continuesWith(rung, now);
        now += collected ? 0 : SEND_NANOS;
        burst.returned(now);
        return collected;
    }

    private static Channel newChannel() {
        return new Channel(new Regions(), QueuePairOptions.DEFAULT);
    }
}
