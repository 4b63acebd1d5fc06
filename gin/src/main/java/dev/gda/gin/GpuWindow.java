package dev.gda.gin;

import dev.gda.gpu.GpuBuffer;
import dev.gda.gpu.KernelArgument;
import dev.gda.gpu.fabric.GpuFabric;
import dev.gda.gpu.fabric.WindowTable;
import org.jspecify.annotations.Nullable;

/**
 * A window that kernels take as a {@code gda::Window}. It lives until it or its Gin closes. Thread-safe.
 *
 * <p>Use it only with contexts of the {@link GpuGin} that made it. {@code GpuStream.launch} refuses it beside
 * others' contexts alone, and a kernel that pairs it with one of those stops that context.
 */
@SuppressWarnings("exports") // gda-gpu is optional, so whoever uses this requires it
public final class GpuWindow implements KernelArgument, AutoCloseable {
    private final GpuFabric fabric;
    private final Window window;
    private final @Nullable GpuBuffer buffer;
    private final WindowTable table;

    GpuWindow(GpuFabric fabric, Window window, @Nullable GpuBuffer buffer, WindowTable table) {
        this.fabric = fabric;
        this.window = window;
        this.buffer = buffer;
        this.table = table;
    }

    /** Returns the same window, for the calls of a {@link GinContext} on the host. */
    public Window window() {
        return window;
    }

    /**
     * Returns this rank's piece.
     *
     * @throws IllegalStateException if it is host memory
     */
    public GpuBuffer buffer() {
        if (buffer == null) {
            throw new IllegalStateException(window + " is host memory. Use window().segment().");
        }
        return buffer;
    }

    /** Returns whether kernels reach a peer's piece with loads and stores, and not through a queue pair. */
    public boolean isMapped(int peer) {
        return table.isMapped(peer);
    }

    @Override
    public long[] words() {
        return table.words();
    }

    /** Waits for the kernels and for what they have posted, and then closes the {@link #window}. Collective. */
    @Override
    public void close() {
        if (!table.isClosed()) {
            fabric.release("the close of " + window + " for kernels", () -> {
                window.close();
                // After a peer's failure that leaves the library's windows alone, but this memory may be the caller's.
                if (buffer != null && !window.memory.isReleased()) {
                    window.free();
                }
                table.close();
            });
        }
    }

    @Override
    public String toString() {
        return window.toString();
    }
}
