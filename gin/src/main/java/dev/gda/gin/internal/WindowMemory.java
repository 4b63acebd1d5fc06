package dev.gda.gin.internal;

import dev.gda.api.Access;
import dev.gda.api.Device;
import dev.gda.api.GdaException;
import dev.gda.api.GpuMemory;
import dev.gda.api.SharedMemory;
import dev.gda.api.failure.Cleanup;
import dev.gda.api.os.FileBacking;
import dev.gda.job.fabric.Fabric;
import dev.gda.job.fabric.GpuDevices;
import dev.gda.job.fabric.PeerMemory;
import dev.gda.job.fabric.Rail;
import dev.gda.job.fabric.RegionSet;
import dev.gda.job.fabric.Route;
import java.lang.foreign.MemorySegment;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Objects;
import java.util.Set;
import org.jspecify.annotations.Nullable;

/** The memory of a window on all ranks, and the checks of an operation on it. The factories are collective. Thread-safe. */
public final class WindowMemory {
    public final long address;
    public final long size;
    public final RegionSet regions;

    /** Null for GPU memory. */
    public final @Nullable MemorySegment host;

    /** Null also for a mapped file: a load would give zeros past its end if it shrinks, and only a provider checks. */
    final @Nullable MemorySegment loadable;

    private final Fabric fabric;
    private final int rank;
    private final String name;
    private final @Nullable SharedMemory owned;
    private final Runnable stopCounting;

    // Read without a lock: a piece has only final fields, and a thread that misses one resolves it again.
    private final @Nullable PeerMemory[] pieces;
    private volatile boolean released;

    private WindowMemory(
            Fabric fabric,
            String name,
            RegionSet regions,
            long address,
            long size,
            @Nullable MemorySegment host,
            @Nullable SharedMemory owned) {
        this.fabric = fabric;
        this.rank = fabric.group().rank();
        this.name = name;
        this.regions = regions;
        this.address = address;
        this.size = size;
        this.host = host;
        this.loadable = host == null || (owned == null && isFile(host)) ? null : host;
        this.owned = owned;
        this.stopCounting =
                owned == null ? () -> {} : fabric.setup().countUntouched(() -> size - owned.residentBytes());
        this.pieces = new PeerMemory[fabric.group().size()];
    }

    public static WindowMemory allocate(Fabric fabric, String name, String call, long bytes) {
        fabric.setup().requireMemory(call, bytes);
        // Allocated inside the collective, so that a rank that cannot do it fails it for all.
        List<SharedMemory> made = new ArrayList<>();
        try {
            RegionSet regions = fabric.setup().exposeAndMap(call, device -> {
                if (made.isEmpty()) {
                    made.add(SharedMemory.reserve(bytes));
                }
                return device.register(made.getFirst(), 0, bytes, Access.ALL);
            });
            MemorySegment memory = made.getFirst().segment();
            return new WindowMemory(fabric, name, regions, memory.address(), bytes, memory, made.getFirst());
        } catch (RuntimeException e) {
            throw Cleanup.after(e, () -> made.forEach(SharedMemory::close));
        }
    }

    public static WindowMemory register(Fabric fabric, String name, MemorySegment memory) {
        Set<Access> rights = memory.isReadOnly() ? Set.of(Access.READ) : Access.ALL;
        RegionSet regions = fabric.setup().exposeAndMap("Gin.register", device -> device.register(memory, rights));
        return new WindowMemory(fabric, name, regions, memory.address(), memory.byteSize(), memory, null);
    }

    public static WindowMemory register(Fabric fabric, String name, GpuMemory memory) {
        String call = "Gin.register of GPU memory";
        GpuDevices devices = fabric.openGpuDevices(call);
        RegionSet regions = devices.expose(call, memory);
        devices.noteOwn(regions);
        return new WindowMemory(fabric, name, regions, memory.address(), memory.size(), null, null);
    }

    public MemorySegment segment() {
        requireUsableIn(fabric);
        if (host == null) {
            throw new IllegalStateException(this + " is GPU memory, which the CPU cannot read. Copy it to the host.");
        }
        return host;
    }

    public PeerMemory piece(Fabric user, int peer) {
        requireUsableIn(user);
        checkPeer(peer, pieces.length);
        PeerMemory piece = pieces[peer];
        return piece != null ? piece : resolve(peer);
    }

    /** Returns a peer's piece, after checking a range that is to be written. */
    public PeerMemory writable(Fabric user, int peer, long offset, long bytes) {
        PeerMemory piece = piece(user, peer);
        checkRange(peer, piece.size(), offset, bytes);
        if (!piece.writable()) {
            throw readOnly(peer);
        }
        return piece;
    }

