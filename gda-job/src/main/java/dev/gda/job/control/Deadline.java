package dev.gda.job.control;

import dev.gda.api.base.Waiter;
import java.time.Duration;

/** The end of a wait's time. */
final class Deadline {
    private final long start = System.nanoTime();
    private final long limitNanos;

    /** A zero limit never passes. */
    Deadline(Duration limit) {
        limitNanos = limit.isZero() ? Long.MAX_VALUE : Waiter.nanos(limit);
    }

    long elapsedNanos() {
        return System.nanoTime() - start;
    }

    long remainingNanos() {
        return limitNanos - elapsedNanos();
    }

    boolean hasPassed() {
        return remainingNanos() <= 0;
    }

    @Override
    public String toString() {
        return elapsedNanos() / 1_000_000 + " ms";
    }
}
