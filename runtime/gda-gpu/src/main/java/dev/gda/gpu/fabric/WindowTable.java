package dev.gda.gpu.fabric;

import static dev.gda.gpu.layout.Headers.TYPES;

import dev.gda.api.Access;
import dev.gda.api.GdaException;
import dev.gda.api.GdaTimeoutException;
import dev.gda.api.PeerFailedException;
import dev.gda.api.RemoteRegion;
import dev.gda.api.failure.Cleanup;
import dev.gda.api.wire.WireReader;
import dev.gda.api.wire.WireWriter;
import dev.gda.gpu.GpuBuffer;
import dev.gda.gpu.KernelArgument;
import dev.gda.gpu.driver.GpuExport;
import dev.gda.gpu.driver.HostAtomics;
import dev.gda.gpu.driver.SharedContext;
import dev.gda.gpu.layout.CValue;
import dev.gda.job.fabric.AtomicMode;
import dev.gda.job.fabric.GpuDevices;
import dev.gda.job.fabric.RegionSet;
import dev.gda.job.fabric.Route;
import java.lang.foreign.MemorySegment;
import java.util.List;
import java.util.Objects;
import java.util.function.Supplier;
import java.util.stream.IntStream;
import org.jspecify.annotations.Nullable;

/** A window as kernels see it: a {@code gda::Window} of window.h, with a piece for each rank. Thread-safe. */
public final class WindowTable implements KernelArgument {
    private static final long READ_ONLY = TYPES.constant("READ_ONLY");
    private static final long ATOMICS_BY_NIC = TYPES.constant("ATOMICS_BY_NIC");
    private static final long ATOMICS_MAPPED = TYPES.constant("ATOMICS_MAPPED");

    private final GpuRoutes routes;
    private final RegionSet regions;
    private final GpuResources resources;
    private final long[] mapped;
    private final boolean[] hasAtomics;
    private final CValue struct = TYPES.create("Window");
    private long[] words = {};
    private @Nullable GpuExport export;
    private @Nullable RegionSet relaxed;
    private boolean atomicsEverywhere;
    private volatile boolean needsProxy;
    private volatile Runnable awaitKernels = () -> {};
    private volatile boolean closed;

    private WindowTable(GpuRoutes routes, RegionSet regions) {
        this.routes = routes;
        this.regions = regions;
        this.resources = routes.newResources();
        this.mapped = new long[routes.size()];
        this.hasAtomics = new boolean[routes.size()];
        regions.beforeClose(this::closeWithRegions);
    }

    /** What a window in GPU memory is for. */
    public enum Use {
        /** Only kernels that map a piece use atomics on it, so they need not mind any others. */
        OWN_WORDS,
        /** Puts land in order, as a fence of OpenSHMEM needs. */
        ORDERED_PUTS,
        /** Only signals order its puts, so NICs may write those with relaxed ordering. */
        UNORDERED_PUTS
    }

    static WindowTable onGpu(GpuRoutes routes, String call, RegionSet regions, GpuBuffer buffer, Use use) {
        WindowTable table = new WindowTable(routes, regions);
        GpuExport own = routes.context.export(buffer.address(), buffer.size());
        table.export = own;
        try {
            List<GpuExport> exports = routes
                    .fabric
                    .setup()
                    .agree(call, () -> new WireWriter().putBytes(own.describe(routes.hasMappedNeighbour())))
                    .stream()
                    .map(in -> new GpuExport(in.getBytes()))
                    .toList();
            table.atomicsEverywhere = routes.fabric.setup().agree(call, () -> table.attach(exports)).stream()
                    .allMatch(WireReader::getBoolean);
            table.needsProxy = !table.atomicsEverywhere;
            table.relaxed =
                    use == Use.UNORDERED_PUTS ? routes.devices.exposeRelaxed(call, regions, buffer.memory()) : null;
            return routes.together(call, () -> table.describeGpu(buffer, exports, use == Use.OWN_WORDS), _ -> {});
        } catch (RuntimeException e) {
            throw Cleanup.after(e, table::close);
        }
    }

