package dev.gda.testing;

import java.time.Duration;
import java.util.concurrent.locks.LockSupport;
import java.util.function.BooleanSupplier;

/** Waits in tests, long enough for a loaded or emulated machine. */
public final class Eventually {
    public static final Duration PATIENCE = Duration.ofSeconds(Long.getLong("gda.test.patience", 60));

    private static final int EAGER_TRIES = 200;
    private static final long NAP_NANOS = 100_000;

    private Eventually() {}

    /** Fails the test unless the condition comes true. */
    @SuppressWarnings("ThreadPriorityCheck")
    public static void await(String what, BooleanSupplier condition) {
        long start = System.nanoTime();
        for (long tries = 0; !condition.getAsBoolean(); tries++) {
            if (System.nanoTime() - start > PATIENCE.toNanos()
                    || Thread.currentThread().isInterrupted()) {
                throw new AssertionError("Gave up waiting for " + what);
            }
            if (tries < EAGER_TRIES) {
                Thread.yield();
            } else {
                LockSupport.parkNanos(NAP_NANOS);
            }
        }
    }
}
