package dev.gda.ucx.progress;

import static org.assertj.core.api.Assertions.assertThat;

import dev.gda.api.QueuePairOptions;
import dev.gda.ucx.progress.UcpEndpoint.Session;
import dev.gda.ucx.protocol.AccessControl;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;

class BurstTest {
    private static final long SEND_NANOS = 10_000;

    private final Burst burst = new Burst();
    private final Session session = newSession();
    private long now = 1_000_000;

    @BeforeEach
    void theFirstFewGoAtOnce() {
        for (int i = 0; i < Burst.SENT_AT_ONCE; i++) {
            assertThat(ring(session, 100)).isFalse();
        }
    }

    @Test
    void theRestOfATightLoopIsCollected() {
        for (int i = 0; i < 100; i++) {
            assertThat(ring(session, 100)).isTrue();
        }
    }

    @Test
    void aPauseEndsIt() {
        assertThat(ring(session, Burst.GAP_NANOS)).isFalse();
        assertThat(ring(session, 100)).isFalse();
    }

    @Test
    void anotherSessionEndsIt() {
        assertThat(ring(newSession(), 100)).isFalse();
        assertThat(ring(session, 100)).isFalse();
    }

    private boolean ring(Session rung, long afterNanos) {
        now += afterNanos;
        boolean collected = burst.continuesWith(rung, now);
        now += collected ? 0 : SEND_NANOS;
        burst.returned(now);
        return collected;
    }

    private static Session newSession() {
        return new Session(new AccessControl(), QueuePairOptions.DEFAULT);
    }
}
