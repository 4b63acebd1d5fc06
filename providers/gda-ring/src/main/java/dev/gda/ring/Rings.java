package dev.gda.ring;

import dev.gda.api.wire.WireReader;
import dev.gda.api.wire.WireWriter;
import java.lang.foreign.MemorySegment;

/**
 * The queues of one reliable connection. Sends and receives complete on rings of their own, which no other queue pair
 * uses, so the send side can be given to a GPU while the CPU keeps receiving.
 */
public interface Rings {
    Ring send();

    Ring sendCompletions();

    Ring receive();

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

    /** After an error completion: what the back end knows of the cause beyond the status, or nothing. Any thread. */
    default String diagnosis() {
        return "";
    }

    /** For bnxt: the MSN table. Its next entry is {@link #requestsBefore} modulo its size. */
    default MemorySegment retransmitTable() {
        return MemorySegment.NULL;
    }

    /** For bnxt: how many send requests finished before {@link Ring#start()}, not wrapped. */
    default long requestsBefore() {
        return 0;
    }

    /** For bnxt, once connected: the path MTU in bytes. */
    default int pathMtu() {
        return 4096;
    }

    /** For bnxt, once connected: the sequence number of the first packet to be sent. */
    default int firstPsn() {
        return 0;
    }

    /** For ionic: the firmware's RDMA version, 1 or 2, which selects the opcodes. */
    default int firmwareVersion() {
        return 2;
    }
}
