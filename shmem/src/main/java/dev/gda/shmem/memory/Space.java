package dev.gda.shmem.memory;

import dev.gda.api.Access;
import dev.gda.api.SharedMemory;
import dev.gda.api.failure.Cleanup;
import dev.gda.job.fabric.Fabric;
import dev.gda.job.fabric.PeerMemory;
import dev.gda.job.fabric.RegionSet;
import dev.gda.job.fabric.Route;
import java.lang.foreign.MemorySegment;
import java.util.ArrayList;
import java.util.List;
import java.util.Objects;
import org.jspecify.annotations.Nullable;

/**
 * Memory of one size on every PE, addressed by offset. Neighbours map all of it at once, which costs only addresses; queue
 * pairs reach the chunks registered so far, since a NIC pins what it registers. Thread-safe, but for the collective calls.
 */
public final class Space implements RemoteSpace, AutoCloseable {
    /** Offset 0 is aligned to this on every PE. */
    public static final long MAX_ALIGNMENT = 2L << 20;

    private static final long LARGEST_GROWTH = 1L << 30;

    private final Fabric fabric;
    private final LocalKeys keys;
    private final long size;
    private @Nullable SharedMemory memory;
    private long lead;
    private MemorySegment local = MemorySegment.NULL;
    private @Nullable RegionSet whole;
    private volatile List<Chunk> chunks = List.of();

    private Space(Fabric fabric, LocalKeys keys, long size) {
        this.fabric = fabric;
        this.keys = keys;
        this.size = size;
    }

    /** Reserves the addresses. Collective. */
    public static Space open(Fabric fabric, LocalKeys keys, long size, String call) {
        Space space = new Space(fabric, keys, size);
        boolean mapped = fabric.routes().to(fabric.group().rank()).mapped();
        try {
            space.whole = fabric.setup().exposeAndMap(call, device -> {
                SharedMemory memory = space.memory();
                return mapped && device.capabilities().mapsPeers()
                        ? device.register(memory, space.lead, size, Access.ALL)
                        : null;
            });
            return space;
        } catch (RuntimeException e) {
            throw Cleanup.after(e, space::close);
        }
    }

    public MemorySegment local() {
        return local;
    }

    /** Returns a PE's memory if loads and stores reach it. This may lock: keep the result. */
    public @Nullable MemorySegment mapping(int pe) {
        if (pe == fabric.group().rank()) {
            return local;
        }
        Route route = fabric.routes().to(pe);
        return route.mapped()
                ? Objects.requireNonNull(whole).of(pe).on(route.data()).mapped()
                : null;
    }

    @Override
    public PeerMemory on(int pe, long offset) {
        List<Chunk> all = chunks;
        // Chunks grow geometrically, so they are few.
        for (int i = 0; i < all.size(); i++) {
            if (offset < all.get(i).end) {
                return all.get(i).on(pe);
            }
        }
        throw new IllegalStateException("This symmetric memory has been freed");
    }

    /** Has queue pairs reach the first {@code end} bytes. Collective. */
    public void cover(long end, String call) {
        long start = covered();
        if (end <= start || fabric.routes().allMapped()) {
            return;
        }
        long wanted = Math.max(end, start + Math.min(start / 2, LARGEST_GROWTH));
        long bytes = Math.min(size, Math.ceilDiv(wanted, MAX_ALIGNMENT) * MAX_ALIGNMENT) - start;
        RegionSet regions =
                fabric.setup().exposeAndMap(call, device -> device.register(memory(), lead + start, bytes, Access.ALL));
        List<Chunk> next = new ArrayList<>(chunks);
        next.add(new Chunk(start, start + bytes, regions));
        chunks = next;
    }

    /** Deregisters the chunks that lie wholly above {@code end}, but for a small first one. Every PE does the same. */
    void uncover(long end) {
        List<Chunk> next = new ArrayList<>(chunks);
        while (!next.isEmpty() && next.getLast().start >= end && next.getLast().end > MAX_ALIGNMENT) {
            Chunk chunk = next.removeLast();
            chunks = List.copyOf(next);
            chunk.close();
            memory().discard(lead + chunk.start, chunk.end - chunk.start);
        }
    }

    /** Zeroes a range, and gives its pages back unless a NIC holds them. */
    void clear(long offset, long bytes) {
        local.asSlice(offset, pinned(offset, bytes)).fill((byte) 0);
        discard(offset, bytes);
    }

    /** Gives back the pages of a range that no NIC holds. */
    void discard(long offset, long bytes) {
        long pinned = pinned(offset, bytes);
        memory().discard(lead + offset + pinned, bytes - pinned);
    }

    long residentBytes() {
        return memory().residentBytes();
    }

    /** The memory goes first, since that ends its regions without waiting for a neighbour that has been stopped. */
    @Override
    public void close() {
        if (memory != null) {
            memory.close();
        }
        Cleanup cleanup = new Cleanup();
        chunks.forEach(chunk -> cleanup.run(chunk::close));
        chunks = List.of();
        if (whole != null) {
            cleanup.run(whole::close);
        }
        cleanup.finish();
    }

    private long pinned(long offset, long bytes) {
        return fabric.routes().pinsMemory() ? Math.clamp(covered() - offset, 0, bytes) : 0;
    }

    private long covered() {
        List<Chunk> all = chunks;
        return all.isEmpty() ? 0 : all.getLast().end;
    }

    /** Made inside the collective step, so that a failure on one PE reaches the others. */
    private SharedMemory memory() {
        if (memory == null) {
            memory = SharedMemory.reserve(size + MAX_ALIGNMENT);
            lead = -memory.segment().address() & (MAX_ALIGNMENT - 1);
            local = memory.segment().asSlice(lead, size);
        }
        return memory;
    }

    /** The part that one registration covers. */
    private final class Chunk {
        final long start;
        final long end;
        private final RegionSet regions;
        private final LocalKeys.Range range;

        // Filled without a lock: the fields of a PeerMemory are final, and two threads would compute the same.
        private final @Nullable PeerMemory[] peers =
                new PeerMemory[fabric.group().size()];

        Chunk(long start, long end, RegionSet regions) {
            this.start = start;
            this.end = end;
            this.regions = regions;
            this.range = new LocalKeys.Range(local.asSlice(start, end - start), regions.local());
            keys.add(range);
        }

        PeerMemory on(int pe) {
            PeerMemory known = peers[pe];
            if (known == null) {
                known = regions.of(pe).resolve().startingAt(start);
                peers[pe] = known;
            }
            return known;
        }

        void close() {
            keys.remove(range);
            regions.close();
        }
    }
}
