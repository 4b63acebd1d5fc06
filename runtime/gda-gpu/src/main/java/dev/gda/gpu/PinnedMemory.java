package dev.gda.gpu;

import dev.gda.api.os.Arenas;
import dev.gda.api.os.Libc;
import dev.gda.gpu.driver.DriverCall;
import dev.gda.gpu.driver.GpuSession;
import dev.gda.gpu.driver.SharedContext;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;

/**
 * Host memory that a kernel takes as a pointer. The host sees a kernel's stores once its stream has been synchronized,
 * or after the kernel's {@code gda::fenceSystem}. Thread-safe.
 */
public final class PinnedMemory implements KernelArgument, AutoCloseable {
    private final MemorySegment segment;
    private final long deviceAddress;
    private final Runnable close;

    @SuppressWarnings("MustBeClosedChecker") // close closes the arena
    PinnedMemory(GpuSession gpu, long bytes) {
        SharedContext context = gpu.context;
        long address = context.allocate(DriverCall.ALLOCATE_PINNED, Math.max(1, bytes));
        Arena arena = Arenas.open();
        this.close = gpu.closingFirst(() -> {
            Arenas.close(arena);
            context.streams.defer(() -> context.status(DriverCall.FREE_PINNED, address));
        });
        this.segment = Libc.memoryAt(address, bytes, arena).fill((byte) 0);
        this.deviceAddress = context.result(DriverCall.PINNED_ADDRESS, address, 0);
    }

    /** Returns the memory. Using it after {@link #close} throws. */
    public MemorySegment segment() {
        return segment;
    }

    /** Returns where kernels find it. */
    public long address() {
        if (!segment.scope().isAlive()) {
            throw new IllegalStateException("This pinned memory is closed");
        }
        return deviceAddress;
    }

    @Override
    public long[] words() {
        return new long[] {address()};
    }

    /**
     * Frees the memory once no kernel runs on the streams of its GPU. It does not wait for that.
     *
     * @throws IllegalStateException if another thread uses it in I/O; nothing has changed then
     */
    @Override
    public void close() {
        close.run();
    }
}
