package dev.gda.gpu;

import dev.gda.api.concurrent.Lifetime;
import dev.gda.gpu.driver.Constant;
import dev.gda.gpu.driver.DriverCall;
import dev.gda.gpu.driver.GpuSession;
import dev.gda.gpu.driver.SharedContext;
import dev.gda.gpu.driver.Streams;

/** A point in a stream's work, from {@link GpuStream#mark}. Thread-safe. */
public final class GpuEvent implements AutoCloseable {
    private final SharedContext context;
    private final long event;
    private final Lifetime lifetime = new Lifetime("This event is closed");
    private final Runnable close;

    GpuEvent(GpuSession gpu, Streams.Stream stream) {
        this.context = gpu.context;
        this.event = context.result(DriverCall.EVENT_CREATE, context.driver.value(Constant.UNTIMED));
        this.close = gpu.closing(() -> {
            lifetime.end();
            context.streams.defer(() -> context.status(DriverCall.EVENT_DESTROY, event));
        });
        int status = stream.start(DriverCall.EVENT_RECORD, event, stream.handle);
        if (status != 0) {
            close.run();
            context.driver.check(DriverCall.EVENT_RECORD, status);
        }
    }

    /**
     * Returns whether all work before it has ended.
     *
     * @throws dev.gda.api.GdaException if a kernel has crashed
     */
    public boolean isDone() {
        int status = lifetime.get(() -> context.status(DriverCall.EVENT_QUERY, event));
        boolean ready = status != context.driver.value(Constant.NOT_READY);
        context.driver.check(DriverCall.EVENT_QUERY, ready ? status : 0);
        return ready;
    }

    @Override
    public void close() {
        close.run();
    }
}
