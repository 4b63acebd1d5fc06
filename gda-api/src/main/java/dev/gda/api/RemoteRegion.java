package dev.gda.api;

import java.lang.foreign.MemorySegment;
import java.util.Set;
import org.jspecify.annotations.Nullable;

/** A peer's region, as one local device reaches it. Thread-safe. */
public interface RemoteRegion extends AutoCloseable {
    /** Returns the remote address of the first byte. */
    long address();

    long size();

    /** Returns the rkey to post with, on the importing device's queue pairs to the region's owner. */
    int key();

    Set<Access> rights();

    /**
     * Returns the peer's memory for plain loads and stores, or null if the device cannot map it. Such accesses bypass
     * the queue pair and its checks. The segment lives until this is closed, and with it all
     * other imports of the region in this process.
     */
    @Nullable
    MemorySegment mapped();

    /**
     * Forgets the region. The owner's registration is not affected.
     *
     * @throws IllegalStateException if another thread is using {@link #mapped} in I/O; nothing has changed then
     */
    @Override
    void close();
}
