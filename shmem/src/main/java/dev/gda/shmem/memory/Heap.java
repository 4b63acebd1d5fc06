package dev.gda.shmem.memory;

import dev.gda.api.GdaException;
import dev.gda.api.Settings;
import dev.gda.api.failure.Cleanup;
import dev.gda.api.os.Arenas;
import dev.gda.api.os.HostMemory;
import dev.gda.api.os.Libc;
import dev.gda.api.wire.WireReader;
import dev.gda.api.wire.WireWriter;
import dev.gda.job.fabric.Fabric;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.util.HashSet;
import java.util.Map;
import java.util.Objects;
import java.util.Set;
import java.util.TreeMap;
import java.util.stream.IntStream;
import org.jspecify.annotations.Nullable;

/**
 * The symmetric heap. A block has the same offset on every PE, and an arena of its own, so that freeing it invalidates
 * its segments.  Thread-safe, but for the collective calls.
 */
public final class Heap {
    /** The offset of a segment that is not in the heap. */
    public static final long OUTSIDE = -1;

    private static final long CACHE_LINE = 64;
    private static final long PAGE = 4096;
    private static final long LARGEST = 1L << 46;

    // As threads, n neighbours hold n * n mappings in one address space.
    private static final long ADDRESS_BUDGET = 1L << 45;

    private final Fabric fabric;
    private final Space space;
    private final long base;
    private final long size;
    private final Allocator allocator;
    private final TreeMap<Long, Block> blocks = new TreeMap<>();

    // A freed block's arena stays here if I/O kept it from closing, since the heap must not be unmapped under it.
    private final Set<Arena> arenas = new HashSet<>();
    private final Runnable stopCounting;
    private long allocated;
    private long everUsed;
    private boolean closed;

    /** Reserves the heap. Collective. */
    public Heap(Fabric fabric, LocalKeys keys) {
        this.fabric = fabric;
        long least = fabric.agree("sizing the heap", () -> new WireWriter().putLong(wantedSize(fabric))).stream()
                .mapToLong(WireReader::getLong)
                .min()
                .orElseThrow();
        this.size = roundUp(least, PAGE);
        this.space = Space.open(fabric, fabric.group(), keys, size, "reserving the heap");
        this.base = space.local().address();
        this.allocator = new Allocator(size);
        this.stopCounting = fabric.countUntouched(this::untouchedBytes);
    }

    public Space space() {
        return space;
    }

    /** Returns the heap offset of a live symmetric segment, or {@link #OUTSIDE}. */
    public long offsetOf(MemorySegment segment) {
        // An array's address is an index, far below any mapping.
        long start = segment.address() - base;
        return start >= 0
                        && start <= size - segment.byteSize()
                        && segment.scope().isAlive()
                ? start
                : OUTSIDE;
    }

    /** Checks a range of a symmetric segment, and returns its heap offset. */
    public long locate(MemorySegment symmetric, long offset, long bytes) {
        long start = offsetOf(symmetric);
        if (start == OUTSIDE) {
            throw notSymmetric(symmetric);
        }
        return start + Objects.checkFromIndexSize(offset, bytes, symmetric.byteSize());
    }

    /** As {@link #locate}, for an aligned word. */
    public long locateWord(MemorySegment symmetric, long offset, int bytes) {
        long at = locate(symmetric, offset, bytes);
        if ((at & (bytes - 1)) != 0) {
            throw misaligned(offset, bytes);
        }
        return at;
    }

    /** Returns an empty symmetric segment. */
    public MemorySegment empty() {
        return space.local().asSlice(0, 0);
    }

    public static void checkRequest(long bytes, long alignment) {
        if (bytes < 0) {
            throw new IllegalArgumentException("Cannot allocate " + bytes + " bytes: a size must not be negative");
        }
        if (Long.bitCount(alignment) != 1 || alignment < 1 || alignment > Space.MAX_ALIGNMENT) {
            throw new IllegalArgumentException(
                    "An alignment must be a power of two up to " + Space.MAX_ALIGNMENT + ", not " + alignment);
        }
    }

