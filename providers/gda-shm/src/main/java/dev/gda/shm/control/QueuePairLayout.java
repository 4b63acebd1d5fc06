package dev.gda.shm.control;

import dev.gda.api.QueuePair;
import dev.gda.api.QueuePairOptions;

/** A queue pair's slot in its device's control area. Words that change at different times sit two cache lines apart. */
public final class QueuePairLayout {
    public static final long ALIGNMENT = 128;

    /** One of the three states below, or the id of the peer's queue pair while it may post. */
    public static final long STATE = 0;

    public static final long UNCONNECTED = 0;
    public static final long HALTED = -1;
    /** Halted, and no longer writing, whatever {@link #WRITING} says. */
    public static final long RELEASED = -2;

    /** The owner's lkey of the peer's region that is being written at this moment, or {@link #NOTHING}. */
    public static final long WRITING = ALIGNMENT;

    public static final long NOTHING = 0;

    /** How many messages the peer may read from the ring. */
    public static final long SENT = 2 * ALIGNMENT;

    /** How many of the peer's messages have been handed over. */
    public static final long RECEIVED = 3 * ALIGNMENT;

    /** The ring of outgoing messages. */
    public static final long RING = 4 * ALIGNMENT;

    public static final long MESSAGE_REQUEST = 0;
    public static final long MESSAGE_IMMEDIATE = 8;
    public static final long MESSAGE_LENGTH = 12;
    public static final long MESSAGE_PAYLOAD = 16;
    public static final long MESSAGE_BYTES = MESSAGE_PAYLOAD + QueuePair.MESSAGE_LIMIT;

    private QueuePairLayout() {}

    /** The peer's receive depth is not known yet, so there is room for any. Pages that go unused cost nothing. */
    public static long bytes(int depth) {
        return RING + (depth + QueuePairOptions.MAX_DEPTH) * MESSAGE_BYTES;
    }
}
