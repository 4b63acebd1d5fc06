package dev.gda.gin;

import dev.gda.api.failure.Cleanup;
import dev.gda.gpu.Gpu;
import dev.gda.gpu.GpuBuffer;
import dev.gda.gpu.fabric.GpuFabric;
import dev.gda.gpu.fabric.KernelContext;
import dev.gda.gpu.fabric.WindowTable;
import java.util.function.Supplier;

/**
 * The windows and contexts through which one GPU's kernels take part in a {@link Gin}, with the calls of {@code
 * <gda/gin.h>}. It needs the module {@code gda-gpu}, and lives until the {@code Gin} closes.
 *
 * <p>Every call here is collective, as those of {@code Gin} are, and so is made by one thread at a time. Ranks that
 * share a GPU should make them while none of their kernels is waiting.
 */
@SuppressWarnings("exports") // gda-gpu is optional, so whoever uses this requires it
public final class GpuGin {
    private final Gin gin;
    private final GpuFabric fabric;

    private GpuGin(Gin gin, GpuFabric fabric) {
        this.gin = gin;
        this.fabric = fabric;
    }

    /** Each rank names its own GPU, which may close before the {@code Gin} does. */
    public static GpuGin open(Gin gin, Gpu gpu) {
        return new GpuGin(gin, GpuFabric.open(gin.fabric, gpu, "GpuGin.open"));
    }

    /** Makes a window of zeroed GPU memory. The ranks' sizes may differ. */
    public GpuWindow allocate(long bytes) {
        return windowOf("GpuGin.allocate", () -> fabric.routes.gpu.allocateUncached(bytes));
    }

    /** Makes a window of the caller's GPU memory. Adopted memory must outlive it, and on AMD not be coarse-grained. */
    public GpuWindow register(GpuBuffer buffer) {
        return windowOf("GpuGin.register", () -> fabric.routes.adopt(buffer));
    }

    /** Pins a window in host memory, so that kernels can use it too, until either is closed, or the memory's arena. */
    public GpuWindow map(Window window) {
        String call = "GpuGin.map of " + window;
        var memory = fabric.routes.together(
                call,
                () -> {
                    window.memory.requireUsableIn(gin.fabric);
                    return GpuFabric.requirePinnable(window.segment());
                },
                _ -> {});
        window.leaveUnchecked();
        return new GpuWindow(fabric, window, null, fabric.share(call, window.regionSet, memory));
    }

    public GpuContext createContext() {
        return createContext(ContextOptions.DEFAULT);
    }

    /** Makes a context, whose signals and counters start at 0. Ranks ask for equal numbers of signals and barriers. */
    public GpuContext createContext(ContextOptions options) {
        String call = "GpuGin.createContext(" + options.signals() + " signals, " + options.barriers() + " barriers)";
        var sizes = new KernelContext.Sizes(options.signals(), options.counters(), options.barriers(), options.depth());
        return new GpuContext(fabric, options, fabric.createContext(call, sizes));
    }

    private GpuWindow windowOf(String call, Supplier<GpuBuffer> memory) {
        GpuBuffer buffer = fabric.routes.together(call, memory, GpuBuffer::close);
        Window window = null;
        try {
            window = gin.register(buffer.memory());
            return new GpuWindow(
                    fabric,
                    window,
                    buffer.slice(0, buffer.size()),
                    fabric.share(call, window.regionSet, buffer, WindowTable.Use.UNORDERED_PUTS));
        } catch (RuntimeException e) {
            if (window != null) {
                Cleanup.after(e, window::free);
            }
            throw Cleanup.after(e, buffer::close);
        }
    }
}
