package dev.gda.api;

import java.lang.foreign.MemorySegment;
import java.util.Set;

/** Local memory that is registered with one device. Thread-safe. */
public interface Region extends AutoCloseable {
    /** Returns the address of the first byte, as posts name it on both sides. */
    long address();

    long size();

    /** Returns the key that local posts pass with addresses in this region. Peers get theirs by importing it. */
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
     * freed too. Let local posts that use the region complete first.
     *
     * @throws GdaException if a write may still land, as from a neighbour that was stopped in the middle of one; the
     *     region is closed and its own memory freed all the same
     */
    @Override
    void close();
}
