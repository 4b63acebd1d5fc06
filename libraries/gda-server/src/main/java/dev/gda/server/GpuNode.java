package dev.gda.server;

import dev.gda.api.Access;
import dev.gda.api.base.GpuRegistrar;
import dev.gda.gpu.Gpu;
import dev.gda.gpu.GpuBuffer;
import dev.gda.gpu.GpuStream;
import dev.gda.server.gpu.GpuBufferMemory;
import dev.gda.server.gpu.StreamGates;
import java.util.Set;
import java.util.concurrent.CompletableFuture;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;

/** A node's use of one GPU. It needs {@code gda-gpu}, and ends with the node, which must close before the GPU. Thread-safe. */
@SuppressWarnings("exports") // whoever has a Gpu requires its module
public final class GpuNode {
    private final Node node;
    private final StreamGates gates;
    private final GpuRegistrar registrar = GpuBufferMemory.newRegistrar();

    private GpuNode(Node node, Gpu gpu) {
        this.node = node;
        this.gates = node.poller.add(new StreamGates(node.poller, gpu));
    }

    /** The first call for a node and a GPU loads a small kernel, which waits for those that run. Later ones give the same. */
    public static GpuNode of(Node node, Gpu gpu) {
        return (GpuNode) node.attachments.computeIfAbsent(gpu, _ -> new GpuNode(node, gpu));
    }

    /**
     * Makes GPU memory a buffer like any other, for either side of a transfer. Its data keeps to the NICs nearest to its GPU,
     * and goes through host memory where a provider cannot reach it. The memory stays until both buffers are closed.
     * The first call loads a kernel, as soon as no other runs.
     */
    public LocalBuffer register(GpuBuffer memory, Set<Access> rights) {
        return node.add(
                table -> new GpuBufferMemory(table, memory, rights, node.settings, registrar, node.devices::closeness));
    }

    /**
     * Puts transfers into a stream's order, without waiting. {@code transfers} is called, on the poller, once the stream's
     * earlier work has ended; its later work waits until their future has completed. That is so on failure too, so look at
     * the result.
     *
     * @throws IllegalStateException if the stream is being captured; the capture goes on
     * @throws dev.gda.api.GdaException if 4,096 such calls have yet to complete
     */
    public <T extends @Nullable Object> CompletableFuture<T> onStream(
            GpuStream stream, Supplier<? extends CompletableFuture<T>> transfers) {
        return gates.enqueue(stream, transfers);
    }
}
