package dev.gda.api.os;

import static java.lang.foreign.ValueLayout.JAVA_LONG;

import dev.gda.api.GdaException;
import dev.gda.api.Region;
import dev.gda.api.SharedMemory;
import dev.gda.api.failure.Cleanup;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.HashSet;
import java.util.List;
import java.util.Objects;
import java.util.Set;

/** {@link SharedMemory} as a mapped descriptor: a sparse memfd, or a file that is only read. */
public final class MemoryFile implements SharedMemory {
    private static final int MFD_CLOEXEC_AND_ALLOW_SEALING = 3;
    private static final int SEEK_END = 2;
    private static final int F_ADD_SEALS = 1033;
    private static final int SEAL_SEAL_SHRINK_AND_GROW = 7;
    private static final int FALLOC_KEEP_SIZE_AND_PUNCH_HOLE = 3;
    private static final int AT_EMPTY_PATH = 0x1000;
    private static final int STATX_BLOCKS = 0x400;
    private static final int STATX_BYTES = 256;
    private static final int STATX_BLOCKS_OFFSET = 48;
    private static final int BLOCK_BYTES = 512;

    private final int descriptor;
    private final Mapping mapping;
    private final Set<Region> regions = new HashSet<>();
    private boolean closed;

    private MemoryFile(int descriptor, long bytes, boolean writable) {
        this.descriptor = descriptor;
        this.mapping = new Mapping(descriptor, 0, bytes, writable);
    }

    /** Reserves addresses only. The kernel does not check the size against memory; see {@link HostMemory#require}. */
    public static MemoryFile create(long bytes) {
        if (bytes < 0) {
            throw new IllegalArgumentException("Cannot allocate " + bytes + " bytes: a size must not be negative");
        }
        int descriptor;
        try (Arena arena = Arena.ofConfined()) {
            descriptor = Libc.call("memfd_create", arena.allocateFrom("gda").address(), MFD_CLOEXEC_AND_ALLOW_SEALING);
        }
        check(descriptor, "create shared memory", "Raise 'ulimit -n', or allow memfd_create in the sandbox.");
        try {
            check(
                    Libc.call("ftruncate", descriptor, bytes),
                    "size shared memory to " + bytes + " bytes",
                    "Raise 'ulimit -f', or ask for less (for a heap, with GDA_HEAP).");
            // With the size sealed, no peer can make our accesses fault by shrinking the file.
            check(
                    Libc.call("fcntl", descriptor, F_ADD_SEALS, SEAL_SEAL_SHRINK_AND_GROW),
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
        int descriptor;
        try (Arena arena = Arena.ofConfined()) {
            descriptor = Libc.call(
                    "open", arena.allocateFrom(file.toFile().getPath()).address(), Libc.NONBLOCK_AND_CLOEXEC);
        }
        check(descriptor, "open " + file, "Check its permissions, and 'ulimit -n'.");
        try {
            long bytes = Libc.callLong("lseek", descriptor, 0, SEEK_END);
            check(bytes, "find the size of " + file, "Copy it to an ordinary file system.");
            return new MemoryFile(descriptor, bytes, false);
        } catch (RuntimeException e) {
            Libc.call("close", descriptor);
            throw e;
        }
    }

    @Override
    public MemorySegment segment() {
        return mapping.segment();
    }

    /** Returns the descriptor, which stays open as long as a region is registered on this memory. */
    public synchronized int descriptor() {
        requireOpen();
        return descriptor;
    }

    /** Zeroes a range and gives its pages back. Not for memory that a NIC has pinned: it would keep the old pages. */
    public synchronized void discard(long offset, long bytes) {
        requireOpen();
        Objects.checkFromIndexSize(offset, bytes, segment().byteSize());
        if (bytes > 0 && Libc.call("fallocate", descriptor, FALLOC_KEEP_SIZE_AND_PUNCH_HOLE, offset, bytes) < 0) {
            segment().asSlice(offset, bytes).fill((byte) 0);
        }
    }

    /** Returns how much of the file has pages behind it, or 0 if the system does not say. */
    public synchronized long residentBytes() {
        requireOpen();
        try (Arena arena = Arena.ofConfined()) {
            MemorySegment status = arena.allocate(STATX_BYTES, Long.BYTES);
            Libc.call(
                    "statx",
                    descriptor,
                    arena.allocateFrom("").address(),
                    AT_EMPTY_PATH,
                    STATX_BLOCKS,
                    status.address());
            return status.get(JAVA_LONG, STATX_BLOCKS_OFFSET) * BLOCK_BYTES;
        }
    }

    /** Notes a region that must be closed before this memory goes. */
    public synchronized void attach(Region region) {
        requireOpen();
        regions.add(region);
    }

    public synchronized void detach(Region region) {
        regions.remove(region);
    }

    @Override
    public void close() {
        List<Region> attached;
        synchronized (this) {
            if (closed) {
                return;
            }
            closed = true;
            attached = List.copyOf(regions);
        }
        // A peer's write that is still under way goes through its own mapping, and a NIC's to pages that it has pinned.
        Cleanup cleanup = new Cleanup();
        attached.forEach(region -> cleanup.run(region::close));
        cleanup.run(mapping::close).run(() -> Libc.call("close", descriptor)).finish();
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
