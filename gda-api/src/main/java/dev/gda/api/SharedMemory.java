package dev.gda.api;

import dev.gda.api.os.MemoryFile;
import dev.gda.api.os.UntouchedMemory;
import java.lang.foreign.MemorySegment;
import java.nio.file.Path;

/**
 * Page-aligned memory that the library owns: peers on this host reach it directly, and any number of devices can
 * register it. Thread-safe.
 */
public sealed interface SharedMemory extends AutoCloseable permits MappedMemory {
    /**
     * Allocates zeroed memory. Pages are taken when first touched. It has no name in any file system, so it goes away
     * with the last process that uses it.
     *
     * @throws GdaException if the host or the cgroup does not have that much free, beside what this process has
     *     allocated and not yet touched
     */
    static SharedMemory allocate(long bytes) {
        return new MappedMemory(UntouchedMemory.allocate(bytes));
    }

    /**
     * As {@link #allocate}, but of any size, for a sparse heap. The caller sees to it that what it touches is free: the
     * kernel would kill a process instead of refusing.
     */
    static SharedMemory reserve(long bytes) {
        return new MappedMemory(MemoryFile.create(bytes));
    }

    /**
     * Maps a whole file, read-only and of any size. Peers on this host read the file itself, even where they could not
     * open it. If it is shortened, transfers past its new end fail.
     *
     * @throws GdaException if it cannot be read, or is not a regular file
     */
    static SharedMemory map(Path file) {
        return new MappedMemory(MemoryFile.openReadOnly(file));
    }

    /** Returns the memory. Using it after {@link #close()} throws {@link IllegalStateException}. */
    MemorySegment segment();

    /** Zeroes a range and gives its pages back. Not for memory that a NIC has pinned: it would keep the old pages. */
    void discard(long offset, long bytes);

    /** Returns how much of the memory has pages behind it, or 0 if the system does not say. */
    long residentBytes();

    /**
     * Closes the regions registered on this memory, and frees it.
     *
     * @throws IllegalStateException if another thread is using it in I/O or a native call; nothing has changed then
     */
    @Override
    void close();
}
