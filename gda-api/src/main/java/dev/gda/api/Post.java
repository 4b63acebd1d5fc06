package dev.gda.api;

/** Options of a post, combined with {@code |}. When they are constant, the JIT removes the tests for them. Immutable. */
public final class Post {
    /** Ring the doorbell, wait for room if need be, take no lock. */
    public static final int DEFAULT = 0;

    /** Leave the doorbell to a later post, to {@link QueuePair#ringDoorbell}, or to the next call that waits. */
    public static final int DEFER_DOORBELL = 1;

    /** Take the queue pair's lock. Threads that share a queue pair pass this to every call that takes options. */
    public static final int THREAD_SAFE = 2;

    /**
     * The caller has counted {@link QueuePair#freeSlots}, so the post neither polls nor waits for room. If the count
     * was wrong the post throws; it never overwrites an earlier one.
     */
    public static final int SKIP_SLOT_CHECK = 4;

    /** Ask the NIC to report this post, and, if it carries a tag, hand that to {@link QueuePair#poll}. */
    public static final int COMPLETION = 8;

    /** As {@link #COMPLETION}, but only if this post turns out to be the last before the doorbell rings. */
    public static final int COMPLETION_IF_LAST = 16;

    /** Start only after earlier gets and atomics are done. */
    public static final int FENCE = 32;

    private Post() {}
}
