package dev.gda.gpu.fabric;

import dev.gda.api.Access;
import dev.gda.api.Device;
import dev.gda.api.GdaException;
import dev.gda.api.GpuMemory;
import dev.gda.api.concurrent.RunningClock;
import dev.gda.api.failure.Cleanup;
import dev.gda.api.wire.WireReader;
import dev.gda.api.wire.WireWriter;
import dev.gda.gpu.Gpu;
import dev.gda.gpu.GpuBuffer;
import dev.gda.gpu.driver.GpuExport;
import dev.gda.gpu.driver.SharedContext;
import dev.gda.job.fabric.AtomicMode;
import dev.gda.job.fabric.Fabric;
import dev.gda.job.fabric.Rail;
import dev.gda.job.fabric.RegionSet;
import dev.gda.job.fabric.Route;
import dev.gda.proxy.ProxyDevice;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicLong;
import java.util.concurrent.locks.LockSupport;
import java.util.function.Consumer;
import java.util.function.Function;
import java.util.function.Supplier;
import java.util.stream.IntStream;
import org.slf4j.LoggerFactory;

/** A fabric as one GPU reaches it: the route to each peer, and the devices and proxies on the way. Thread-safe. */
public final class GpuRoutes {
    private static final AtomicLong IDS = new AtomicLong();
    private static final long LEASE_NANOS = TimeUnit.SECONDS.toNanos(10);
    private static final long LEASE_POLL_NANOS = TimeUnit.MICROSECONDS.toNanos(100);

    /** Lives as long as the fabric, whereas the caller's may close first. */
    public final Gpu gpu;

    /** Lets kernels tell this fabric's windows from others. */
    final long id = IDS.incrementAndGet();

    final Fabric fabric;
    final SharedContext context;

    /** Why a device cannot reach the GPU, by its index. */
    private final Map<Integer, String> unavailableReasons = new HashMap<>();

    private final List<List<Boolean>> peersReached = new ArrayList<>();
    private final List<Route> routes = new ArrayList<>();
    private final Map<Device, ProxyDevice> borrowed = new HashMap<>();
    private final Map<String, Boolean> atomicsByGpu = new ConcurrentHashMap<>();
    private final Set<String> slowPaths = ConcurrentHashMap.newKeySet();

    GpuRoutes(Fabric fabric, Gpu callers) {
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

    /** Gives {@code register} the buffer in the best form for this fabric's NICs. */
    public <T> T forNics(GpuBuffer buffer, Function<GpuMemory, T> register) {
        boolean hardware = fabric.routes().devices().stream().anyMatch(device -> device.pciAddress() != null);
        return hardware && buffer.size() > 0
                ? DmaBuf.with(context, buffer.memory(), register)
                : register.apply(buffer.memory());
    }

    /** Registers a buffer with the devices that reach the GPU. */
    public RegionSet expose(String call, GpuBuffer buffer) {
        return forNics(
                buffer,
                memory -> fabric.setup()
                        .expose(
                                call,
                                device -> unavailableReasons.containsKey(
                                                fabric.routes().devices().indexOf(device))
                                        ? null
                                        : device.register(memory, Access.ALL)));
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

    Device device(Rail rail) {
        return fabric.routes().device(rail);
    }

    /** Returns whether both ends of the rail can reach their GPU. */
    boolean reachesGpus(int peer, Rail rail) {
        return !unavailableReasons.containsKey(rail.device())
                && peersReached.get(peer).get(rail.peerDevice());
    }

    /** Returns whether a device is a NIC that writes to this GPU by itself, and so acknowledges before the bytes land. */
    boolean isNicToGpu(int peer, Rail rail) {
        return reachesGpus(peer, rail) && !device(rail).capabilities().copiesWithinHost();
    }

    /** Returns whether all atomics from queue pairs can land in this GPU's memory. */
    boolean takesAtomicsOnGpu() {
        return fabric.routes().atomicMode() == AtomicMode.ONE_NIC && unavailableReasons.isEmpty();
    }

    boolean reachesGpuOnAllDevices(int peer) {
        return !peersReached.get(peer).contains(false);
    }

    String whyUnreachable(int peer) {
        String own = unavailableReasons.get(route(peer).data().device());
        return own != null ? own : "A device of that rank cannot register GPU memory.";
    }

    synchronized ProxyDevice proxyOf(Device device) {
        return device instanceof ProxyDevice proxy
                ? proxy
                : borrowed.computeIfAbsent(device, _ -> ProxyDevice.borrow(device, fabric.settings()));
    }

    GpuResources newResources() {
        return new GpuResources(gpu, context);
    }

    /** A NIC may say that it registers GPU memory on a host that has neither dma-buf nor a peer-memory module. */
    WireWriter probeDevices() {
        WireWriter out = new WireWriter().putInt(fabric.routes().devices().size());
        try (GpuBuffer sample = gpu.allocate(Long.BYTES)) {
            for (int index = 0; index < fabric.routes().devices().size(); index++) {
                Device device = fabric.routes().devices().get(index);
                try {
                    forNics(sample, memory -> device.register(memory, Access.ALL))
                            .close();
                } catch (GdaException e) {
                    unavailableReasons.put(index, String.valueOf(e.getMessage()));
                }
                out.putBoolean(!unavailableReasons.containsKey(index));
            }
        }
        return out;
    }

    /** Collective. */
    void chooseRoutes(String call, List<WireReader> all) {
        routes.addAll(fabric.routesBetweenGpus(call, gpu.pciAddress()));
        for (WireReader in : all) {
            List<Boolean> reached = new ArrayList<>();
            for (int count = in.getCount(); count > 0; count--) {
                reached.add(in.getBoolean());
            }
            peersReached.add(reached);
        }
    }

    void close() {
        Cleanup cleanup = new Cleanup();
        borrowed.values().forEach(proxy -> cleanup.run(proxy::close));
        cleanup.run(gpu::close).run(context::release).finish();
    }
}
