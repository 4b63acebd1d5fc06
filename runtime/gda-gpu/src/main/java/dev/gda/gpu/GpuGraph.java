package dev.gda.gpu;

import dev.gda.gpu.driver.Call;
import java.util.List;

/** Launches and copies that {@link GpuStream#capture} has recorded, to be replayed as one. Thread-safe. */
public final class GpuGraph implements AutoCloseable {
    final Gpu gpu;
    final List<KernelArgument> arguments;
    private final long executable;
    private final Runnable close;
    private volatile boolean closed;

    GpuGraph(Gpu gpu, long executable, List<KernelArgument> arguments) {
        this.gpu = gpu;
        this.executable = executable;
        this.arguments = List.copyOf(arguments);
        this.close = gpu.closing(() -> {
            closed = true;
            gpu.context.streams.putOff(() -> gpu.context.status(Call.GRAPH_EXEC_DESTROY, executable));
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
