package dev.gda.api.concurrent;

import java.time.Duration;

/** The end of a wait's time. */
public final class Deadline {
    private final long start = System.nanoTime();
    private final long limitNanos;

    /** A zero limit never passes. */
    public Deadline(Duration limit) {
        limitNanos = limit.isZero() ? Long.MAX_VALUE : Waiter.nanos(limit);
    }

    public long elapsedNanos() {
        return System.nanoTime() - start;
    }

    public long remainingNanos() {
        return limitNanos - elapsedNanos();
    }

    public boolean hasPassed() {
        return remainingNanos() <= 0;
    }

    @Override
    public String toString() {
        return elapsedNanos() / 1_000_000 + " ms";
    }
}
