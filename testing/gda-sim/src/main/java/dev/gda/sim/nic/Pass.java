package dev.gda.sim.nic;

/** One round of the engine over its queue pairs: the time, and what decides how long it then sleeps. */
final class Pass {
    private static final long SHORTEST_NAP_NANOS = 25_000;
    private static final long LONGEST_NAP_NANOS = 50_000_000;

    private long now = System.nanoTime();
    private long lastWork = now;
    private long sleep;

    void begin() {
        now = System.nanoTime();
        sleep = Long.MAX_VALUE;
    }

    long now() {
        return now;
    }

    void worked() {
        lastWork = now;
    }

    /** Asks for the next round at once. */
    void again() {
        sleep = 0;
    }

    /** Returns whether {@code time} has come, and if not, asks for a round then. */
    boolean reached(long time) {
        if (time - now > 0) {
            sleep = Math.min(sleep, time - now);
            return false;
        }
        return true;
    }

    /** A doorbell is plain memory and wakes nobody. Looking after an eighth of the idle time bounds what that adds. */
    void pollDoorbells() {
        sleep = Math.min(sleep, Math.clamp((now - lastWork) / 8, SHORTEST_NAP_NANOS, LONGEST_NAP_NANOS));
    }

    long sleepNanos() {
        return sleep;
    }
}
