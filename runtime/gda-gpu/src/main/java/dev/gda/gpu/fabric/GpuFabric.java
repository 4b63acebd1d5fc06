package dev.gda.gpu.fabric;

import dev.gda.api.GdaException;
import dev.gda.api.failure.Cleanup;
import dev.gda.api.os.ArenaWatch;
import dev.gda.api.os.FileBacking;
import dev.gda.gpu.Gpu;
import dev.gda.gpu.GpuBuffer;
import dev.gda.job.fabric.Fabric;
import dev.gda.job.fabric.GpuDevices;
import dev.gda.job.fabric.GpuWays;
import dev.gda.job.fabric.RegionSet;
import java.lang.foreign.MemorySegment;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.function.Consumer;

/**
 * A fabric as the kernels of one GPU use it. It makes their windows and contexts, and ends them all when the fabric
 * closes. The calls that name a {@code call} are collective, as those of {@code CollectiveSetup} are.
 */
public final class GpuFabric {
    public final GpuRoutes routes;

    private final Fabric fabric;
    private final List<KernelContext> contexts = new CopyOnWriteArrayList<>();
    private final Map<Long, WindowTable> windows = new ConcurrentHashMap<>();
    private final NeighbourKernels neighbours;
    private final Runnable stopServing;

    /** Numbers the windows, alike on all ranks. */
    private long windowsMade;

    private GpuFabric(Fabric fabric, GpuDevices devices, Gpu gpu, NeighbourKernels neighbours) {
        this.fabric = fabric;
        this.routes = new GpuRoutes(fabric, devices, gpu);
        this.neighbours = neighbours;
        this.stopServing = neighbours.serve(this::kernelsMayUse);
        fabric.beforeClose(this::close);
        fabric.failure().onEnd(() -> contexts.forEach(KernelContext::stop));
    }

    /** Collective. */
    public static GpuFabric open(Fabric fabric, Gpu gpu, String call) {
        NeighbourKernels neighbours = new NeighbourKernels(fabric);
        GpuDevices devices = fabric.openGpuDevices(call);
        List<GpuFabric> made = new ArrayList<>();
        fabric.setup().runOnAll(call, () -> made.add(new GpuFabric(fabric, devices, gpu, neighbours)));
        GpuRoutes routes = made.getFirst().routes;
        GpuWays ways = fabric.routesBetweenGpus(call, gpu.pciAddress());
        routes.choose(ways.routes(), ways.anyDetours() ? NeighbourTrial.run(routes, call, ways.detours()) : Map.of());
        return made.getFirst();
    }

    /** Returns host memory, unless kernels could go on using pages that it has lost. */
    public static MemorySegment requirePinnable(MemorySegment memory) {
        try (FileBacking file = FileBacking.find(memory)) {
            if (file != null) {
                throw new IllegalArgumentException(
                        "Kernels cannot use a mapped file, which could shrink under them. Copy it to a window from Gin.allocate.");
            }
        }
        return memory;
    }

    /** Lets kernels use a window in GPU memory. The result takes the buffer over, and ends when the regions do. */
    public WindowTable share(String call, RegionSet regions, GpuBuffer buffer, WindowTable.Use use) {
        WindowTable window = track(WindowTable.onGpu(routes, call, regions, buffer, use));
        window.onClose(buffer::close);
        return window;
    }

    /** Lets kernels use a window in host memory. The result ends when the regions do. */
    public WindowTable share(String call, RegionSet regions, MemorySegment memory) {
        WindowTable window = track(WindowTable.onHost(routes, call, regions, memory));
        window.onClose(ArenaWatch.beforeFree(memory, () -> {
            GdaException cause = new GdaException(
                    "The arena of a window was closed while kernels could use it. Close the window first.");
            contexts.stream().filter(KernelContext::isBusy).forEach(context -> context.abort(cause));
            contexts.forEach(KernelContext::awaitStopped);
            window.close();
        }));
        return window;
    }

    /** Makes a context. {@code call} holds the sizes that must agree. */
    public KernelContext createContext(String call, KernelContext.Sizes sizes) {
        KernelContext context = KernelContext.create(
                routes, call, sizes, () -> windows.values().stream().anyMatch(WindowTable::needsProxy));
        contexts.add(context);
        if (fabric.failure().hasEnded()) {
            context.stop(); // it was not on the list when the others were stopped
        }
        return context;
    }

    /** Waits for the kernels, and ends a context. */
    public void destroy(String call, KernelContext context) {
        if (contexts.contains(context)) {
            release(call, () -> {
                contexts.remove(context);
                context.close();
            });
        }
    }

    /** Runs {@code release} once no rank's kernels, nor what they have posted, can touch this rank's memory any more. */
    public void release(String call, Runnable release) {
        // Loading the kernel that quiets waits for running kernels, so it comes after all ranks' have ended.
        if (onAll(call, KernelContext::drain) && onAll(call, KernelContext::quietNics)) {
            release.run();
            // Unpinning waits for running kernels, so no rank on this GPU may start one yet.
            onAll(call, _ -> {});
        } else {
            contexts.forEach(KernelContext::awaitKernels);
            contexts.forEach(KernelContext::dropRequests);
            neighbours.awaitDoneWith(NeighbourKernels.EVERYTHING);
            release.run();
        }
    }

    private WindowTable track(WindowTable window) {
        long number = windowsMade++;
        windows.put(number, window);
        window.onClose(() -> windows.remove(number));
        window.offerToKernels(() -> {
            contexts.forEach(KernelContext::awaitKernels);
            windows.remove(number); // first, since the neighbours are asking too
            neighbours.awaitDoneWith(number);
        });
        return window;
    }

    private boolean kernelsMayUse(long window) {
        boolean haveEnded = fabric.failure().hasEnded() && contexts.stream().noneMatch(KernelContext::isBusy);
        return !haveEnded && (window == NeighbourKernels.EVERYTHING || windows.containsKey(window));
    }

    private boolean onAll(String call, Consumer<KernelContext> step) {
        return fabric.setup().closeOnAll(call, () -> contexts.forEach(step));
    }

    private void close() {
        contexts.forEach(KernelContext::stop);
        contexts.forEach(KernelContext::awaitStopped);
        Cleanup cleanup =
                new Cleanup().run(stopServing).run(() -> neighbours.awaitDoneWith(NeighbourKernels.EVERYTHING));
        contexts.forEach(each -> cleanup.run(each::close));
        windows.values().forEach(window -> cleanup.run(window::close));
        cleanup.run(routes::close).finish();
    }
}
