package dev.gda.api.os;

import dev.gda.api.GdaException;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;

/** A shared mapping of a file, with an arena of its own, so that a racing access throws instead of crashing. */
public final class Mapping implements AutoCloseable {
    private static final int PROT_READ = 1;
    private static final int PROT_WRITE = 2;
    private static final int MAP_SHARED = 1;
    private static final int MADV_DONTDUMP = 16;

    private final Arena arena;
    private final MemorySegment segment;

    /** Maps {@code bytes} from any {@code offset}. The descriptor may be closed afterwards. */
    @SuppressWarnings("restricted")
    public Mapping(int descriptor, long offset, long bytes, boolean writable) {
        HostLimits.requireMapping("map shared memory");
        long lead = offset % pageSize();
        long mappedBytes = Math.max(1, lead + bytes);
        int protection = writable ? PROT_READ | PROT_WRITE : PROT_READ;
        long mappedAddress = Libc.callLong("mmap", 0, mappedBytes, protection, MAP_SHARED, descriptor, offset - lead);
        if (mappedAddress < 0) {
            throw new GdaException("Cannot map " + bytes + " bytes of shared memory: " + Libc.describe(mappedAddress)
                    + ". Ask for less (for a heap, with GDA_HEAP), or raise 'ulimit -v' or vm.max_map_count.");
        }
        // A core dump would read, and so allocate, every untouched page.
        Libc.call("madvise", mappedAddress, mappedBytes, MADV_DONTDUMP);
        arena = Arenas.open();
        MemorySegment mapped = MemorySegment.ofAddress(mappedAddress + lead)
                .reinterpret(bytes, arena, _ -> Libc.call("munmap", mappedAddress, mappedBytes));
        segment = writable ? mapped : mapped.asReadOnly();
    }

    public static int pageSize() {
        return Libc.call("getpagesize");
    }

    public MemorySegment segment() {
        return segment;
    }

    /**
     * Returns the segment without its read-only mark, which makes copies take it for a file that may shrink. Only for
     * memory whose size is sealed. A store to a read-only mapping ends the JVM.
     */
    public MemorySegment unmarked() {
        return Arenas.view(Libc.memoryAt(segment.address(), segment.byteSize()), arena);
    }

    /** Has {@code action} run when the mapping closes: after the regions registered later, and before it is unmapped. */
    @SuppressWarnings("restricted")
    void onClose(Runnable action) {
        var _ = segment.reinterpret(arena, _ -> action.run());
    }

    /** See {@link Arenas#close}. A second caller waits for the first. */
    @Override
    public synchronized void close() {
        Arenas.close(arena);
    }
}
