package dev.gda.proxy.consumer;

import java.util.concurrent.locks.LockSupport;

/**
 * The proxy thread's sleep. Producers look at it after every command, so its flag has a cache line to itself: beside
 * what that thread writes in each pass, every look would miss.
 */
@SuppressWarnings("UnusedVariable")
public final class WakeFlag {
    private final Thread sleeper;
    private long before0, before1, before2, before3, before4, before5, before6;
    private volatile long sleeping;
    private long after0, after1, after2, after3, after4, after5, after6;

    WakeFlag(Thread sleeper) {
        this.sleeper = sleeper;
    }

    /**
     * Any thread: cuts a sleep short. There is no fence between a producer's command and this look, as it would cost more
     * than the command; a miss costs one sleep, and the first after a busy time is the shortest.
     */
    public void wake() {
        if (sleeping != 0) {
            sleeping = 0;
            LockSupport.unpark(sleeper);
        }
    }

    void upTo(long nanos) {
        sleeping = 1;
        var _ = Thread.interrupted(); // or parking would return at once
        LockSupport.parkNanos(nanos);
    }

    /** The flag stays up between sleeps, so that a command written during a pass still ends the next. */
    void end() {
        if (sleeping != 0) {
            sleeping = 0;
        }
    }
}
