package dev.gda.shmem.memory;

import dev.gda.api.Access;
import dev.gda.api.failure.Cleanup;
import dev.gda.api.os.MemoryFile;
import dev.gda.job.Group;
import dev.gda.job.fabric.Fabric;
import dev.gda.job.fabric.RegionSet;
import java.lang.foreign.MemorySegment;
import java.util.ArrayList;
import java.util.List;
import java.util.Objects;
import java.util.stream.IntStream;
import org.jspecify.annotations.Nullable;

/**
 * Memory of one size on every PE of a group, addressed by offset. Neighbours map all of it at once, which costs only
 * addresses; queue pairs reach the {@link Chunk}s registered so far, since a NIC pins what it registers. PEs are
 * numbered as in the world. Thread-safe, but for the collective calls.
 */
public final class Space implements AutoCloseable {
    /** Offset 0 is aligned to this on every PE. */
    public static final long MAX_ALIGNMENT = 2L << 20;

    private static final long LARGEST_GROWTH = 1L << 30;

    private final Fabric fabric;
    private final Group group;
    private final LocalKeys keys;
    private final long size;
    private final boolean needsChunks;
    private @Nullable MemoryFile file;
    private long lead;
    private MemorySegment local = MemorySegment.NULL;
    private @Nullable RegionSet whole;
    private volatile List<Chunk> chunks = List.of();

    private Space(Fabric fabric, Group group, LocalKeys keys, long size) {
        this.fabric = fabric;
        this.group = group;
        this.keys = keys;
        this.size = size;
        // One pair that lacks the short cut means that every PE has such a peer.
        this.needsChunks = IntStream.range(0, group.size())
                .anyMatch(rank -> !fabric.route(group.jobRank(rank)).cpuAtomics());
    }

    /** Reserves the addresses. Collective. */
    public static Space open(Fabric fabric, Group group, LocalKeys keys, long size, String call) {
        Space space = new Space(fabric, group, keys, size);
        try {
            space.whole = fabric.expose(group, call, device -> {
                MemoryFile memory = space.file();
                return device.capabilities().mapsPeers() ? device.register(memory, space.lead, size, Access.ALL) : null;
            });
            return space;
        } catch (RuntimeException e) {
            space.close();
            throw e;
        }
    }

    public MemorySegment local() {
        return local;
    }

    /** Returns a PE's memory if loads and stores reach it. This may lock and map: keep the result. */
    public @Nullable MemorySegment mapping(int pe) {
        if (pe == fabric.group().rank()) {
            return local;
        }
        return fabric.route(pe).mapped()
                ? Objects.requireNonNull(whole)
                        .remote(pe, fabric.route(pe).data())
                        .mapped()
                : null;
    }

    public Chunk chunkAt(long offset) {
        List<Chunk> all = chunks;
        // Chunks grow geometrically, so they are few.
        for (int i = 0; i < all.size(); i++) {
            if (offset < all.get(i).end()) {
                return all.get(i);
            }
        }
        throw new IllegalStateException("This symmetric memory has been freed");
    }

    /** Has queue pairs reach the first {@code end} bytes. Collective. */
    public void cover(long end, String call) {
        long start = covered();
        if (!needsChunks || end <= start) {
            return;
        }
        long wanted = Math.max(end, start + Math.min(start / 2, LARGEST_GROWTH));
        long bytes = Math.min(size, Math.ceilDiv(wanted, MAX_ALIGNMENT) * MAX_ALIGNMENT) - start;
        RegionSet regionSet =
                fabric.expose(group, call, device -> device.register(file(), lead + start, bytes, Access.ALL));
        long address = local.address() + start;
        LocalKeys.Range range = new LocalKeys.Range(address, address + bytes, regionSet.local(), true);
        keys.add(range);
        List<Chunk> next = new ArrayList<>(chunks);
        next.add(new Chunk(fabric, start, start + bytes, regionSet, range));
        chunks = next;
    }

    /** Deregisters the chunks that lie wholly above {@code end}, but for a small first one. Every PE does the same. */
    public void uncover(long end) {
        List<Chunk> next = new ArrayList<>(chunks);
        while (!next.isEmpty()
                && next.getLast().start() >= end
                && next.getLast().end() > MAX_ALIGNMENT) {
            Chunk chunk = next.removeLast();
            chunks = List.copyOf(next);
            chunk.close(keys);
            file().discard(lead + chunk.start(), chunk.end() - chunk.start());
        }
    }

    /** Zeroes a range, and gives its pages back unless a NIC holds them. */
    public void clear(long offset, long bytes) {
        local.asSlice(offset, pinned(offset, bytes)).fill((byte) 0);
        discard(offset, bytes);
    }

    /** Gives back the pages of a range that no NIC holds. */
    public void discard(long offset, long bytes) {
        long pinned = pinned(offset, bytes);
        file().discard(lead + offset + pinned, bytes - pinned);
    }

    public long residentBytes() {
        return file().residentBytes();
    }

    @Override
    public void close() {
        Cleanup cleanup = new Cleanup();
        List<Chunk> open = chunks;
        chunks = List.of();
        open.forEach(chunk -> cleanup.run(() -> chunk.close(keys)));
        if (whole != null) {
            cleanup.run(whole::close);
        }
        if (file != null) {
            cleanup.run(file::close);
        }
        cleanup.finish();
    }

    private long pinned(long offset, long bytes) {
        return fabric.pinsMemory() ? Math.clamp(covered() - offset, 0, bytes) : 0;
    }

    private long covered() {
        List<Chunk> all = chunks;
        return all.isEmpty() ? 0 : all.getLast().end();
    }

    /** Made inside the collective step, so that a failure on one PE reaches the others. */
    private MemoryFile file() {
        if (file == null) {
            file = MemoryFile.create(size + MAX_ALIGNMENT);
            lead = -file.segment().address() & (MAX_ALIGNMENT - 1);
            local = file.segment().asSlice(lead, size);
        }
        return file;
    }
}
