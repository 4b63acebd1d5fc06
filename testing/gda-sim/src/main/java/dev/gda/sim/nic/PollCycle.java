package dev.gda.sim.nic;

import dev.gda.api.concurrent.RunningClock;

/**
 * One pass of the NIC's thread over its queue pairs: the time, and what decides how long it then sleeps. The clock
 * stands still while the process is stopped, so that continuing a job does not use up the NICs' patience.
 */
final class PollCycle {
    private static final long SHORTEST_SLEEP_NANOS = 25_000;
    private static final long LONGEST_SLEEP_NANOS = 50_000_000;

    private static final long SPIN_NANOS = 5_000_000;

    private final boolean spins;
    private long now = RunningClock.nanos();
    private long lastWork = now;
    private long sleep;
    private boolean worked;

    /** A NIC that keeps time {@code spins} for a while after its work, since waking takes longer than a packet does. */
    PollCycle(boolean spins) {
        this.spins = spins;
    }

    void begin() {
        now = RunningClock.nanos();
        sleep = Long.MAX_VALUE;
        worked = false;
    }

    long now() {
        return now;
    }

    /** Reads the clock again. What has just been found may have come after this pass began, and must not be dated back. */
    long refresh() {
        now = RunningClock.nanos();
        return now;
    }

    void worked() {
        lastWork = now;
        worked = true;
    }

    boolean hasWorked() {
        return worked;
    }

    /** Asks for the next cycle at once. */
    void again() {
        sleep = 0;
    }

    /** Returns whether {@code time} has come, and if not, asks for a cycle then. */
    boolean reached(long time) {
        if (time - now > 0) {
            sleep = Math.min(sleep, Math.min(time - now, RunningClock.STEP_NANOS));
            return false;
        }
        return true;
    }

    /** A doorbell is plain memory and wakes nobody. Looking after an eighth of the idle time bounds what that adds. */
    void pollDoorbells() {
        sleep = Math.min(sleep, Math.clamp((now - lastWork) / 8, SHORTEST_SLEEP_NANOS, LONGEST_SLEEP_NANOS));
    }

    long sleepNanos() {
        return spins && now - lastWork < SPIN_NANOS ? 0 : sleep;
    }
}