    /** Memory that no other rank's kernels map, which may be on the GPU on some ranks and on the host on others. */
    static WindowTable forQueuePairs(
            GpuRoutes routes, String call, RegionSet regions, @Nullable MemorySegment onHost, GpuBuffer onGpu) {
        WindowTable table = new WindowTable(routes, regions);
        return table.describe(
                call,
                () -> onHost == null
                        ? table.describeUnmapped(onGpu.address(), onGpu.size(), onGpu.address())
                        : table.describeUnmapped(table.resources.pin(onHost), onHost.byteSize(), onHost.address()));
    }

    static WindowTable onHost(GpuRoutes routes, String call, RegionSet regions, MemorySegment memory) {
        WindowTable table = new WindowTable(routes, regions);
        return table.describe(call, () -> table.describeHost(memory));
    }

    /** Returns whether kernels reach this peer's piece with loads and stores. */
    public boolean isMapped(int peer) {
        return mapped[Objects.checkIndex(peer, mapped.length)] != 0;
    }

    @Override
    public long[] words() {
        if (closed) {
            throw new IllegalStateException("This window has been released");
        }
        return words.clone();
    }

    public boolean isClosed() {
        return closed;
    }

    /** Makes it a user's window, which launches know, and which the host can close while kernels still use it. */
    void offerToKernels(Runnable awaitKernels) {
        this.awaitKernels = awaitKernels;
        resources.add(SharedContext.OWNERS.add(words, routes, false));
    }

    void onClose(Runnable step) {
        resources.add(step);
    }

    /** Returns the {@code gda::Window}. */
    CValue struct() {
        return struct;
    }

    /** Returns whether all ranks' kernels have their own atomics on all pieces. */
    boolean hasAtomicsEverywhere() {
        return atomicsEverywhere;
    }

    /** Returns whether using it may take a queue pair. */
    boolean needsProxy() {
        return needsProxy;
    }

    RegionSet regions() {
        return regions;
    }

    public void close() {
        closed = true;
        GpuExport own = export;
        if (own == null) {
            resources.close();
            return;
        }
        // Every rank lets go of its neighbours' memory before it waits for them to let go of its own.
        Cleanup cleanup = new Cleanup();
        if (relaxed != null) {
            cleanup.run(relaxed::close);
        }
        cleanup.run(resources::close);
        IntStream.range(0, mapped.length).forEach(peer -> cleanup.run(regions.of(peer)::close));
        cleanup.run(routes.context::finishDetaching).run(own::close).finish();
        routes.awaitSafeToFree(own);
    }

    private void closeWithRegions() {
        try {
            if (!closed) {
                awaitKernels.run();
            }
        } finally {
            close();
        }
    }

    private WindowTable describe(String call, Supplier<WindowTable> step) {
        try {
            return routes.together(call, step, _ -> {});
        } catch (RuntimeException e) {
            throw Cleanup.after(e, this::close);
        }
    }

    private WindowTable describeUnmapped(long memory, long size, long address) {
        CValue pieces = TYPES.createArray("Piece", mapped.length);
        for (int peer = 0; peer < mapped.length; peer++) {
            setPiece(pieces.element(peer), peer, flagsOfAtomics(peer));
        }
        return publish(pieces, memory, size, address);
    }

    /** Returns whether this rank's kernels have atomics on every piece. */
    private WireWriter attach(List<GpuExport> exports) {
        boolean all = true;
        for (int peer = 0; peer < mapped.length; peer++) {
            GpuExport theirs = exports.get(peer);
            boolean neighbour = routes.route(peer).mapped();
            if (neighbour && theirs.size > 0) {
                mapped[peer] = tryToMap(peer, theirs);
                hasAtomics[peer] = mapped[peer] != 0 && routes.hasAtomicsOn(theirs.pciAddress);
            }
            all &= hasAtomics[peer] || (neighbour && theirs.size == 0);
        }
        return new WireWriter().putBoolean(all);
    }

