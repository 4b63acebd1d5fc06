package dev.gda.gpu;

import dev.gda.api.GpuMemory;
import dev.gda.api.concurrent.Lifetime;
import dev.gda.api.failure.Cleanup;
import dev.gda.gpu.driver.Constant;
import dev.gda.gpu.driver.DriverCall;
import dev.gda.gpu.driver.GpuSession;
import dev.gda.gpu.driver.SharedContext;
import java.lang.foreign.MemorySegment;
import java.util.Objects;
import org.jspecify.annotations.Nullable;

/**
 * Memory on a GPU, which a kernel takes as a pointer. It is no {@code MemorySegment}: the CPU reaches it only by copying.
 * The copies here are complete when they return, and do not wait for any stream. Thread-safe.
 */
public final class GpuBuffer implements KernelArgument, AutoCloseable {
    /** What a buffer and its slices share: one hold on an allocation. */
    private static final class Hold {
        final SharedContext context;
        final Runnable release;
        final Lifetime lifetime = new Lifetime("This GPU buffer is closed");

        Hold(SharedContext context, Runnable release) {
            this.context = context.retain();
            this.release = release;
        }

        void close() {
            if (lifetime.end()) {
                release.run();
                context.release();
            }
        }
    }

    private final Hold hold;
    private final long address;
    private final long size;
    private final @Nullable Runnable close;

    private GpuBuffer(Hold hold, long address, long size, @Nullable Runnable close) {
        this.hold = hold;
        this.address = address;
        this.size = size;
        this.close = close;
    }

    static GpuBuffer allocate(GpuSession gpu, long bytes, Constant flags) {
        SharedContext context = gpu.context;
        long address = context.allocate(DriverCall.ALLOCATE, Math.max(1, bytes), flags);
        context.retain();
        GpuBuffer buffer = of(gpu, address, bytes, SharedContext.ALLOCATIONS.add(address, Math.max(1, bytes), () -> {
            context.streams.defer(() -> context.status(DriverCall.FREE, address));
            context.release();
        }));
        try {
            buffer.fill((byte) 0);
            return buffer;
        } catch (RuntimeException e) {
            throw Cleanup.after(e, buffer::close);
        }
    }

    static GpuBuffer adopt(GpuSession gpu, long address, long bytes) {
        return of(gpu, address, bytes, SharedContext.ALLOCATIONS.hold(address));
    }

    private static GpuBuffer of(GpuSession gpu, long address, long bytes, Runnable release) {
        Hold hold = new Hold(gpu.context, release);
        return new GpuBuffer(hold, address, bytes, gpu.closing(hold::close));
    }

    /** Returns the device address. */
    public long address() {
        hold.lifetime.requireNotEnded();
        return address;
    }

    public long size() {
        return size;
    }

    /** Returns it as {@code Device.register} and {@code Gin.register} take it. */
    public GpuMemory memory() {
        return new GpuMemory(hold.context.driver.kind(), address(), size);
    }

    /** Returns a part, which lives as long as this. Closing the part does nothing. */
    public GpuBuffer slice(long offset, long bytes) {
        return new GpuBuffer(hold, address() + Objects.checkFromIndexSize(offset, bytes, size), bytes, null);
    }

    /** Returns the same range as a buffer to be closed apart. The memory stays until both are, even if the GPU closes. */
    public GpuBuffer retain() {
        return hold.lifetime.get(() -> {
            Hold another = new Hold(hold.context, SharedContext.ALLOCATIONS.hold(address));
            return new GpuBuffer(another, address, size, another::close);
        });
    }

    /** Copies all of a segment, which may wrap an array, to the start of this. */
    public void copyFrom(MemorySegment source) {
        Objects.checkFromIndexSize(0, source.byteSize(), size);
        hold.lifetime.run(() -> hold.context.copies.write(address(), source));
    }

    /** Fills a segment, which may wrap an array, from the start of this. */
    public void copyTo(MemorySegment dest) {
        Objects.checkFromIndexSize(0, dest.byteSize(), size);
        hold.lifetime.run(() -> hold.context.copies.read(address(), dest));
    }

    public void fill(byte value) {
        hold.lifetime.run(() -> hold.context.copies.fill(address(), value, size));
    }

    @Override
    public long[] words() {
        return new long[] {address()};
    }

    /** Does not wait: unless it was adopted, the memory is freed once it is not registered and the GPU's streams are idle. */
    @Override
    public void close() {
        if (close != null) {
            close.run();
        }
    }
}
