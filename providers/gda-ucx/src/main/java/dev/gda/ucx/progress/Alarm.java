package dev.gda.ucx.progress;

import static java.lang.foreign.ValueLayout.JAVA_LONG;
import static java.util.concurrent.TimeUnit.MILLISECONDS;

import dev.gda.api.GdaException;
import dev.gda.api.os.Libc;
import dev.gda.ucx.ucp.Ucp;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;

/**
 * A timer that one thread sleeps on, and that others can put off without waking it. Setting it forgets that it has rung.
 * Thread-safe until it is closed.
 */
final class Alarm {
    private static final int CLOCK_MONOTONIC = 1;

    /** The words of a {@code struct itimerspec}, of which the last is the delay's nanoseconds. */
    private static final int WORDS = 4;

    private final MemorySegment setTime = Libc.function("timerfd_settime");
    private final MemorySegment delays;
    private final int descriptor;
    private boolean closed;

    Alarm(int mostMillis) {
        delays = Arena.ofAuto().allocate(JAVA_LONG, (mostMillis + 1L) * WORDS);
        for (long millis = 0; millis <= mostMillis; millis++) {
            // No delay at all would switch the timer off.
            delays.setAtIndex(JAVA_LONG, millis * WORDS + WORDS - 1, Math.max(1, MILLISECONDS.toNanos(millis)));
        }
        descriptor = Libc.call("timerfd_create", CLOCK_MONOTONIC, Libc.NONBLOCK_AND_CLOEXEC);
        if (descriptor < 0) {
            throw new GdaException("Cannot make a timer for UCX's progress thread: " + Libc.describe(descriptor)
                    + ". If descriptors have run out, raise 'ulimit -n'.");
        }
    }

    /** Returns the descriptor that is readable once this has rung. */
    int descriptor() {
        return descriptor;
    }

    /** Has it ring after so long, and not before. */
    void set(int millis) {
        Ucp.call(setTime, descriptor, 0, delays.address() + (long) millis * WORDS * Long.BYTES, 0, 0, 0, 0);
    }

    /** Has it ring now. This alone may race with {@link #close}, or follow it. */
    synchronized void ring() {
        if (!closed) {
            set(0);
        }
    }

    synchronized void close() {
        closed = true;
        Libc.call("close", descriptor);
    }
}
