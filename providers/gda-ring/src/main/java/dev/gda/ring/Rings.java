package dev.gda.ring;

import dev.gda.api.wire.WireReader;
import dev.gda.api.wire.WireWriter;
import java.lang.foreign.MemorySegment;
import java.util.Map;

/**
 * The queues of one reliable connection. Sends and receives complete on rings of their own, which no other queue pair
 * uses, so the send side can be given to a GPU while the CPU keeps receiving. Unless noted, for one thread at a
 * time.
 */
public interface Rings {
    /** Returns the send queue. */
    Ring send();

    /** Returns the completion queue of the sends. */
    Ring sendCompletions();

    /** Returns the receive queue. */
    Ring receive();

    /** Returns the completion queue of the receives. */
    Ring receiveCompletions();

    /** Writes what the peer's {@link #connect} needs. */
    void describe(WireWriter out);

    /** Connects, without waiting for the peer to do the same. If it throws, it may be called again. */
    void connect(WireReader in);

    /**
     * Stops the NIC, which touches no memory for this queue pair after this returns. The rings stay accessible. Called
     * at most once, from any thread, perhaps before connecting.
     */
    void halt();

    /** Frees everything. Called once, and after {@link #halt} if anything was posted. */
    void release();

    /** Tells whether the NIC is known to have stopped this queue pair, without touching a ring. Any thread. */
    default boolean hasFailed() {
        return false;
    }

    /** After an error CQE: what the back end knows of the cause beyond the status, or nothing. Any thread. */
    default String diagnosis() {
        return "";
    }

    /** Returns more memory that the family shares with the NIC, such as a table for retransmission. None by default. */
    default MemorySegment table() {
        return MemorySegment.NULL;
    }

    /** Returns what else the family's queue pair must know of these rings, by names of the family's choosing. */
    default Map<String, Long> properties() {
        return Map.of();
    }

    /** Once connected, returns the path MTU in bytes. */
    int pathMtu();

    /** Once connected, returns the sequence number of the first packet to be sent. */
    int firstPsn();
}
