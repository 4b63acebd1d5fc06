package dev.gda.ucx.progress;

import static java.util.concurrent.TimeUnit.MICROSECONDS;

import dev.gda.ucx.protocol.QpContext;
import org.jspecify.annotations.Nullable;

/**
 * Recognises a caller that rings one session's doorbell in a tight loop. A packet costs a hundred times what a post
 * does, so such requests are worth collecting; the first few still go at once. Guarded by the engine's lock.
 */
final class Burst {
    static final int SENT_AT_ONCE = 3;
    static final long GAP_NANOS = MICROSECONDS.toNanos(2);

    private @Nullable QpContext session;
    private int rings;
    private long lastReturn;

    /** Notes a ring, and returns whether more are likely to follow at once. */
    boolean continuesWith(QpContext rung, long now) {
        rings = rung.equals(session) && now - lastReturn < GAP_NANOS ? Math.min(rings, SENT_AT_ONCE) + 1 : 1;
        session = rung;
        return rings > SENT_AT_ONCE;
    }

    /** Notes when the caller got control back. */
    void returned(long now) {
        lastReturn = now;
    }
}
