package dev.gda.gpu;

import static java.lang.foreign.ValueLayout.JAVA_LONG;

import dev.gda.gpu.driver.Constant;
import dev.gda.gpu.driver.DriverCall;
import dev.gda.gpu.driver.GpuSession;
import dev.gda.gpu.driver.SharedContext;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.util.ArrayList;
import java.util.List;
import org.jspecify.annotations.Nullable;

/** A function for {@link GpuStream#launch}. Immutable. */
public final class Kernel {
    /** What a function may use without asking for more. */
    private static final int USUAL_SHARED_BYTES = 32 << 10;

    final GpuSession gpu;
    final long function;
    final int sharedBytes;

    /** Null where the driver does not tell. */
    final @Nullable List<Long> parameterSizes;

    private final String name;
    private final String description;

    Kernel(GpuSession gpu, String name, long function) {
        this(gpu, name, function, 0, parameterSizes(gpu.context, function));
    }

    private Kernel(GpuSession gpu, String name, long function, int sharedBytes, @Nullable List<Long> parameterSizes) {
        this.gpu = gpu;
        this.name = name;
        this.description = "kernel " + name;
        this.function = function;
        this.sharedBytes = sharedBytes;
        this.parameterSizes = parameterSizes;
    }

    public String name() {
        return name;
    }

    /** Returns this kernel with so much {@code extern __shared__} memory for each block. */
    public Kernel withSharedMemory(int bytes) {
        gpu.requireOpen();
        if (bytes < 0) {
            throw new IllegalArgumentException("A size must not be negative, and this is " + bytes);
        }
        SharedContext context = gpu.context;
        if (bytes > USUAL_SHARED_BYTES && context.driver.has(DriverCall.SET_FUNCTION_ATTRIBUTE)) {
            context.modules.allowSharedMemory(function, bytes);
        }
        return new Kernel(gpu, name, function, bytes, parameterSizes);
    }

    /**
     * Returns how many blocks of this size the GPU runs at once. Blocks that wait for each other must all fit, with those
     * of the other ranks on the same GPU.
     */
    public int residentBlocks(int threads) {
        gpu.requireOpen();
        return (int) gpu.context.result(DriverCall.OCCUPANCY, function, threads, sharedBytes)
                * gpu.context.driver.attribute(gpu.context.device, Constant.MULTIPROCESSORS);
    }

    @Override
    public String toString() {
        return description;
    }

    private static @Nullable List<Long> parameterSizes(SharedContext context, long function) {
        if (!context.driver.has(DriverCall.PARAMETER)) {
            return null;
        }
        try (Arena arena = Arena.ofConfined()) {
            MemorySegment offset = arena.allocate(JAVA_LONG);
            MemorySegment size = arena.allocate(JAVA_LONG);
            List<Long> sizes = new ArrayList<>();
            while (context.status(DriverCall.PARAMETER, function, sizes.size(), offset.address(), size.address())
                    == 0) {
                sizes.add(size.get(JAVA_LONG, 0));
            }
            return List.copyOf(sizes);
        }
    }
}