    /** Returns 0 if the driver refuses. */
    private long tryToMap(int peer, GpuExport theirs) {
        String reason = "There is no peer access between their GPUs.";
        try {
            if (theirs.canBeMappedIn(routes.context)) {
                return resources.keep(routes.context.attach(theirs));
            }
        } catch (PeerFailedException | GdaTimeoutException e) {
            throw e;
        } catch (GdaException refused) {
            reason = String.valueOf(refused.getMessage());
        }
        routes.noteUnmapped(peer, "the proxy", reason);
        return 0;
    }

    private WindowTable describeGpu(GpuBuffer buffer, List<GpuExport> exports, boolean ownAtomics) {
        routes.noteStaging(regions);
        CValue pieces = TYPES.createArray("Piece", mapped.length);
        for (int peer = 0; peer < mapped.length; peer++) {
            long flags = hasAtomics[peer] && (ownAtomics || atomicsEverywhere) ? ATOMICS_MAPPED : 0;
            if (flags != 0 && !ownAtomics) {
                resources.add(SharedContext.ATOMICS.add(
                        exports.get(peer),
                        mapped[peer],
                        routes.context.copies,
                        HostAtomics.load(routes.context.modules)));
            }
            setPiece(pieces.element(peer), peer, flags | flagsOfAtomics(peer));
        }
        return publish(pieces, buffer.address(), buffer.size(), buffer.address());
    }

    /** A GPU has no atomics on host memory, so those always go through a queue pair. */
    private WindowTable describeHost(MemorySegment memory) {
        needsProxy = true;
        long local = resources.pin(memory);
        CValue pieces = TYPES.createArray("Piece", mapped.length);
        for (int peer = 0; peer < mapped.length; peer++) {
            Route route = routes.route(peer);
            if (route.mapped()) {
                MemorySegment theirs = regions.of(peer).on(route.data()).mapped();
                mapped[peer] = peer == routes.rank() ? local : theirs == null ? 0 : resources.pin(theirs);
            }
            setPiece(pieces.element(peer), peer, 0);
        }
        return publish(pieces, local, memory.byteSize(), memory.address());
    }

    private long flagsOfAtomics(int peer) {
        boolean byNic = routes.fabric.routes().atomicMode() == AtomicMode.ONE_NIC
                && GpuDevices.of(regions, peer, routes.route(peer).atomics())
                        .reach()
                        .isByNic();
        return byNic ? ATOMICS_BY_NIC : 0;
    }

    private void setPiece(CValue piece, int peer, long flags) {
        Route route = routes.route(peer);
        RemoteRegion data = regions.of(peer).on(route.data());
        boolean writable = data.rights().contains(Access.WRITE);
        piece.set("mapped", mapped[peer])
                .set("storable", mapped[peer] != 0 && writable ? data.size() : 0)
                .set("size", data.size())
                .set("address", data.address())
                .set("flags", flags | (writable ? 0 : READ_ONLY))
                .set("key", data.key())
                .set(
                        "bulkKey",
                        relaxed == null ? data.key() : GpuDevices.relaxedKey(regions, relaxed, peer, route.data()))
                .set("atomicKey", regions.of(peer).on(route.atomics()).key())
                .set("localKey", regions.local().key(route.data()));
    }

    /** Kernels find this rank's own piece at {@code memory}, and queue pairs at {@code address}. */
    private WindowTable publish(CValue pieces, long memory, long size, long address) {
        words = struct.set("pieces", resources.upload(pieces).address())
                .set("ownMemory", memory)
                .set("ownSize", size)
                .set("ownAddress", address)
                .set("owner", routes.id)
                .words();
        return this;
    }
}
