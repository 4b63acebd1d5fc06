package dev.gda.api;

import dev.gda.api.os.HostMemory;
import dev.gda.api.os.MemoryFile;
import java.lang.foreign.MemorySegment;
import java.nio.file.Path;

/**
 * Page-aligned memory that the library owns: peers on this host reach it directly, and any number of devices can
 * register it. Thread-safe.
 */
public sealed interface SharedMemory extends AutoCloseable permits MemoryFile {
    /**
     * Allocates zeroed memory. Pages are taken when first touched. It has no name in any file system, so it goes away
     * with the last process that uses it.
     *
     * @throws GdaException if the host or the cgroup does not have that much free
     */
    static SharedMemory allocate(long bytes) {
        HostMemory.require(bytes, bytes + " bytes");
        return MemoryFile.create(bytes);
    }

    /**
     * Maps a whole file, read-only and of any size. Peers on this host read the file itself, even where they could not
     * open it. Do not shorten it meanwhile.
     *
     * @throws GdaException if it cannot be read, or is not a regular file
     */
    static SharedMemory map(Path file) {
        return MemoryFile.openReadOnly(file);
    }

    /** Returns the memory. Using it after {@link #close()} throws {@link IllegalStateException}. */
    MemorySegment segment();

    /** Closes the regions registered on this memory, then frees it. */
    @Override
    void close();
}
