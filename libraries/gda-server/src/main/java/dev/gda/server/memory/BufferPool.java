package dev.gda.server.memory;

import dev.gda.api.Access;
import dev.gda.api.Device;
import dev.gda.api.GdaException;
import dev.gda.api.Region;
import dev.gda.api.SharedMemory;
import dev.gda.api.os.Arenas;
import dev.gda.server.NodeCounter;
import dev.gda.server.observe.Tally;
import java.lang.foreign.MemorySegment;
import java.util.HashSet;
import java.util.LinkedHashSet;
import java.util.Map;
import java.util.SequencedSet;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;

/**
 * Small buffers, in powers of two, cut from slabs that are allocated and registered once. Slabs grow with the demand,
 * since a NIC pins each whole. Thread-safe.
 */
public final class BufferPool implements AutoCloseable {
    public static final int LARGEST = 1 << 20;

    private static final int SMALLEST = 64;
    private static final long SMALLEST_SLAB = 256 << 10;
    private static final long LARGEST_SLAB = 32 << 20;

    /** By the logarithm of their size; those that peers may map come after all the others. */
    private final SizeClass[] classes = new SizeClass[2 * Integer.SIZE];

    private final Set<Slab> slabs = new HashSet<>();
    private final long limit;
    private final Tally tally;
    private long reserved;
    private boolean closed;

    public BufferPool(long limit, Tally tally) {
        this.limit = limit;
        this.tally = tally;
        for (int i = 0; i < classes.length; i++) {
            classes[i] = new SizeClass();
        }
    }

    /** A peer that maps a chunk could reach its whole slab, so {@code mappable} ones have slabs of their own. */
    public synchronized Chunk take(long bytes, boolean mappable) {
        if (closed) {
            throw new IllegalStateException("This node is closed");
        }
        int log = Long.SIZE - Long.numberOfLeadingZeros(Math.max(SMALLEST, bytes) - 1);
        SizeClass sizeClass = classes[log + (mappable ? Integer.SIZE : 0)];
        Slab slab = sizeClass.withRoom.isEmpty() ? grow(sizeClass, 1 << log) : sizeClass.withRoom.getFirst();
        if (slab.used++ == 0) {
            sizeClass.idle -= slab.bytes;
        }
        boolean fresh = slab.returned == 0;
        int index = fresh ? slab.untouched++ : slab.free[--slab.returned];
        if (slab.used == slab.free.length) {
            sizeClass.withRoom.remove(slab);
        }
        return new Chunk(slab, index, (long) index << log, bytes, fresh);
    }

    @Override
    public void close() {
        Set<Slab> all;
        synchronized (this) {
            closed = true;
            all = Set.copyOf(slabs);
            all.forEach(this::forget);
        }
        all.forEach(Slab::close);
    }

    private Slab grow(SizeClass sizeClass, int chunkBytes) {
        long wanted = Math.clamp(sizeClass.reserved, Math.max(SMALLEST_SLAB, chunkBytes), LARGEST_SLAB);
        int chunks = (int) (Math.min(wanted, limit - reserved) / chunkBytes);
        if (chunks == 0) {
            throw new GdaException("Cannot allocate a buffer: the pool of small buffers has reached its " + limit
                    + " bytes. Close buffers, cut them from one larger than 1 MiB, or raise GDA_SERVER_POOL.");
        }
        Slab slab = new Slab(sizeClass, chunks, chunkBytes);
        slabs.add(slab);
        sizeClass.withRoom.add(slab);
        count(slab, slab.bytes);
        return slab;
    }

    /** Returns whether the slab is to be closed. Some empty ones stay, for the next burst. */
    private synchronized boolean giveBack(Slab slab, int index) {
        if (closed) {
            return false;
        }
        slab.free[slab.returned++] = index;
        slab.sizeClass.withRoom.add(slab);
        if (--slab.used == 0) {
            slab.sizeClass.idle += slab.bytes;
        }
        boolean spare = slab.used == 0 && (slab.sizeClass.idle > LARGEST_SLAB || reserved > limit / 2);
        if (spare) {
            forget(slab);
        }
        return spare;
    }

    private void forget(Slab slab) {
        slabs.remove(slab);
        slab.sizeClass.withRoom.remove(slab);
        count(slab, -slab.bytes);
    }

    private void count(Slab slab, long change) {
        slab.sizeClass.idle += change;
        slab.sizeClass.reserved += change;
        reserved += change;
        tally.add(NodeCounter.POOL_BYTES, change);
    }

    /** A part of a slab, until it is freed. */
    public final class Chunk {
        public final MemorySegment memory;
        private final Slab slab;
        private final int index;
        private final long offset;
        private final boolean fresh;

        private Chunk(Slab slab, int index, long offset, long bytes, boolean fresh) {
            this.slab = slab;
            this.index = index;
            this.offset = offset;
            this.fresh = fresh;
            this.memory = slab.memory.segment().asSlice(offset, bytes);
        }

        /** Uses the slab's registration, which gives peers no rights. */
        public ServedMemory.Placement placement(Device device) {
            Region region =
                    slab.regions.computeIfAbsent(device, _ -> device.register(slab.memory, 0, slab.bytes, Access.NONE));
            return new ServedMemory.Placement(memory.address(), region.key());
        }

        /** Call it once. */
        public void free() {
            if (giveBack(slab, index)) {
                slab.close();
            }
        }

        void zero() {
            if (!fresh) {
                memory.fill((byte) 0);
            }
        }

        Region register(Device device, Set<Access> rights) {
            return device.register(slab.memory, offset, memory.byteSize(), rights);
        }
    }

    private static final class SizeClass {
        final SequencedSet<Slab> withRoom = new LinkedHashSet<>();
        long reserved;

        /** The bytes of its empty slabs. */
        long idle;
    }

    private static final class Slab {
        final SizeClass sizeClass;
        final long bytes;
        final SharedMemory memory;
        final Map<Device, Region> regions = new ConcurrentHashMap<>();
        final int[] free;
        int returned;
        int untouched;
        int used;

        Slab(SizeClass sizeClass, int chunks, int chunkBytes) {
            this.sizeClass = sizeClass;
            this.bytes = (long) chunks * chunkBytes;
            this.memory = SharedMemory.allocate(bytes);
            this.free = new int[chunks];
        }

        /** That closes its regions too. */
        void close() {
            Arenas.closeEventually(memory::close);
        }
    }
}
