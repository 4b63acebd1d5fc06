package dev.gda.ep.kernel;

import dev.gda.ep.EpConfig;
import dev.gda.ep.round.HandleTable;
import dev.gda.ep.round.KeptRouting;
import dev.gda.gpu.Gpu;
import dev.gda.gpu.GpuBuffer;

/** A kept routing in GPU memory: the {@code KeptHeader} of round.h, ids and weights. */
public final class RoutingBuffer {
    private static final long HEADER_BYTES =
            KernelSource.TYPES.layout("KeptHeader").byteSize();

    final KeptRouting state;
    private final GpuBuffer memory;
    private final long idBytes;

    RoutingBuffer(Gpu gpu, EpConfig config, HandleTable handles) {
        state = new KeptRouting(handles);
        idBytes = (long) config.maxTokens() * config.topK() * Integer.BYTES;
        memory = gpu.allocate(HEADER_BYTES + 2 * idBytes);
    }

    public void close() {
        memory.close();
    }

    /** Throws if it is closed. */
    long address() {
        return memory.address();
    }

    /** Makes it the ids and weights of a call. */
    void giveTo(GpuInput input) {
        input.kept = address();
        input.ids = input.kept + HEADER_BYTES;
        input.weights = input.ids + idBytes;
        input.longIds = false;
    }
}
