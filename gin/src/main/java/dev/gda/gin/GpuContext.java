package dev.gda.gin;

import dev.gda.gpu.KernelArgument;
import dev.gda.gpu.fabric.GpuFabric;
import dev.gda.gpu.fabric.KernelContext;

/**
 * A context that kernels take as a {@code gda::Gin}: what a {@link GinContext} is to the host, with signals, counters and
 * barriers of its own. They keep their values from kernel to kernel. Any number of GPU threads may use it at once.
 *
 * <p>It stops for good at the first bad argument in a kernel, failed request, timeout, failed peer or {@link #abort}.
 * Every wait in its kernels then ends, and {@code GpuStream.synchronize} throws the reason. Thread-safe.
 */
@SuppressWarnings("exports") // gda-gpu is optional, so whoever uses this requires it
public final class GpuContext implements KernelArgument, AutoCloseable {
    private final GpuFabric fabric;
    private final KernelContext kernels;
    private final ContextOptions options;

    GpuContext(GpuFabric fabric, ContextOptions options, KernelContext kernels) {
        this.fabric = fabric;

        this.options = options;
        this.kernels = kernels;
    }

    public ContextOptions options() {
        return options;
    }

    /** Returns a signal as it stands, without waiting for any kernel. */
    public long readSignal(int signal) {
        if (signal < 0 || signal >= options.signals()) {
            throw new IllegalArgumentException(
                    "There is no signal " + signal + ": this context has " + options.signals());
        }
        return kernels.readSignal(signal);
    }

    /** Throws why the context has stopped, if it has: for kernels that another library launched or waits for. */
    public void check() {
        kernels.check();
    }

    /** Stops this rank's side of the context. To end the other ranks' waits too, abort the job. */
    public void abort(String reason) {
        kernels.abort(reason);
    }

    @Override
    public long[] words() {
        return kernels.words();
    }

    /** Waits for this rank's kernels, and then ends the context. Collective. Closing the {@link Gin} ends it too. */
    @Override
    public void close() {
        fabric.destroy("the close of a GpuContext", kernels);
    }
}
