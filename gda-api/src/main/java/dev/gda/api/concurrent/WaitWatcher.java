package dev.gda.api.concurrent;

/** The rank on whose behalf threads wait. It is told of long waits, and may ask about the present ones. Thread-safe. */
public interface WaitWatcher {
    /** Returns the number of the rank. */
    int rank();

    /** Returns how long a wait may last before it counts as a stall. */
    long stallNanos();

    /** Returns whether the calling thread should tell {@link #waiting} what it waits for. Allocates nothing. */
    boolean isAsking();

    /** Tells what the calling thread waits for, and since when. */
    void waiting(String what, long waitedNanos);

    /**
     * Reports that the calling thread's wait has stalled or timed out. May take a few seconds, and never throws.
     *
     * @return sentences on what the other ranks are doing, each led by a space
     */
    String stalled(String what, long waitedNanos);
}
