package dev.gda.api.os;

import dev.gda.api.GdaException;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Map;
import java.util.Objects;
import java.util.concurrent.ConcurrentHashMap;
import org.jspecify.annotations.Nullable;

/** A descriptor with its mapping: a sparse memfd, or a file that is only read. Thread-safe. */
public final class MemoryFile implements AutoCloseable {
    static final String NAME = "gda";

    private static final int MFD_CLOEXEC_AND_ALLOW_SEALING = 3;
    private static final int F_ADD_SEALS = 1033;
    private static final int SEAL_SEAL = 1;
    private static final int SEAL_SHRINK_AND_GROW = 6;
    private static final int SEAL_FUTURE_WRITE = 16;
    private static final int FALLOC_KEEP_SIZE_AND_PUNCH_HOLE = 3;

    private static final Map<MemorySegment.Scope, MemoryFile> OPEN = new ConcurrentHashMap<>();

    private final int descriptor;
    private final Mapping mapping;
    private boolean takesSeals;
    private boolean writtenOnlyHere;
    private boolean closed;

    private MemoryFile(int descriptor, long bytes, boolean writable) {
        this.descriptor = descriptor;
        this.takesSeals = writable;
        this.mapping = new Mapping(descriptor, 0, bytes, writable);
        OPEN.put(segment().scope(), this);
        mapping.onClose(this::closeDescriptor);
    }

    /** Returns the open file that {@code memory} is a part of, if any. */
    public static @Nullable MemoryFile of(MemorySegment memory) {
        return OPEN.get(memory.scope());
    }

    /** Reserves addresses only. The kernel does not check the size against memory; see {@link HostMemory#require}. */
    public static MemoryFile create(long bytes) {
        if (bytes < 0) {
            throw new IllegalArgumentException("Cannot allocate " + bytes + " bytes: a size must not be negative");
        }
        HostLimits.require("create shared memory", 1, 1);
        int descriptor;
        try (Arena arena = Arena.ofConfined()) {
            descriptor = Libc.call("memfd_create", arena.allocateFrom(NAME).address(), MFD_CLOEXEC_AND_ALLOW_SEALING);
        }
        check(descriptor, "create shared memory", "Raise 'ulimit -n', or allow memfd_create in the sandbox.");
        try {
            check(
                    Libc.call("ftruncate", descriptor, bytes),
                    "size shared memory to " + bytes + " bytes",
                    "Raise 'ulimit -f', or ask for less (for a heap, with GDA_HEAP).");
            // With the size sealed, no peer can make our accesses fault by shrinking the file.
            check(
                    Libc.call("fcntl", descriptor, F_ADD_SEALS, SEAL_SHRINK_AND_GROW),
                    "seal shared memory",
                    "Allow fcntl(F_ADD_SEALS) in the sandbox.");
            return new MemoryFile(descriptor, bytes, true);
        } catch (RuntimeException e) {
            Libc.call("close", descriptor);
            throw e;
        }
    }

    public static MemoryFile openReadOnly(Path file) {
        if (!Files.isRegularFile(file)) {
            throw new GdaException("Cannot map " + file + ": there is no regular file of that name. Check the path.");
        }
        HostLimits.require("map " + file, 1, 1);
        int descriptor;
        try (Arena arena = Arena.ofConfined()) {
            descriptor = Libc.call(
                    "open", arena.allocateFrom(file.toFile().getPath()).address(), Libc.NONBLOCK_AND_CLOEXEC);
        }
        check(descriptor, "open " + file, "Check its permissions, and 'ulimit -n'.");
        try {
            long bytes = FileStatus.sizeOnce(descriptor);
            if (bytes < 0) {
                throw new GdaException("Cannot find the size of " + file + ". Copy it to an ordinary file system.");
            }
            return new MemoryFile(descriptor, bytes, false);
        } catch (RuntimeException e) {
            Libc.call("close", descriptor);
            throw e;
        }
    }

    public MemorySegment segment() {
        return mapping.segment();
    }

    /** Returns the descriptor, which stays open as long as a region is registered on this memory. */
    public synchronized int descriptor() {
        requireOpen();
        if (takesSeals) { // or a peer could add one that shuts the others out
            takesSeals = false;
            Libc.call("fcntl", descriptor, F_ADD_SEALS, SEAL_SEAL);
        }
        return descriptor;
    }

    /**
     * Leaves {@link #segment} as the only way to write the memory, so the descriptor can go to peers that may only read.
     * Returns false once the descriptor has been given out, and before Linux 5.1.
     */
    public synchronized boolean sealAgainstWriters() {
        requireOpen();
        writtenOnlyHere |= takesSeals && Libc.call("fcntl", descriptor, F_ADD_SEALS, SEAL_FUTURE_WRITE) == 0;
        return writtenOnlyHere;
    }

    public synchronized boolean isSealedAgainstWriters() {
        return writtenOnlyHere;
    }

    public synchronized void discard(long offset, long bytes) {
        requireOpen();
        Objects.checkFromIndexSize(offset, bytes, segment().byteSize());
        if (bytes > 0 && Libc.call("fallocate", descriptor, FALLOC_KEEP_SIZE_AND_PUNCH_HOLE, offset, bytes) < 0) {
            segment().asSlice(offset, bytes).fill((byte) 0);
        }
    }

    public synchronized long residentBytes() {
        requireOpen();
        return FileStatus.residentBytes(descriptor);
    }

    /**
     * Closing the arena deregisters the regions. A peer's write that is still under way goes through its own mapping,
     * and a NIC's to pages that it has pinned.
     */
    @Override
    public void close() {
        mapping.close();
    }

    private synchronized void closeDescriptor() {
        closed = true;
        OPEN.remove(segment().scope());
        Libc.call("close", descriptor);
    }

    private void requireOpen() {
        if (closed) {
            throw new IllegalStateException("This shared memory is closed");
        }
    }

    private static void check(long result, String action, String cure) {
        if (result < 0) {
            throw new GdaException("Cannot " + action + ": " + Libc.describe(result) + ". " + cure);
        }
    }
}
