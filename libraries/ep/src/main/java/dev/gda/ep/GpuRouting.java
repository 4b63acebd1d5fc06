package dev.gda.ep;

import dev.gda.ep.kernel.RoutingBuffer;

/** A {@link Routing} in GPU memory. It lives until it or its {@code Gpu} is closed. One thread at a time. */
public final class GpuRouting implements AutoCloseable {
    final RoutingBuffer kept;

    GpuRouting(RoutingBuffer kept) {
        this.kept = kept;
    }

    @Override
    public void close() {
        kept.close();
    }
}
