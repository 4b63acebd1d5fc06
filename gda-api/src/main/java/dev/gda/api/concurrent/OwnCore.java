package dev.gda.api.concurrent;

import java.util.concurrent.TimeUnit;
import java.util.concurrent.locks.LockSupport;

/**
 * Says how long to spin where every rank could have a core. Linux may still leave two on one core, and then each spin only
 * delays the other. A yield shows that: the other rank gives the core back after its own spin, where a busy thread keeps
 * it for a time slice. Thread-safe, since a lost update changes only the length of a spin.
 */
final class OwnCore {
    private static final long SPIN_NANOS = TimeUnit.MICROSECONDS.toNanos(50);
    private static final long TIME_SLICE_NANOS = TimeUnit.MICROSECONDS.toNanos(500);
    private static final long SHARED_FOR_NANOS = TimeUnit.MILLISECONDS.toNanos(1);

    private long sharedUntil = Long.MIN_VALUE / 2;
    private boolean shared;

    /** {@code now} and {@code waited} are those of a {@link Waiter}. */
    boolean spins(long now, long waited) {
        shared = now < sharedUntil;
        return waited < SPIN_NANOS && !shared;
    }

    /** Returns whether the core was shared at the last {@link #spins}, so that a short wait need not read the clock. */
    boolean wasShared() {
        return shared;
    }

    /** Takes the times before and after a yield. */
    void yielded(long before, long after) {
        if (after - before > SPIN_NANOS / 2 && after - before < TIME_SLICE_NANOS && after >= sharedUntil) {
            if (after - sharedUntil < SHARED_FOR_NANOS) {
                // Still shared. Linux looks for an idle core when a thread wakes, and not when it yields.
                LockSupport.parkNanos(1);
            }
            sharedUntil = after + SHARED_FOR_NANOS;
        }
    }
}
