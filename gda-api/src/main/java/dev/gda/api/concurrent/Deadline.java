package dev.gda.api.concurrent;

import java.time.Duration;
import java.util.concurrent.BlockingQueue;
import java.util.concurrent.TimeUnit;
import org.jspecify.annotations.Nullable;

/**
 * The end of a wait's time, by the {@link RunningClock}: sleep in steps of {@link #nextSleepNanos}, or use {@link #poll}.
 * Thread-safe.
 */
public final class Deadline {
    private final long start = RunningClock.nanos();
    private final long limitNanos;

    /** A zero limit never passes. */
    public Deadline(Duration limit) {
        limitNanos = limit.isZero() ? Long.MAX_VALUE : Waiter.nanos(limit);
    }

    /** Returns the time since this was made. */
    public long elapsedNanos() {
        return RunningClock.nanos() - start;
    }

    /** Returns the time left, which is negative once it has passed. */
    public long remainingNanos() {
        return limitNanos - elapsedNanos();
    }

    /** Returns for how long to sleep before the next look at {@link #hasPassed}. */
    public long nextSleepNanos() {
        return Math.min(remainingNanos(), RunningClock.STEP_NANOS);
    }

    /** Takes the next element, or returns null once the time is up. */
    public <T> @Nullable T poll(BlockingQueue<T> queue) throws InterruptedException {
        T next;
        do {
            next = queue.poll(nextSleepNanos(), TimeUnit.NANOSECONDS);
        } while (next == null && !hasPassed());
        return next;
    }

    /** Tells whether the time is up. */
    public boolean hasPassed() {
        return remainingNanos() <= 0;
    }

    @Override
    public String toString() {
        return elapsedNanos() / 1_000_000 + " ms";
    }
}
