package dev.gda.gpu.fabric;

import dev.gda.api.Device;
import dev.gda.api.GdaException;
import dev.gda.api.concurrent.RunningClock;
import dev.gda.api.failure.Cleanup;
import dev.gda.gpu.Gpu;
import dev.gda.gpu.GpuBuffer;
import dev.gda.gpu.driver.GpuExport;
import dev.gda.gpu.driver.SharedContext;
import dev.gda.job.fabric.Fabric;
import dev.gda.job.fabric.GpuDevices;
import dev.gda.job.fabric.Rail;
import dev.gda.job.fabric.RegionSet;
import dev.gda.job.fabric.Route;
import dev.gda.proxy.GpuReach;
import dev.gda.proxy.ProxyDevice;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Queue;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.ConcurrentLinkedQueue;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicLong;
import java.util.concurrent.locks.LockSupport;
import java.util.function.Consumer;
import java.util.function.Supplier;
import java.util.stream.IntStream;
import org.slf4j.LoggerFactory;

/** A fabric as one GPU reaches it: the route to each peer, and the devices and proxies on the way. Thread-safe. */
public final class GpuRoutes {
    private record Way(int peer, Rail rail) {}

    private static final AtomicLong IDS = new AtomicLong();
    private static final long LEASE_NANOS = TimeUnit.SECONDS.toNanos(10);
    private static final long LEASE_POLL_NANOS = TimeUnit.MICROSECONDS.toNanos(100);

    /** Lives as long as the fabric, whereas the caller's may close first. */
    public final Gpu gpu;

    /** Lets kernels tell this fabric's windows from others. */
    final long id = IDS.incrementAndGet();

    final Fabric fabric;
    final GpuDevices devices;
    final SharedContext context;

    private final List<Route> routes = new ArrayList<>();
    private final Set<Way> staged = new HashSet<>();
    private final Queue<Way> plainInUse = new ConcurrentLinkedQueue<>();
    private final Map<Device, ProxyDevice> borrowed = new HashMap<>();
    private final Map<String, Boolean> atomicsByGpu = new ConcurrentHashMap<>();
    private final Set<String> slowPaths = ConcurrentHashMap.newKeySet();

    GpuRoutes(Fabric fabric, GpuDevices devices, Gpu callers) {
        this.devices = devices;
        this.fabric = fabric;
        this.gpu = Gpu.adopt(callers.handle());
        this.context = SharedContext.adopt(gpu.handle());
    }

    /** Runs a step on every rank: if it fails on any, it fails on all, and {@code undo} gets what it made. */
    public <T> T together(String call, Supplier<T> step, Consumer<T> undo) {
        List<T> made = new ArrayList<>();
        try {
            fabric.setup().runOnAll(call, () -> made.add(step.get()));
            return made.getFirst();
        } catch (RuntimeException e) {
            throw Cleanup.after(e, () -> made.forEach(undo));
        }
    }

    /** Registers a buffer with all devices. */
    public RegionSet expose(String call, GpuBuffer buffer) {
        return devices.expose(call, buffer.memory());
    }

    /** Returns the caller's memory as a buffer for a window, unless running kernels would not see writes to it. */
    public GpuBuffer adopt(GpuBuffer buffer) {
        if (buffer.size() > 0 && context.isCoarseGrained(buffer.address())) {
            throw new IllegalArgumentException(
                    "This is coarse-grained memory, in which a running kernel does not see"
                            + " what peers write. Use Gpu.allocateUncached, or hipExtMallocWithFlags with hipDeviceMallocUncached.");
        }
        return gpu.adoptMemory(buffer.address(), buffer.size());
    }

    /** Logs the first slow path of its kind. {@code what} follows the rank's number. */
    void noteSlowPath(String kind, String what) {
        if (slowPaths.add(kind)) {
            LoggerFactory.getLogger(GpuRoutes.class)
                    .warn("Rank {} {}", fabric.group().job().rank(), what);
        }
    }

    void noteUnmapped(int peer, String through, String reason) {
        noteSlowPath(
                "mapping",
                "does not map the GPU memory of rank " + fabric.group().jobRank(peer)
                        + ", so its kernels reach that through " + through + ". " + reason);
    }

    boolean hasMappedNeighbour() {
        return IntStream.range(0, size())
                .anyMatch(peer -> peer != rank() && route(peer).mapped());
    }

    /** Returns whether kernels have atomics on a GPU that they map. */
    boolean hasAtomicsOn(String pciAddress) {
        boolean has = atomicsByGpu.computeIfAbsent(pciAddress, context::hasAtomicsOn);
        if (!has) {
            noteSlowPath(
                    "atomics",
                    "stores to GPU " + pciAddress + " directly, but sends its signals and atomics through the proxy:"
                            + " the driver reports no atomics between the two GPUs.");
        }
        return has;
    }

    /** The caller may free its own memory next. A neighbour that has failed or is stopped may never let go of it. */
    void awaitSafeToFree(GpuExport closed) {
        for (long start = RunningClock.nanos(); closed.isUnsafeToFree(); LockSupport.parkNanos(LEASE_POLL_NANOS)) {
            if (RunningClock.nanos() - start > LEASE_NANOS) {
                LoggerFactory.getLogger(GpuRoutes.class)
                        .warn(
                                "A neighbour still maps a closed window on {}. Do not free it before that rank ends.",
                                gpu);
                return;
            }
        }
    }

    int rank() {
        return fabric.group().rank();
    }

    int size() {
        return fabric.group().size();
    }

    Route route(int peer) {
        return routes.get(peer);
    }

    /** Notes on which ways a window is staged, and throws if a context has plain queue pairs there. */
    synchronized void noteStaging(RegionSet window) {
        for (int peer = 0; peer < size(); peer++) {
            Route route = route(peer);
            boolean ownIsStaged = GpuDevices.own(window, route.data()).reach() == GpuReach.STAGED;
            for (Rail rail : List.of(route.data(), route.atomics())) {
                Way way = new Way(peer, rail);
                if (GpuDevices.of(window, peer, rail).reach() == GpuReach.STAGED
                        || (ownIsStaged && rail.equals(route.data()))) {
                    if (plainInUse.contains(way)) {
                        throw new GdaException(
                                "This memory must be staged on its way to rank "
                                        + fabric.group().jobRank(peer)
                                        + ", as the log explains, and the contexts so far cannot do that. Register it before you create them.");
                    }
                    staged.add(way);
                }
            }
        }
    }

    /** Returns whether a context's queue pair must stage, until the context's resources close. */
    synchronized boolean stages(int peer, Rail rail, GpuResources user) {
        Way way = new Way(peer, rail);
        if (staged.contains(way)) {
            return true;
        }
        plainInUse.add(way);
        user.add(() -> plainInUse.remove(way));
        return false;
    }

    synchronized ProxyDevice proxyOf(Device device) {
        return device instanceof ProxyDevice proxy
                ? proxy
                : borrowed.computeIfAbsent(device, _ -> ProxyDevice.borrow(device, fabric.settings()));
    }

    GpuResources newResources() {
        return new GpuResources(gpu, context);
    }

    /** Once, before any window. */
    void choose(List<Route> usual, Map<Integer, Route> detours) {
        routes.addAll(usual);
        detours.forEach(routes::set);
    }

    void close() {
        Cleanup cleanup = new Cleanup();
        borrowed.values().forEach(proxy -> cleanup.run(proxy::close));
        cleanup.run(gpu::close).run(context::release).finish();
    }
}