    /** Allocates a zeroed block, on all PEs or on none. Collective; the PEs must meet before they write to it. */
    @SuppressWarnings("MustBeClosedChecker") // release or close ends the arena
    public MemorySegment allocate(long bytes, long alignment, String call) {
        // Whole cache lines keep blocks from sharing one; large blocks start on a page, which copies like best.
        long taken = roundUp(Math.min(bytes, LARGEST + 1), CACHE_LINE);
        long start = allocator.find(taken, Math.max(alignment, bytes >= PAGE ? PAGE : CACHE_LINE));
        if (start == Allocator.FULL) {
            start = allocator.find(taken, Math.max(alignment, CACHE_LINE));
        }
        fabric.requireMemory(call, start == Allocator.FULL ? 0 : bytes);
        if (start == Allocator.FULL) {
            throw new GdaException(
                    "The symmetric heap is full: " + call + " does not fit in " + size + " bytes, of which "
                            + allocated + " are in use and the largest gap is " + allocator.largestHole()
                            + ". Free something, or raise the size with --heap or GDA_HEAP.");
        }
        // Now and not when it was freed, since a put that raced with that may have landed later.
        space.clear(start, Math.clamp(everUsed - start, 0, taken));
        space.cover(start + taken, call);
        synchronized (this) {
            requireOpen();
            Block block = new Block(Arenas.open(), bytes, taken);
            allocator.take(start, taken);
            blocks.put(start, block);
            arenas.add(block.arena());
            allocated += taken;
            everUsed = Math.max(everUsed, start + taken);
            return Libc.memoryAt(base + start, bytes, block.arena());
        }
    }

    /** Returns the offset of the block that {@code segment} is the whole of. */
    public synchronized long blockOffset(MemorySegment segment) {
        long start = locate(segment, 0, 0);
        Block block = blocks.get(start);
        if (block == null || block.bytes() != segment.byteSize()) {
            throw new IllegalArgumentException(
                    "This segment is only a slice of a block. Pass the one that malloc returned.");
        }
        return start;
    }

    /** Frees a block that no PE uses any more. Every PE does the same, so the offsets stay alike whatever fails. */
    public synchronized void release(long start) {
        requireOpen();
        Block block = Objects.requireNonNull(blocks.remove(start));
        allocator.release(start, block.taken());
        allocated -= block.taken();
        new Cleanup()
                .run(() -> {
                    Arenas.close(block.arena());
                    arenas.remove(block.arena());
                })
                .run(() -> space.uncover(allocator.top()))
                .run(() -> space.discard(start, block.taken()))
                .finish();
    }

    /** Returns a PE's copy of a symmetric segment, with the same lifetime, or null if it cannot be mapped. */
    public synchronized @Nullable MemorySegment peerView(MemorySegment symmetric, int pe) {
        requireOpen();
        long start = locate(symmetric, 0, 0);
        MemorySegment mapping = space.mapping(pe);
        if (mapping == null) {
            return null;
        }
        MemorySegment view = mapping.asSlice(start, symmetric.byteSize());
        Map.Entry<Long, Block> block = blocks.floorEntry(start);
        return block == null ? view : Arenas.view(view, block.getValue().arena());
    }

    /** Ends all blocks. If that throws, nothing that they alias may be unmapped: a leak is better than a crash. */
    public synchronized void invalidate() {
        closed = true;
        stopCounting.run();
        Cleanup cleanup = new Cleanup();
        arenas.forEach(arena -> cleanup.run(() -> Arenas.close(arena)));
        cleanup.finish();
        blocks.clear();
    }

    private synchronized long untouchedBytes() {
        return allocated - space.residentBytes();
    }

    private void requireOpen() {
        if (closed) {
            throw new IllegalStateException("This Shmem is closed");
        }
    }

    private static long wantedSize(Fabric fabric) {
        long given = fabric.settings().get(Settings.HEAP);
        if (given > LARGEST) {
            throw new IllegalArgumentException(
                    "A heap can have up to 64 TiB, not " + given + " bytes. Lower GDA_HEAP.");
        }
        String host = fabric.host(fabric.group().rank());
        long neighbours = IntStream.range(0, fabric.group().size())
                .filter(pe -> fabric.host(pe).equals(host))
                .count();
        return given > 0 ? given : Math.min(HostMemory.total(), ADDRESS_BUDGET / (neighbours * neighbours));
    }

    private static long roundUp(long bytes, long unit) {
        return Math.ceilDiv(bytes, unit) * unit;
    }

    private static RuntimeException notSymmetric(MemorySegment segment) {
        if (!segment.scope().isAlive()) {
            return new IllegalStateException("This segment cannot be used: it has been freed, or its Shmem is closed");
        }
        return new IllegalArgumentException("This segment is not symmetric: " + segment
                + ". The remote side must be a block from this PE's Shmem.malloc, or a slice of one.");
    }

    private static IllegalArgumentException misaligned(long offset, int bytes) {
        return new IllegalArgumentException("Misaligned word at offset " + offset + ": atomics, signals and waits need "
                + "an address that is a multiple of " + bytes);
    }

    private record Block(Arena arena, long bytes, long taken) {}
}
