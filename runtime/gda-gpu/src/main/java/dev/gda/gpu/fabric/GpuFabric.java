package dev.gda.gpu.fabric;

import dev.gda.api.Access;
import dev.gda.api.Device;
import dev.gda.api.GdaException;
import dev.gda.api.GpuMemory;
import dev.gda.api.PeerFailedException;
import dev.gda.api.Setting;
import dev.gda.api.failure.Cleanup;
import dev.gda.api.wire.WireReader;
import dev.gda.api.wire.WireWriter;
import dev.gda.gpu.Gpu;
import dev.gda.gpu.GpuBuffer;
import dev.gda.gpu.driver.Context;
import dev.gda.gpu.driver.Driver;
import dev.gda.job.fabric.AtomicMode;
import dev.gda.job.fabric.Fabric;
import dev.gda.job.fabric.Path;
import dev.gda.job.fabric.RegionSet;
import dev.gda.job.fabric.Route;
import dev.gda.proxy.ProxyDevice;
import java.lang.foreign.MemorySegment;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.function.Consumer;
import java.util.function.Function;
import java.util.function.Supplier;

/**
 * A fabric as the kernels of one GPU use it. It makes their windows and contexts, and ends them all when the fabric
 * closes. The calls that name a {@code call} are collective, as {@link Fabric#agree} is.
 */
public final class GpuFabric {
    private static final Setting<List<String>> RAILS = Setting.list("rails");

    final Fabric fabric;
    final Gpu gpu;
    final Context context;
    final List<KernelContext> contexts = new CopyOnWriteArrayList<>();
    final List<WindowTable> windows = new CopyOnWriteArrayList<>();

    /** Why a device cannot reach the GPU, by its index. */
    private final Map<Integer, String> obstacles = new HashMap<>();

    private final List<List<Boolean>> peersReached = new ArrayList<>();
    private final List<Route> routes = new ArrayList<>();
    private final Map<Device, ProxyDevice> borrowed = new HashMap<>();

    private GpuFabric(Fabric fabric, Gpu callers) {
        this.fabric = fabric;
        this.gpu = Gpu.adopt(callers.handle()); // the caller's may close first
        this.context = Driver.get().contexts().adopt(gpu.handle());
        fabric.beforeClose(this::close);
        fabric.onEnd(() -> contexts.forEach(KernelContext::stop));
    }

    /** Collective. */
    public static GpuFabric open(Fabric fabric, Gpu gpu, String call) {
        List<GpuFabric> made = new ArrayList<>();
        List<WireReader> all = fabric.agree(call, () -> {
            made.add(new GpuFabric(fabric, gpu));
            return made.getFirst().probeDevices();
        });
        made.getFirst().chooseRoutes(all);
        return made.getFirst();
    }

    /** Returns a GPU handle that lives as long as the fabric. */
    public Gpu gpu() {
        return gpu;
    }

    /** Runs a step on every rank: if it fails on any, it fails on all, and {@code undo} gets what it made. */
    public <T> T together(String call, Supplier<T> step, Consumer<T> undo) {
        List<T> made = new ArrayList<>();
        try {
            fabric.check();
            fabric.agree(call, () -> {
                made.add(step.get());
                return new WireWriter();
            });
            return made.getFirst();
        } catch (RuntimeException e) {
            throw Cleanup.after(e, () -> made.forEach(undo));
        }
    }

    /** Gives {@code register} the buffer in the best form for this fabric's NICs. */
    public <T> T forNics(GpuBuffer buffer, Function<GpuMemory, T> register) {
        boolean hardware = fabric.devices().stream().anyMatch(device -> device.pciAddress() != null);
        return hardware && buffer.size() > 0
                ? DmaBuf.with(context, buffer.memory(), register)
                : register.apply(buffer.memory());
    }

    /** Registers a buffer with the devices that reach the GPU. */
    public RegionSet expose(String call, GpuBuffer buffer) {
        return forNics(
                buffer,
                memory -> fabric.expose(
                        call,
                        device -> obstacles.containsKey(fabric.devices().indexOf(device))
                                ? null
                                : device.register(memory, Access.ALL)));
    }

    /** Lets kernels use a window in GPU memory. The result takes the buffer over, and ends when the regionSet does. */
    public WindowTable share(String call, RegionSet regionSet, GpuBuffer buffer) {
        return WindowTable.onGpu(this, call, regionSet, buffer, false).outlivingKernels();
    }

