package dev.gda.shmem.memory;

import dev.gda.api.GdaException;
import dev.gda.api.Settings;
import dev.gda.api.failure.Cleanup;
import dev.gda.api.os.ArenaProbe;
import dev.gda.api.os.Arenas;
import dev.gda.api.os.HostMemory;
import dev.gda.api.os.Libc;
import dev.gda.api.wire.WireReader;
import dev.gda.api.wire.WireWriter;
import dev.gda.job.fabric.CollectiveSetup;
import dev.gda.job.fabric.Fabric;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.concurrent.ConcurrentHashMap;
import org.jspecify.annotations.Nullable;

/**
 * The symmetric heap. A block has the same offset on every PE, and an arena of its own, so that freeing it invalidates
 * its segments. Thread-safe, but for the collective calls.
 */
public final class Heap {
    /** The offset of a segment that is not in the heap. */
    public static final long OUTSIDE = Guards.OUTSIDE;

    private static final long CACHE_LINE = 64;
    private static final long PAGE = 4096;
    private static final long LARGEST = 1L << 46;

    // As threads, n neighbours hold n * n mappings in one address space.
    private static final long ADDRESS_BUDGET = 1L << 45;

    private final CollectiveSetup setup;
    private final Space space;
    private final long base;
    private final long size;
    private final Allocator allocator;
    private final Map<MemorySegment.Scope, Block> blocks = new ConcurrentHashMap<>();

    /** Ends the guard of symmetric segments that have no block's scope. */
    private final Arena looseArena;

    private final Guards guards;
    private final Runnable stopCounting;
    private long allocated;
    private long everUsed;
    private boolean closed;

    /** Reserves the heap. Collective. */
    @SuppressWarnings("MustBeClosedChecker") // invalidate ends the arena
    public Heap(Fabric fabric, LocalKeys keys) {
        this.setup = fabric.setup();
        long least = setup.agree("sizing the heap", () -> new WireWriter().putLong(wantedSize(fabric))).stream()
                .mapToLong(WireReader::getLong)
                .min()
                .orElseThrow();
        this.size = roundUp(least, PAGE);
        this.space = Space.open(fabric, keys, size, "reserving the heap");
        this.base = space.local().address();
        this.allocator = new Allocator(size);
        this.looseArena = Arenas.open();
        this.guards = new Guards(space.local(), guardOf(looseArena));
        this.stopCounting = setup.countUntouched(this::untouchedBytes);
    }

    public Space space() {
        return space;
    }

    /** Returns the heap offset of a live symmetric segment, or {@link #OUTSIDE}. */
    public long offsetOf(MemorySegment segment) {
        return guards.offsetOf(segment);
    }

    /** Checks a range of a symmetric segment, and returns its heap offset. No bytes at all may be named by NULL. */
    public long locate(MemorySegment symmetric, long offset, long bytes) {
        long start = offsetOf(symmetric);
        if (start == OUTSIDE) {
            if (offset == 0 && bytes == 0 && symmetric.equals(MemorySegment.NULL)) {
                return 0;
            }
            throw Guards.notSymmetric(symmetric);
        }
        return start + Objects.checkFromIndexSize(offset, bytes, symmetric.byteSize());
    }

    /** As {@link #locate}, for an aligned word. */
    public long locateWord(MemorySegment symmetric, long offset, int bytes) {
        long at = locate(symmetric, offset, bytes);
        if ((at & (bytes - 1)) != 0) {
            throw Guards.misaligned(offset, bytes);
        }
        return at;
    }

