package dev.gda.api.concurrent;

/** The rank on whose behalf a {@link Waiter} waits. It is told of long waits, and may ask about the present ones. */
public interface WaitWatcher {
    /** Bound while a rank opens devices, so that their waiters find it without any provider knowing of ranks. */
    ScopedValue<WaitWatcher> OPENING = ScopedValue.newInstance();

    int rank();

    /** Returns how long a wait may last before it counts as a stall. */
    long stallNanos();

    /** Returns whether the calling thread should tell {@link #waiting} what it waits for. Allocates nothing. */
    boolean isAsking();

    void waiting(String what, long waitedNanos);

    /**
     * Reports that the calling thread's wait has stalled or timed out. May take a few seconds, and never throws.
     *
     * @return sentences on what the other ranks are doing, each led by a space
     */
    String stalled(String what, long waitedNanos);
}
