package dev.gda.shmem.memory;

import dev.gda.api.Access;
import dev.gda.api.SharedMemory;
import dev.gda.api.failure.Cleanup;
import dev.gda.api.failure.ResourceStack;
import dev.gda.api.wire.WireReader;
import dev.gda.api.wire.WireWriter;
import dev.gda.job.fabric.Fabric;
import dev.gda.job.fabric.LocalRegions;
import dev.gda.job.fabric.PeerMemory;
import dev.gda.job.fabric.PeerRegions;
import java.lang.foreign.MemorySegment;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;

/**
 * The scratch memory of all this PE's teams. It comes from a few slabs, each as large as all before it, so descriptors,
 * mappings and registrations do not grow with the teams. Each PE places a team's slot by itself, so different teams may be
 * split on different threads. Thread-safe.
 */
public final class ScratchPool implements AutoCloseable {
    private static final long PAGE = 4096;
    private static final long LARGEST_GROWTH = 1L << 30;
    private static final long LARGEST_PINNED_GROWTH = 16L << 20;

    private final Fabric fabric;
    private final LocalKeys keys;
    private final List<Slab> slabs = new ArrayList<>();

    /** By PE and number. */
    private final Map<List<Integer>, PeerMemory> imported = new HashMap<>();

    private final ResourceStack resources = new ResourceStack();
    private boolean closed;

    public ScratchPool(Fabric fabric, LocalKeys keys) {
        this.fabric = fabric;
        this.keys = keys;
    }

    /** Takes zeroed memory. Only {@code networked} memory is registered with NICs, which pin it. Not collective. */
    public synchronized Slot take(long bytes, boolean networked) {
        requireOpen();
        long total = 0;
        for (Slab slab : slabs) {
            long offset = slab.networked == networked ? slab.allocator.find(bytes, PAGE) : Allocator.FULL;
            if (offset != Allocator.FULL) {
                return new Slot(slab, offset, bytes);
            }
            total += slab.networked == networked ? slab.memory.segment().byteSize() : 0;
        }
        long slot = Math.ceilDiv(bytes, PAGE) * PAGE;
        long size = isPinned(networked)
                ? Math.max(slot, Math.min(total, LARGEST_PINNED_GROWTH))
                : Math.max(4 * slot, Math.min(total, LARGEST_GROWTH));
        return new Slot(addSlab(size, networked), 0, bytes);
    }

    /** Returns the slot that a PE has described, which has {@code bytes}. It is mapped now if it can be. */
    public synchronized PeerMemory importSlot(int pe, WireReader description, long bytes) {
        requireOpen();
        List<Integer> name = List.of(pe, description.getInt());
        byte[] descriptor = description.getBytes();
        PeerMemory slab = imported.computeIfAbsent(
                name,
                _ -> resources
                        .add(fabric.setup().peerRegions(pe, descriptor), PeerRegions::close)
                        .resolve());
        return slab.slice(description.getLong(), bytes);
    }

    @Override
    public synchronized void close() {
        closed = true;
        resources.close();
    }

    private Slab addSlab(long bytes, boolean networked) {
        SharedMemory memory = SharedMemory.reserve(bytes);
        try {
            LocalRegions regions = fabric.setup()
                    .register(device -> networked || device.capabilities().mapsPeers()
                            ? device.register(memory, 0, bytes, Access.ALL)
                            : null);
            resources.add(memory::close);
            if (networked) {
                keys.add(new LocalKeys.Range(memory.segment(), regions));
            }
            slabs.add(new Slab(slabs.size(), memory, regions.descriptor(), new Allocator(bytes), networked));
            return slabs.getLast();
        } catch (RuntimeException e) {
            throw Cleanup.after(e, memory::close);
        }
    }

    private boolean isPinned(boolean networked) {
        return networked && fabric.routes().pinsMemory();
    }

    private void requireOpen() {
        if (closed) {
            throw new IllegalStateException("This Shmem is closed");
        }
    }

    /** One team's scratch memory on this PE. */
    public final class Slot {
        private final Slab slab;
        private final long offset;
        private final MemorySegment segment;

        private Slot(Slab slab, long offset, long bytes) {
            slab.allocator.take(offset, bytes);
            this.slab = slab;
            this.offset = offset;
            this.segment = slab.memory.segment().asSlice(offset, bytes);
        }

        public MemorySegment segment() {
            return segment;
        }

        /** Returns what a peer passes to {@link #importSlot}. */
        public WireWriter describe() {
            return new WireWriter()
                    .putInt(slab.number)
                    .putBytes(slab.descriptor)
                    .putLong(offset);
        }

        /** Gives the memory back, once. No peer's write may still be on its way. */
        public void release() {
            synchronized (ScratchPool.this) {
                if (closed) {
                    return;
                } else if (isPinned(slab.networked)) {
                    segment.fill((byte) 0);
                } else {
                    slab.memory.discard(offset, segment.byteSize());
                }
                slab.allocator.release(offset, segment.byteSize());
            }
        }
    }

    @SuppressWarnings("ArrayRecordComponent") // never compared
    private record Slab(int number, SharedMemory memory, byte[] descriptor, Allocator allocator, boolean networked) {}
}
