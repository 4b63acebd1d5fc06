package dev.gda.api;

import dev.gda.api.os.HostMemory;
import dev.gda.api.os.MemoryFile;
import java.lang.foreign.MemorySegment;

/**
 * Zeroed, page-aligned memory that the library owns: peers on this host can map it, and any number of devices can
 * register it. It has no name in any file system, so it goes away with the last process that uses it. Thread-safe.
 */
public interface SharedMemory extends AutoCloseable {
    /**
     * Allocates {@code bytes}. Pages are taken when first touched.
     *
     * @throws GdaException if the host or the cgroup does not have that much free
     */
    static SharedMemory allocate(long bytes) {
        HostMemory.require(bytes, bytes + " bytes");
        return MemoryFile.create(bytes);
    }

    /** Returns the memory. Using it after {@link #close()} throws {@link IllegalStateException}. */
    MemorySegment segment();

    /** Closes the regions registered on this memory, then frees it. */
    @Override
    void close();
}
