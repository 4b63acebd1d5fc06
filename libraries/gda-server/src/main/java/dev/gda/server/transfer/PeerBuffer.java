package dev.gda.server.transfer;

import dev.gda.api.GdaException;
import dev.gda.api.RemoteRegion;
import dev.gda.server.control.Rails;
import dev.gda.server.memory.BufferName;
import java.util.HashMap;
import java.util.Map;
import org.jspecify.annotations.Nullable;

/** What a connection knows of one of the peer's buffers. Guarded by the context's monitor. */
final class PeerBuffer {
    final BufferName name;

    /** The keys for each lane that has been asked about; null where the owner must copy the data itself. */
    final Map<Rails.Pair, @Nullable RemoteRegion> regions = new HashMap<>(2);

    /** Has the keys given back. */
    final Runnable recall;

    /** A bit for each of the owner's nearest devices, or 0 until it has said. */
    long near;

    /** A bit for each of the owner's devices that may carry atomics, and for each about which it has been asked. */
    long atomicDevices;

    long atomicsAsked;

    /** The admitted transfers, and those of them that have started. */
    int users;

    int running;
    boolean asking;

    /** When the asking began, by the running clock. */
    long askedAt;

    /** Whether the question is out for the second time. Only the worker uses it. */
    boolean importFailed;

    /** Whether the owner has noted that this end has keys. */
    boolean held;

    boolean recalled;

    /** Whether the keys came since the queue last ran. One run may use them despite a recall, or none might ever. */
    boolean fresh;

    @Nullable
    GdaException failure;

    PeerBuffer(BufferName name, long near, Runnable recall) {
        this.name = name;
        this.near = near;
        this.recall = recall;
    }
}
