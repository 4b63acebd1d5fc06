package dev.gda.gpu.fabric;

import dev.gda.api.Access;
import dev.gda.api.Device;
import dev.gda.api.GdaException;
import dev.gda.api.GpuMemory;
import dev.gda.api.failure.Cleanup;
import dev.gda.api.wire.WireReader;
import dev.gda.api.wire.WireWriter;
import dev.gda.gpu.Gpu;
import dev.gda.gpu.GpuBuffer;
import dev.gda.gpu.driver.SharedContext;
import dev.gda.job.fabric.AtomicMode;
import dev.gda.job.fabric.Fabric;
import dev.gda.job.fabric.FabricSettings;
import dev.gda.job.fabric.Rail;
import dev.gda.job.fabric.RegionSet;
import dev.gda.job.fabric.Route;
import dev.gda.proxy.ProxyDevice;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.atomic.AtomicLong;
import java.util.function.Consumer;
import java.util.function.Function;
import java.util.function.Supplier;

/** A fabric as one GPU reaches it: the route to each peer, and the devices and proxies on the way. Thread-safe. */
public final class GpuRoutes {
    private static final AtomicLong IDS = new AtomicLong();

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

    void chooseRoutes(List<WireReader> all) {
        NearestNic nearest = new NearestNic(
                fabric.routes().devices().stream().map(Device::provider).toList(),
                fabric.routes().devices().stream()
                        .map(device -> PciTree.OF_THIS_HOST.closeness(gpu.pciAddress(), device.pciAddress()))
                        .toList(),
                gpu.index());
        boolean railsGiven = FabricSettings.railsAreGiven(fabric.settings());
        for (WireReader in : all) {
            List<Boolean> reached = new ArrayList<>();
            for (int count = in.getCount(); count > 0; count--) {
                reached.add(in.getBoolean());
            }
            Route usual = fabric.routes().to(routes.size());
            peersReached.add(reached);
            routes.add(
                    railsGiven
                            ? usual
                            : nearest.apply(
                                    usual, reached.size(), fabric.routes().atomicMode() == AtomicMode.ONE_NIC));
        }
    }

    void close() {
        Cleanup cleanup = new Cleanup();
        borrowed.values().forEach(proxy -> cleanup.run(proxy::close));
        cleanup.run(gpu::close).run(context::release).finish();
    }
}
