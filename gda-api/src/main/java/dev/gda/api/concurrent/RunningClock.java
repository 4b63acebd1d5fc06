package dev.gda.api.concurrent;

import java.util.concurrent.TimeUnit;

/**
 * A clock for limits on a peer's silence, which leaves out the time that this process was stopped. When a whole job is
 * stopped and continued, nobody has then been silent for long.
 *
 * <p>It has no thread. A gap between two readings, by any threads, counts as at most {@link #STEP_NANOS}, so whoever
 * waits by this clock must sleep for no longer than that at a time. Thread-safe, and never allocates.
 */
public final class RunningClock {
    public static final long STEP_NANOS = TimeUnit.MILLISECONDS.toNanos(250);

    /** Readings this close to the last noted one write nothing, so that waiting threads do not contend. */
    private static final long NOTE_EVERY_NANOS = TimeUnit.MILLISECONDS.toNanos(10);

    /** Allows for the age of the last noted reading, and for oversleeping. */
    private static final long LONGEST_GAP_NANOS = STEP_NANOS + 2 * NOTE_EVERY_NANOS;

    private static volatile long noted = System.nanoTime();
    private static volatile long leftOut;

    private RunningClock() {}

    /** As {@link System#nanoTime}: only differences mean anything. */
    public static long nanos() {
        long before = leftOut;
        long now = System.nanoTime();
        // The second look at leftOut catches a stop in the middle of this method.
        return now - noted <= NOTE_EVERY_NANOS && before == leftOut ? now - before : note();
    }

    private static synchronized long note() {
        long now = System.nanoTime();
        leftOut += Math.max(0, now - noted - LONGEST_GAP_NANOS);
        noted = now;
        return now - leftOut;
    }
}
