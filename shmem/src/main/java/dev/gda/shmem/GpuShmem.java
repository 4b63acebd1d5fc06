package dev.gda.shmem;

import dev.gda.api.GdaException;
import dev.gda.api.QueuePairOptions;
import dev.gda.gpu.Gpu;
import dev.gda.gpu.GpuBuffer;
import dev.gda.gpu.KernelArgument;
import dev.gda.gpu.fabric.GpuFabric;
import dev.gda.gpu.fabric.KernelContext;
import dev.gda.gpu.fabric.WindowTable;
import dev.gda.shmem.memory.Allocator;
import java.util.Arrays;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;
import java.util.stream.LongStream;

/**
 * A symmetric heap in GPU memory, which kernels take as a {@code gda::Shmem} and use with the calls of {@code
 * <gda/shmem.h>}. It needs the module {@code gda-gpu}, and lives until the {@link Shmem} closes. Thread-safe, but for the
 * collective calls.
 *
 * <p>It stops for good at the first bad argument in a kernel, failed request, timeout, failed PE or {@link #abort}. Every
 * wait in its kernels then ends, and {@code GpuStream.synchronize} throws the reason.
 */
@SuppressWarnings("exports") // gda-gpu is optional, so whoever uses this requires it
public final class GpuShmem implements KernelArgument {
    private static final long ALIGNMENT = 256;

    private final GpuFabric fabric;
    private final GpuBuffer heap;
    private final WindowTable table;
    private final KernelContext kernels;
    private final Allocator allocator;
    private final Map<Long, GpuBuffer> blocks = new ConcurrentHashMap<>();

    private GpuShmem(GpuFabric fabric, String call, long heapBytes) {
        this.fabric = fabric;
        this.heap = fabric.routes.together(
                call, () -> fabric.routes.gpu.allocateUncached(rounded(heapBytes)), GpuBuffer::close);
        this.table = fabric.share(call, fabric.routes.expose(call, heap), heap, WindowTable.Use.ORDERED_PUTS);
        this.kernels = fabric.createContext(call, new KernelContext.Sizes(0, 0, 1, QueuePairOptions.DEFAULT.depth()));
        this.allocator = new Allocator(heap.size());
    }

    /** Takes {@code heapBytes} on each PE's GPU, which may close before the {@code Shmem} does. Collective. */
    public static GpuShmem open(Shmem shmem, Gpu gpu, long heapBytes) {
        String call = "GpuShmem.open(" + heapBytes + ")";
        return new GpuShmem(GpuFabric.open(shmem.engine.fabric, gpu, call), call, heapBytes);
    }

    /**
     * Allocates a zeroed symmetric block, aligned to 256 bytes; its slices are symmetric too. Collective.
     *
     * @throws GdaException on all PEs, if their sizes differ or the heap is full
     */
    public GpuBuffer malloc(long bytes) {
        GpuBuffer block =
                fabric.routes.together("GpuShmem.malloc(" + bytes + ")", () -> findRoom(bytes), GpuBuffer::close);
        if (bytes > 0) {
            allocator.take(block.address() - heap.address(), rounded(bytes));
            blocks.put(block.address(), block);
        }
        return block.slice(0, bytes);
    }

    /** Waits for all PEs' kernels, and frees a block; using it from Java then throws. Collective. */
    public void free(GpuBuffer block) {
        if (block.size() == 0) {
            return;
        }
        GpuBuffer whole = blocks.get(block.address());
        if (whole == null || whole.size() != block.size()) {
            throw new IllegalArgumentException("This is no whole block from this heap's malloc");
        }
        long offset = whole.address() - heap.address();
        fabric.release("GpuShmem.free(the block at " + offset + ")", () -> {
            blocks.remove(whole.address());
            allocator.release(offset, rounded(whole.size()));
            whole.close();
        });
    }

    /** Returns whether kernels reach a PE's blocks with loads and stores, and not through a queue pair. */
    public boolean isMapped(int pe) {
        return table.isMapped(pe);
    }

    /** Throws why the kernels have stopped, if they have: for those that another library launched or waits for. */
    public void check() {
        kernels.check();
    }

    /** Stops this PE's kernels. To end the other PEs' waits too, abort the job. */
    public void abort(String reason) {
        kernels.abort(reason);
    }

    @Override
    public long[] words() {
        return LongStream.concat(Arrays.stream(kernels.words()), Arrays.stream(table.words()))
                .toArray();
    }

    private GpuBuffer findRoom(long bytes) {
        long offset = bytes == 0 ? 0 : allocator.find(rounded(bytes), ALIGNMENT);
        if (offset == Allocator.FULL) {
            throw new GdaException("The GPU heap of " + heap.size() + " bytes has no room for " + bytes
                    + ": its largest gap has " + allocator.largestHole() + ". Free blocks, or open a larger heap.");
        }
        GpuBuffer block = fabric.routes.gpu.adoptMemory(heap.address() + offset, bytes);
        block.fill((byte) 0);
        return block;
    }

    private static long rounded(long bytes) {
        if (bytes < 0 || bytes > Long.MAX_VALUE - ALIGNMENT) {
            throw new IllegalArgumentException("Cannot allocate " + bytes + " bytes");
        }
        return (bytes + ALIGNMENT - 1) & -ALIGNMENT;
    }
}
