package dev.gda.api.concurrent;

import java.time.Duration;
import java.util.concurrent.BlockingQueue;
import java.util.concurrent.TimeUnit;
import org.jspecify.annotations.Nullable;

/** The end of a wait's time. Thread-safe. */
public final class Deadline {
    private final long start = System.nanoTime();
    private final long limitNanos;

    /** A zero limit never passes. */
    public Deadline(Duration limit) {
        limitNanos = limit.isZero() ? Long.MAX_VALUE : Waiter.nanos(limit);
    }

    /** Returns the time since this was made. */
    public long elapsedNanos() {
        return System.nanoTime() - start;
    }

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