    /** Returns a peer's piece, after checking a signal word in it. */
    public PeerMemory signalWord(Fabric user, int peer, long offset) {
        PeerMemory piece = writable(user, peer, offset, Long.BYTES);
        checkAligned(piece.address(), offset);
        if (!piece.takesAtomics()) {
            throw new IllegalArgumentException("Cannot signal in " + this + ": on rank " + peer
                    + " it is a mapped file, which takes no atomics. Keep the signal in other memory.");
        }
        return piece;
    }

    /** Checks a range of this rank's piece. */
    public void checkOwn(Fabric user, long offset, long bytes) {
        requireUsableIn(user);
        checkRange(rank, size, offset, bytes);
    }

    /** Checks a range of a piece that has {@code length} bytes. */
    public void checkRange(int rank, long length, long offset, long bytes) {
        if ((offset | bytes) < 0 || bytes > length - offset) {
            throw outside(rank, length, offset, bytes);
        }
    }

    public void checkAligned(long start, long offset) {
        if (((start + offset) & (Long.BYTES - 1)) != 0) {
            throw new IllegalArgumentException(
                    "A signal must be aligned to 8 bytes, and offset " + offset + " of " + this + " is not");
        }
    }

    public static void checkPeer(int peer, int ranks) {
        if (peer < 0 || peer >= ranks) {
            throw noSuchPeer(peer, ranks);
        }
    }

    public void requireUsableIn(Fabric user) {
        if (user != fabric || released) {
            throw unusable();
        }
    }

    /** Returns the lkey for a post on {@code rail}. */
    int localKey(Rail rail) {
        if (host == null) {
            requireGpuSupport(rail);
        } else if (!host.scope().isAlive()) {
            // The key would fail the queue pair, and with it the context's other work.
            throw new IllegalStateException("Cannot use " + this + ": its memory's arena has been closed");
        }
        return regions.local().key(rail);
    }

    /** Returns whether it is the library's memory, which neighbours can map. It is the same on all ranks. */
    boolean isShared() {
        return owned != null;
    }

    boolean isCallersHostMemory() {
        return owned == null && host != null;
    }

    public boolean isReleased() {
        return released;
    }

    /**
     * Ends the window on this rank alone; it can be repeated. What another thread is using in I/O is unmapped when that
     * ends, which harms nothing, since no later window shares it.
     */
    public synchronized void free() {
        if (owned == null) {
            regions.local().close(); // first, since it may refuse: the caller frees this memory next
        }
        released = true;
        stopCounting.run();
        Arrays.fill(pieces, null);
        regions.close(owned);
    }

    public IllegalArgumentException readOnly(int rank) {
        return new IllegalArgumentException("Cannot write to " + this + ", which is read-only on rank " + rank);
    }

    @Override
    public String toString() {
        return name;
    }

    private PeerMemory resolve(int peer) {
        fabric.failure().check();
        Route route = fabric.routes().to(peer);
        if (host == null) {
            requireGpuSupport(route.data());
            requireGpuSupport(route.atomics());
        }
        PeerMemory piece = regions.of(peer).resolve();
        if (host == null) {
            gpuDevices().note(regions, peer);
        }
        if (peer == rank && owned != null && route.mapped()) {
            piece = piece.mappedAt(owned.segment(), route.cpuAtomics());
        }
        pieces[peer] = piece;
        return piece;
    }

    private static boolean isFile(MemorySegment memory) {
        try (FileBacking file = FileBacking.find(memory)) {
            return file != null;
        }
    }

    private GpuDevices gpuDevices() {
        return Objects.requireNonNull(fabric.gpuDevices());
    }

    private void requireGpuSupport(Rail rail) {
        Device device = gpuDevices().routes.device(rail);
        if (!device.capabilities().gpuMemory()) {
            throw new GdaException(this + " is GPU memory, which " + device
                    + " cannot reach. Put gda-gpu on the path, or use an RDMA provider.");
        }
    }

    private static IllegalArgumentException noSuchPeer(int peer, int ranks) {
        return new IllegalArgumentException("There is no rank " + peer + ": ranks go from 0 to " + (ranks - 1));
    }

    private RuntimeException unusable() {
        return released
                ? new IllegalStateException("Cannot use " + this + ": it has been released")
                : new IllegalArgumentException("Cannot use " + this + ": it belongs to another Gin");
    }

    private IndexOutOfBoundsException outside(int rank, long length, long offset, long bytes) {
        return new IndexOutOfBoundsException(bytes + " bytes at offset " + offset + " do not lie in " + this
                + ", which has " + length + " bytes on rank " + rank);
    }
}
