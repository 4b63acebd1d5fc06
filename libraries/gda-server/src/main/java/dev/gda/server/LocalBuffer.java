package dev.gda.server;

import dev.gda.server.memory.ServedMemory;
import java.lang.foreign.MemorySegment;

/**
 * Memory that a node's connections may use, present and future. It is registered with a device when a
 * connection first needs it there, and stays so while peers come and go. Thread-safe.
 */
public final class LocalBuffer implements AutoCloseable {
    final ServedMemory memory;

    LocalBuffer(ServedMemory memory) {
        this.memory = memory;
    }

    public long size() {
        return memory.size;
    }

    /**
     * Returns the memory. For a file, that keeps it open until the buffer closes.
     *
     * @throws IllegalStateException if it is on a GPU
     */
    public MemorySegment segment() {
        return memory.segment();
    }

    /**
     * Returns the bytes that a peer passes to {@link Connection#importBuffer}, on any connection to this node. They can be
     * stored for the node's life, and give whoever has them the buffer's rights.
     */
    public byte[] descriptor() {
        return memory.name(memory.rights).toBytes();
    }

    /**
     * Deregisters the memory, and frees it if it is the node's. Once this returns, no remote access lands; those under
     * way fail with {@link BufferClosedException}. If it throws, for the reasons that {@link dev.gda.api.Region#close}
     * gives, nothing has changed, and it can be called again.
     */
    @Override
    public void close() {
        memory.close();
    }
}
