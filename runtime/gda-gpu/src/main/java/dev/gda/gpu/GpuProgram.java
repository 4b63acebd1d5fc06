package dev.gda.gpu;

import dev.gda.gpu.driver.GpuSession;

/** Kernels that have been loaded together. It lives as long as its {@code Gpu}. Thread-safe. */
public final class GpuProgram {
    private final GpuSession gpu;
    private final long module;

    GpuProgram(GpuSession gpu, long module) {
        this.gpu = gpu;
        this.module = module;
    }

    /** Returns the {@code extern "C" __global__} function with this name. */
    public Kernel kernel(String name) {
        gpu.requireOpen();
        long function = gpu.context.modules.function(module, name);
        if (function == 0) {
            throw new IllegalArgumentException(
                    "This program has no kernel " + name + ". Declare it as extern \"C\" __global__.");
        }
        return new Kernel(gpu, name, function);
    }
}
