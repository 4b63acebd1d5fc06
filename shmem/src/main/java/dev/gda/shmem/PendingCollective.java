package dev.gda.shmem;

/**
 * A collective that has been started, and goes on while the caller computes. Its buffers are the caller's again, and hold
 * the result, once {@link #test} has returned true or {@link #await} has returned; one of the two must, before the team
 * or the {@link Shmem} is closed. Both throw what the blocking call would. One thread at a time.
 */
public interface PendingCollective {
    /** Returns whether it is complete. */
    boolean test();

    /** Waits until it is complete. */
    void await();
}