    public Guards guards() {
        return guards;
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
        setup.requireMemory(call, start == Allocator.FULL ? 0 : bytes);
        if (start == Allocator.FULL) {
            throw new GdaException(
                    "The symmetric heap is full: " + call + " does not fit in " + size + " bytes, of which "
                            + allocated + " are in use and the largest gap is " + allocator.largestHole()
                            + ". Free something, or raise the size with --heap or GDA_HEAP.");
        }
        space.clear(start, Math.clamp(everUsed - start, 0, taken));
        space.cover(start + taken, call);
        synchronized (this) {
            requireOpen();
            Block block = new Block(Arenas.open(), start, bytes, taken);
            allocator.take(start, taken);
            blocks.put(block.arena.scope(), block);
            guards.set(start, taken, guardOf(block.arena));
            allocated += taken;
            everUsed = Math.max(everUsed, start + taken);
            return Libc.memoryAt(base + start, bytes, block.arena);
        }
    }

    /** Returns the block that {@code segment} is the whole of. */
    public Block blockOf(MemorySegment segment) {
        long start = locate(segment, 0, 0);
        Block block = blocks.get(segment.scope());
        if (block == null || block.start != start || block.bytes != segment.byteSize()) {
            throw new IllegalArgumentException(
                    "This segment is only a slice of a block. Pass the one that malloc returned.");
        }
        return block;
    }

    /**
     * The half of a free that may refuse, and changes nothing. Collective.
     *
     * @param drain completes what all this PE's threads have posted
     */
    public void prepareFree(Block block, String call, Runnable drain) {
        setup.runOnAll(call, () -> {
            ArenaProbe.requireIdle(block.arena);
            drain.run();
        });
    }

    /** Ends a block, and gives its range back once no thread of any PE can write there any more. Collective. */
    public void free(Block block, String call, Runnable drain) {
        List<WireReader> all = setup.agree(call, () -> {
            try {
                Arenas.close(block.arena);
                forget(block);
                drain.run(); // again, for a thread that raced with the close
                return new WireWriter().putBoolean(true);
            } catch (IllegalStateException | GdaException tooLateToRefuse) {
                // I/O on the block began only just now, or a wait was cut short. The range is then never used again.
                return new WireWriter().putBoolean(false);
            }
        });
        if (all.stream().allMatch(WireReader::getBoolean)) {
            release(block);
        }
    }

    /** Returns a PE's copy of a symmetric segment, with the same lifetime, or null if it cannot be mapped. */
    public @Nullable MemorySegment peerView(MemorySegment symmetric, int pe) {
        long start = locate(symmetric, 0, 0);
        MemorySegment mapped = space.mapping(pe);
        long bytes = symmetric.byteSize();
        return mapped == null ? null : guards.of(symmetric, 0, bytes).asSlice(mapped.address() + start, bytes);
    }

    /** Ends all blocks. If that throws, nothing that they alias may be unmapped, and it can be repeated. */
    public synchronized void invalidate() {
        closed = true;
        stopCounting.run();
        Cleanup cleanup = new Cleanup();
        blocks.values().forEach(block -> cleanup.run(() -> Arenas.close(block.arena)));
        cleanup.run(() -> Arenas.close(looseArena)).finish();
        blocks.clear();
        guards.clear();
    }

    private synchronized void forget(Block block) {
        guards.unset(block.start, block.taken);
    }

    private synchronized void release(Block block) {
        requireOpen();
        blocks.remove(block.arena.scope());
        allocator.release(block.start, block.taken);
        allocated -= block.taken;
        space.uncover(allocator.top());
        space.discard(block.start, block.taken);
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
        long neighbours = fabric.ranksOnHost();
        return given > 0 ? given : Math.min(HostMemory.total(), ADDRESS_BUDGET / (neighbours * neighbours));
    }

    private static long roundUp(long bytes, long unit) {
        return Math.ceilDiv(bytes, unit) * unit;
    }

    private static MemorySegment guardOf(Arena arena) {
        return Libc.memoryAt(0, Long.MAX_VALUE, arena);
    }

    /** What one malloc took. */
    public static final class Block {
        public final long start;
        private final Arena arena;
        private final long bytes;
        private final long taken;

        private Block(Arena arena, long start, long bytes, long taken) {
            this.arena = arena;
            this.start = start;
            this.bytes = bytes;
            this.taken = taken;
        }
    }
}
