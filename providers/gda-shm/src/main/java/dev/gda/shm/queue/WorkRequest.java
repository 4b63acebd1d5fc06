package dev.gda.shm.queue;

import dev.gda.api.PieceList;
import dev.gda.api.spi.GpuSharing;
import dev.gda.shm.agent.Opcode;
import dev.gda.shm.region.LocalRegion;
import dev.gda.shm.region.PeerRegion;
import dev.gda.shm.region.RequestError;
import org.jspecify.annotations.Nullable;

/** A request that waits for the worker thread. Its slot is reused. */
final class WorkRequest {
    Opcode opcode = Opcode.NOP;

    /** Its number on the queue pair. */
    long number;

    /** Null for an unused result. */
    @Nullable
    LocalRegion local;

    long localAddress;

    @Nullable
    PeerRegion remote;

    long remoteAddress;
    long bytes;
    long expected;
    long value;
    boolean fenced;

    /** A list between GPUs, which stands in for {@link #bytes}, until it has ended. */
    @Nullable
    PieceList pieces;

    /** Set in place of {@link #mark} for a list. */
    GpuSharing.@Nullable StartedList list;

    /** What the GPU's queue has reached once this is done. */
    long mark;

    /** Set if it is only to fail, in its turn. */
    @Nullable
    RequestError error;
}
