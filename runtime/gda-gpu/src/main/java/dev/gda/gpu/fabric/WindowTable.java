package dev.gda.gpu.fabric;

import dev.gda.api.Access;
import dev.gda.api.RemoteRegion;
import dev.gda.api.failure.Cleanup;
import dev.gda.api.wire.WireReader;
import dev.gda.api.wire.WireWriter;
import dev.gda.gpu.GpuBuffer;
import dev.gda.gpu.KernelArgument;
import dev.gda.gpu.driver.Export;
import dev.gda.job.fabric.RegionSet;
import dev.gda.job.fabric.Route;
import java.lang.foreign.MemorySegment;
import java.util.List;
import java.util.Objects;
import java.util.function.Supplier;

/** A window as kernels see it: a {@code gda::Window} of window.h, with a piece for each rank. Thread-safe. */
public final class WindowTable implements KernelArgument {
    private static final int READ_ONLY = 1;
    private static final int ON_HOST = 2;
    private static final int ATOMICS_MAPPED = 4;
    private static final int UNREACHABLE = 8;

    private final GpuFabric owner;
    private final RegionSet regionSet;
    private final Holdings holdings;
    private final long[] mapped;
    private long[] words = {};
    private boolean mappedEverywhere;
    private volatile boolean needsProxy;
    private volatile boolean awaitsKernels;
    private volatile boolean closed;

    private WindowTable(GpuFabric owner, RegionSet regionSet) {
        this.owner = owner;
        this.regionSet = regionSet;
        this.holdings = owner.newHoldings();
        this.mapped = new long[owner.size()];
        owner.windows.add(this);
        regionSet.beforeClose(this::closeWithExposure);
    }

    /** With {@code ownAtomics}, only kernels that map a piece use atomics on it, so they need not mind any others. */
    static WindowTable onGpu(GpuFabric owner, String call, RegionSet regionSet, GpuBuffer buffer, boolean ownAtomics) {
        WindowTable table = new WindowTable(owner, regionSet);
        table.holdings.add(buffer::close);
        try {
            List<Export> exports = owner
                    .fabric
                    .agree(
                            call,
                            () -> new WireWriter()
                                    .putBytes(new Export(owner.context, buffer.address(), buffer.size()).describe()))
                    .stream()
                    .map(in -> new Export(in.getBytes()))
                    .toList();
            table.mappedEverywhere = owner.fabric.agree(call, () -> table.attach(exports)).stream()
                    .allMatch(WireReader::getBoolean);
            table.needsProxy = !table.mappedEverywhere;
            return owner.together(call, () -> table.describeGpu(buffer, exports, ownAtomics), _ -> {});
        } catch (RuntimeException e) {
            throw Cleanup.after(e, table::close);
        }
    }

    /** GPU memory that no kernel maps. Its one meeting matches that of {@link #onHost}, which other ranks may call. */
    static WindowTable forQueuePairs(GpuFabric owner, String call, RegionSet regionSet, GpuBuffer buffer) {
        WindowTable table = new WindowTable(owner, regionSet);
        table.holdings.add(buffer::close);
        return table.describe(call, () -> table.describeUnmapped(buffer));
    }

    static WindowTable onHost(GpuFabric owner, String call, RegionSet regionSet, MemorySegment memory, boolean maps) {
        WindowTable table = new WindowTable(owner, regionSet);
        return table.describe(call, () -> table.describeHost(memory, maps));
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

    /** For a user's window, which can be closed from the host's side while kernels still use it. Launches know it. */
    WindowTable outlivingKernels() {
        awaitsKernels = true;
        holdings.add(owner.context.driver.origins.add(words, owner, false));
        return this;
    }

    boolean isMappedEverywhere() {
        return mappedEverywhere;
    }

    /** Returns whether using it may take a queue pair. */
    boolean needsProxy() {
        return needsProxy;
    }

    RegionSet regionSet() {
        return regionSet;
    }

    void close() {
        closed = true;
        owner.windows.remove(this);
        holdings.close();
    }

    private void closeWithExposure() {
        try {
            if (awaitsKernels && !closed) {
                owner.contexts.forEach(KernelContext::awaitKernels);
            }
        } finally {
            close();
        }
    }

    private WindowTable describe(String call, Supplier<WindowTable> step) {
        try {
            return owner.together(call, step, _ -> {});
        } catch (RuntimeException e) {
            throw Cleanup.after(e, this::close);
        }
    }

    /** A peer with a device that cannot reach its GPU keeps its piece on the host. */
    private WindowTable describeUnmapped(GpuBuffer buffer) {
        Words pieces = new Words();
        for (int peer = 0; peer < mapped.length; peer++) {
            addPiece(pieces, peer, owner.reachesGpuOnAllDevices(peer) ? 0 : ON_HOST);
        }
        words = new long[] {holdings.upload(pieces), buffer.address(), buffer.size(), buffer.address()};
        return this;
    }

    private WireWriter attach(List<Export> exports) {
        boolean all = true;
        for (int peer = 0; peer < mapped.length; peer++) {
            Export export = exports.get(peer);
            if (owner.route(peer).mapped() && export.canBeMappedIn(owner.context)) {
                mapped[peer] = holdings.keep(export.attach(owner.context));
            }
            all &= mapped[peer] != 0 || (export.size() == 0 && owner.route(peer).mapped());
        }
        return new WireWriter().putBoolean(all);
    }

    private WindowTable describeGpu(GpuBuffer buffer, List<Export> exports, boolean ownAtomics) {
        Words pieces = new Words();
        for (int peer = 0; peer < mapped.length; peer++) {
            Route route = owner.route(peer);
            int flags = mapped[peer] != 0 && (ownAtomics || mappedEverywhere) ? ATOMICS_MAPPED : 0;
            if (owner.reachesGpus(peer, route.data()) && owner.reachesGpus(peer, route.atomics())) {
                addPiece(pieces, peer, flags);
            } else {
                Export export = exports.get(peer);
                pieces.add(mapped[peer], mapped[peer] == 0 ? 0 : export.size(), export.size(), export.address())
                        .pair(0, 0)
                        .pair(0, flags | UNREACHABLE);
            }
        }
        words = new long[] {holdings.upload(pieces), buffer.address(), buffer.size(), buffer.address()};
        return this;
    }

    /** A GPU has no atomics on host memory, so those always go through a queue pair. */
    private WindowTable describeHost(MemorySegment memory, boolean maps) {
        needsProxy = maps;
        long local = holdings.pin(memory);
        Words pieces = new Words();
        for (int peer = 0; peer < mapped.length; peer++) {
            Route route = owner.route(peer);
            if (maps && route.mapped()) {
                MemorySegment theirs = regionSet.remote(peer, route.data()).mapped();
                mapped[peer] = peer == owner.rank() ? local : theirs == null ? 0 : holdings.pin(theirs);
            }
            addPiece(pieces, peer, ON_HOST);
        }
        words = new long[] {holdings.upload(pieces), local, memory.byteSize(), memory.address()};
        return this;
    }

    private void addPiece(Words pieces, int peer, int flags) {
        Route route = owner.route(peer);
        RemoteRegion data = regionSet.remote(peer, route.data());
        boolean writable = data.rights().contains(Access.WRITE);
        pieces.add(mapped[peer], mapped[peer] != 0 && writable ? data.size() : 0, data.size(), data.address())
                .pair(data.key(), regionSet.remote(peer, route.atomics()).key())
                .pair(regionSet.local().key(route.data()), flags | (writable ? 0 : READ_ONLY));
    }
}
