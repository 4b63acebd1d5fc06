package dev.gda.gin;

import dev.gda.api.Access;
import dev.gda.api.GdaException;
import dev.gda.api.GpuMemory;
import dev.gda.api.RemoteRegion;
import dev.gda.api.failure.Cleanup;
import dev.gda.api.os.MemoryFile;
import dev.gda.job.fabric.Path;
import dev.gda.job.fabric.RegionSet;
import dev.gda.job.fabric.Route;
import java.lang.foreign.MemorySegment;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Set;
import org.jspecify.annotations.Nullable;

/**
 * Memory that all ranks have registered together, each its own piece. Operations name a place by window and byte
 * offset. It lives until it or its {@link Gin} is closed. Thread-safe.
 */
public final class Window implements AutoCloseable {
    /**
     * A peer's piece, with all that an operation needs.
     *
     * @param address its first byte
     * @param size its length
     * @param key the remote key on the peer's data path
     * @param atomicKey the remote key on its path for atomics
     * @param writable whether puts and signals may land in it
     * @param mapped the memory, if it may be read and written directly
     * @param atomicsMapped the memory, if atomics may be applied to it directly too
     */
    record Piece(
            long address,
            long size,
            int key,
            int atomicKey,
            boolean writable,
            @Nullable MemorySegment mapped,
            @Nullable MemorySegment atomicsMapped) {}

    /** The number of a context's own window. */
    static final int INTERNAL = -1;

    final long address;
    final RegionSet regionSet;

    /** Null for GPU memory. */
    final @Nullable MemorySegment host;

    private final Gin gin;
    private final int number;
    private final long size;
    private final @Nullable MemoryFile owned;
    private final Runnable stopCounting;

    // Read without a lock: a piece has only final fields, and a thread that misses one resolves it again.
    private final @Nullable Piece[] pieces;
    private volatile boolean released;

    private Window(
            Gin gin,
            int number,
            RegionSet regionSet,
            long address,
            long size,
            @Nullable MemorySegment host,
            @Nullable MemoryFile owned) {
        this.gin = gin;
        this.number = number;
        this.regionSet = regionSet;
        this.address = address;
        this.size = size;
        this.host = host;
        this.owned = owned;
        this.stopCounting = owned == null ? () -> {} : gin.fabric.countUntouched(() -> size - owned.residentBytes());
        this.pieces = new Piece[gin.size()];
    }

    static Window allocate(Gin gin, int number, String call, long bytes) {
        gin.fabric.check();
        gin.fabric.requireMemory(call, bytes);
        // Allocated inside the collective, so that a rank that cannot do it fails it for all.
        List<MemoryFile> made = new ArrayList<>();
        try {
            RegionSet regionSet = gin.fabric.expose(call, device -> {
                if (made.isEmpty()) {
                    made.add(MemoryFile.create(bytes));
                }
                return device.register(made.getFirst(), 0, bytes, Access.ALL);
            });
            MemorySegment memory = made.getFirst().segment();
            return new Window(gin, number, regionSet, memory.address(), bytes, memory, made.getFirst());
        } catch (RuntimeException e) {
            made.forEach(MemoryFile::close);
            throw e;
        }
    }

    static Window register(Gin gin, int number, MemorySegment memory) {
        gin.fabric.check();
        Set<Access> rights = memory.isReadOnly() ? Set.of(Access.READ) : Access.ALL;
        RegionSet regionSet = gin.fabric.expose("Gin.register", device -> device.register(memory, rights));
        return new Window(gin, number, regionSet, memory.address(), memory.byteSize(), memory, null);
    }

    static Window register(Gin gin, int number, GpuMemory memory) {
        gin.fabric.check();
        RegionSet regionSet = gin.fabric.expose(
                "Gin.register of GPU memory",
                device -> device.capabilities().gpuMemory() ? device.register(memory, Access.ALL) : null);
        return new Window(gin, number, regionSet, memory.address(), memory.size(), null, null);
    }

    /** Returns the length of this rank's piece. */
    public long size() {
        return size;
    }

    /** Returns the length of a peer's piece. */
    public long size(int peer) {
        return piece(gin, peer).size();
    }

    /**
     * Returns this rank's piece.
     *
     * @throws IllegalStateException if it is GPU memory
     */
    public MemorySegment segment() {
        requireUsableIn(gin);
        if (host == null) {
            throw new IllegalStateException(this + " is GPU memory, which the CPU cannot read. Copy it to the host.");
        }
        return host;
    }

    /**
     * Returns a peer's piece for plain loads and stores, or null if it is not mapped here. Stores to it count as puts on
     * the storing thread's contexts: a later signal or barrier vouches for them.
     */
    public @Nullable MemorySegment mapped(int peer) {
        return piece(gin, peer).mapped();
    }

    /**
     * Releases the window, and frees its memory if it came from {@link Gin#allocate}. Collective. It first completes the
     * calling thread's operations; other threads must have {@link GinContext#quiet completed} theirs on this window.
     */
    @Override
    public void close() {
        gin.release(this);
    }

    @Override
    public String toString() {
        return number == INTERNAL ? "a context's signals" : "window " + number;
    }

    Piece piece(Gin user, int peer) {
        requireUsableIn(user);
        if (peer < 0 || peer >= pieces.length) {
            throw noSuchPeer(peer, pieces.length);
        }
        Piece piece = pieces[peer];
        return piece != null ? piece : resolve(peer);
    }

    int localKey(Path path) {
        if (host == null) {
            requireGpuSupport(path);
        }
        return regionSet.local().key(path);
    }

    boolean isCallersHostMemory() {
        return owned == null && host != null;
    }

    boolean isReleased() {
        return released;
    }

    void requireUsableIn(Gin user) {
        if (user != gin || released) {
            throw unusable();
        }
    }

    /** Checks a range of a piece that has {@code length} bytes. */
    void checkRange(int rank, long length, long offset, long bytes) {
        if ((offset | bytes) < 0 || bytes > length - offset) {
            throw outside(rank, length, offset, bytes);
        }
    }

    synchronized void free() {
        released = true;
        stopCounting.run();
        Arrays.fill(pieces, null);
        Cleanup cleanup = new Cleanup().run(regionSet::close);
        if (owned != null) {
            cleanup.run(owned::close);
        }
        cleanup.finish();
    }

    static IllegalArgumentException noSuchPeer(int peer, int ranks) {
        return new IllegalArgumentException("There is no rank " + peer + ": ranks go from 0 to " + (ranks - 1));
    }

    private synchronized Piece resolve(int peer) {
        gin.fabric.check();
        Route route = gin.fabric.route(peer);
        if (host == null) {
            requireGpuSupport(route.data());
            requireGpuSupport(route.atomics());
        }
        RemoteRegion data = regionSet.remote(peer, route.data());
        int atomicKey = regionSet.remote(peer, route.atomics()).key();
        MemorySegment mapped = !route.mapped() ? null : peer == gin.rank() && owned != null ? host : data.mapped();
        Piece piece = new Piece(
                data.address(),
                data.size(),
                data.key(),
                atomicKey,
                data.rights().contains(Access.WRITE),
                mapped,
                route.cpuAtomics() ? mapped : null);
        pieces[peer] = piece;
        return piece;
    }

    private void requireGpuSupport(Path path) {
        if (!gin.fabric.devices().get(path.device()).capabilities().gpuMemory()) {
            throw new GdaException(this + " is GPU memory, which "
                    + gin.fabric.devices().get(path.device()) + " cannot reach. Use an RDMA provider for this peer.");
        }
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
