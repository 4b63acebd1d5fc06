package dev.gda.gpu;

import dev.gda.gpu.driver.DriverCall;
import dev.gda.gpu.driver.GpuSession;
import java.util.List;

/** Launches and copies that {@link GpuStream#capture} has recorded, to be replayed as one. Thread-safe. */
public final class GpuGraph implements AutoCloseable {
    final GpuSession gpu;
    final List<KernelArgument> arguments;
    private final long executable;
    private final Runnable close;
    private volatile boolean closed;

    GpuGraph(GpuSession gpu, long executable, List<KernelArgument> arguments) {
        this.gpu = gpu;
        this.executable = executable;
        this.arguments = List.copyOf(arguments);
        this.close = gpu.closing(() -> {
            closed = true;
            gpu.context.streams.defer(() -> gpu.context.status(DriverCall.GRAPH_EXEC_DESTROY, executable));
        });
    }

    @Override
    public void close() {
        close.run();
    }

    long executable() {
        if (closed) {
            throw new IllegalStateException("This graph is closed");
        }
        return executable;
    }
}
