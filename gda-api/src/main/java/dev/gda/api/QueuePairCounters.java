package dev.gda.api;

/** What a queue pair had done when {@link QueuePair#counters} was called. From another thread it may lag. Immutable. */
public interface QueuePairCounters {
    /** Returns the requests written, each piece of a split transfer included. */
    long requests();

    /** Returns how often the doorbell was rung. */
    long doorbells();

    /** Returns how often a post found the queue full. */
    long stalls();

    /** Returns whether the queue pair has failed. */
    boolean failed();
}
