package dev.gda.server.transfer;

import dev.gda.api.wire.WireWriter;

/** What the end that transfers asks of the owner's library, over the socket. The owner takes the calls in order. */
enum PeerCall {
    /**
     * A buffer's id, a bit for each of the owner's devices whose keys are wanted, and one for each that could carry
     * atomics, if there are any to post. The answer is a verdict; then a bit for each of its nearest devices, one for each
     * that may carry atomics, and for each wanted a region's descriptor, or nothing if it cannot reach the memory.
     */
    KEYS,
    /** A buffer's id: its keys are no longer used. */
    GIVE_BACK,
    /** From the owner, with a buffer's id: give its keys back. */
    RECALL,
    /**
     * A pair of devices and an endpoint. The owner closes its queue pair for them, so that no old write can land any more.
     * Unless the endpoint is empty, it answers with that of a new one.
     */
    QUEUE_PAIR,
    /** For memory that no device reaches: a buffer's id, and offsets with lengths. The answer is a verdict, and the data. */
    READ,
    /** As {@link #READ}, but the data comes with the call. */
    WRITE;

    enum Verdict {
        DONE,
        /** The reason follows. */
        CLOSED,
        /** Ask again in a moment. */
        BUSY
    }

    WireWriter begin() {
        return new WireWriter().putEnum(this);
    }
}