    /** Lets kernels use a window in host memory. The result ends when the regionSet does. */
    public WindowTable share(String call, RegionSet regionSet, MemorySegment memory) {
        return WindowTable.onHost(this, call, regionSet, memory, true).outlivingKernels();
    }

    /** Waits for this rank's kernels and their commands, and runs {@code release} once all ranks have; or, after a failure, leaves that to the fabric's close. */
    public void release(String call, Runnable release) {
        if (part(call)) {
            release.run();
            // Unpinning waits for running kernels, so no rank on this GPU may start one yet.
            part(call);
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

    Device device(Path path) {
        return fabric.devices().get(path.device());
    }

    /** Returns whether both ends of the path can reach their GPU. */
    boolean reachesGpus(int peer, Path path) {
        return !obstacles.containsKey(path.device()) && peersReached.get(peer).get(path.peerDevice());
    }

    /** Returns whether a device is a NIC that writes to this GPU by itself, and so acknowledges before the bytes land. */
    boolean isNicToGpu(int peer, Path path) {
        return reachesGpus(peer, path) && !device(path).provider().equals("shm");
    }

    /** Returns whether all atomics from queue pairs can land in this GPU's memory. */
    boolean takesAtomicsOnGpu() {
        return fabric.atomicMode() == AtomicMode.ONE_NIC && obstacles.isEmpty();
    }

    boolean reachesGpuOnAllDevices(int peer) {
        return !peersReached.get(peer).contains(false);
    }

    String whyUnreachable(int peer) {
        String own = obstacles.get(route(peer).data().device());
        return own != null ? own : "A device of that rank cannot register GPU memory.";
    }

    synchronized ProxyDevice proxyOf(Device device) {
        return device instanceof ProxyDevice proxy
                ? proxy
                : borrowed.computeIfAbsent(device, _ -> ProxyDevice.borrow(device, fabric.settings()));
    }

    Holdings newHoldings() {
        return new Holdings(gpu, context);
    }

    private boolean part(String call) {
        try {
            fabric.check();
            fabric.part(call, () -> contexts.forEach(KernelContext::drain));
            return true;
        } catch (PeerFailedException e) {
            return false;
        }
    }

    /** A NIC may say that it registers GPU memory on a host that has neither dma-buf nor a peer-memory module. */
    private WireWriter probeDevices() {
        WireWriter out = new WireWriter().putInt(fabric.devices().size());
        try (GpuBuffer sample = gpu.allocate(Long.BYTES)) {
            for (int index = 0; index < fabric.devices().size(); index++) {
                Device device = fabric.devices().get(index);
                try {
                    forNics(sample, memory -> device.register(memory, Access.ALL))
                            .close();
                } catch (GdaException e) {
                    obstacles.put(index, String.valueOf(e.getMessage()));
                }
                out.putBoolean(!obstacles.containsKey(index));
            }
        }
        return out;
    }

    private void chooseRoutes(List<WireReader> all) {
        NearestNic nearest = new NearestNic(
                fabric.devices().stream().map(Device::provider).toList(),
                fabric.devices().stream()
                        .map(device -> PciTree.OF_THIS_HOST.closeness(gpu.pciAddress(), device.pciAddress()))
                        .toList(),
                gpu.index());
        boolean railsGiven = !fabric.settings().get(RAILS).isEmpty();
        for (WireReader in : all) {
            List<Boolean> reached = new ArrayList<>();
            for (int count = in.getCount(); count > 0; count--) {
                reached.add(in.getBoolean());
            }
            Route usual = fabric.route(routes.size());
            peersReached.add(reached);
            routes.add(
                    railsGiven
                            ? usual
                            : nearest.apply(usual, reached.size(), fabric.atomicMode() == AtomicMode.ONE_NIC));
        }
    }

    private void close() {
        contexts.forEach(KernelContext::stop);
        contexts.forEach(KernelContext::awaitStopped);
        Cleanup cleanup = new Cleanup();
        contexts.forEach(each -> cleanup.run(each::close));
        windows.forEach(window -> cleanup.run(window::close));
        borrowed.values().forEach(proxy -> cleanup.run(proxy::close));
        cleanup.run(gpu::close).run(context::release).finish();
    }
}
