package dev.gda.shm;

import dev.gda.api.QueuePair;
import dev.gda.api.QueuePairOptions;

/** A queue pair's cell on its device's {@link Board}. Words that change at different times sit two cache lines apart. */
final class PairLayout {
    static final long ALIGNMENT = 128;

    /** One of the three states below, or the id of the peer's queue pair while its requests are welcome. */
    static final long GATE = 0;

    static final long UNCONNECTED = 0;
    static final long HALTED = -1;
    /** Halted, and no longer writing, whatever {@link #WRITING} says. */
    static final long RELEASED = -2;

    /** The owner's key of the peer's region that is being written at this moment, or {@link #NOTHING}. */
    static final long WRITING = ALIGNMENT;

    static final long NOTHING = 0;

    /** How many messages the peer may read from the ring. */
    static final long SENT = 2 * ALIGNMENT;

    /** How many of the peer's messages have been handed over. */
    static final long RECEIVED = 3 * ALIGNMENT;

    /** The ring of outgoing messages. */
    static final long RING = 4 * ALIGNMENT;

    static final long MESSAGE_REQUEST = 0;
    static final long MESSAGE_IMMEDIATE = 8;
    static final long MESSAGE_LENGTH = 12;
    static final long MESSAGE_PAYLOAD = 16;
    static final long MESSAGE_BYTES = MESSAGE_PAYLOAD + QueuePair.MESSAGE_LIMIT;

    private PairLayout() {}

    /** The peer's receive depth is not known yet, so there is room for any. Pages that go unused cost nothing. */
    static long bytes(int depth) {
        return RING + (depth + QueuePairOptions.MAX_DEPTH) * MESSAGE_BYTES;
    }
}
