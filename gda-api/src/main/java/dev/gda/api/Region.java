package dev.gda.api;

import java.lang.foreign.MemorySegment;
import java.util.Set;

/** Local memory that is registered with one device. Thread-safe. */
public interface Region extends AutoCloseable {
    /** Returns the address of the first byte, as posts name it on both sides. */
    long address();

    long size();

    /** Returns the lkey, which local posts pass with addresses in this region. Peers get theirs by importing it. */
    int key();

    Set<Access> rights();

    /**
     * Returns the memory.
     *
     * @throws IllegalStateException if it is {@link GpuMemory}
     */
    MemorySegment segment();

    /** Returns the bytes that a peer passes to {@link Device#importRegion}. Whoever has them can use the rights. */
    byte[] descriptor();

    /**
     * Deregisters the memory: once this returns, no remote access lands in it. Memory from {@link Device#allocate} is
     * freed too. Local posts that still use it fail. If this throws, nothing has changed, and it can be called again.
     *
     * @throws GdaException if a neighbour is stopped in the middle of a write to memory that outlives the region
     * @throws IllegalStateException if another thread is using the memory to be freed in I/O or a native call
     */
    @Override
    void close();
}
