package dev.gda.gpu.fabric;

import dev.gda.api.GpuMemory;
import dev.gda.api.failure.ResourceStack;
import dev.gda.api.os.Libc;
import dev.gda.api.os.Mapping;
import dev.gda.gpu.Gpu;
import dev.gda.gpu.GpuBuffer;
import dev.gda.gpu.driver.Attachment;
import dev.gda.gpu.driver.SharedContext;
import dev.gda.gpu.layout.CValue;
import java.lang.foreign.MemorySegment;

/** The GPU memory, pins and queue pairs of one window or context. Thread-safe. */
final class GpuResources {
    final Gpu gpu;
    private final SharedContext context;
    private final ResourceStack stack = new ResourceStack();

    GpuResources(Gpu gpu, SharedContext context) {
        this.gpu = gpu;
        this.context = context;
    }

    void add(Runnable release) {
        stack.add(release);
    }

    GpuBuffer allocate(long bytes) {
        return stack.add(gpu.allocate(bytes), GpuBuffer::close);
    }

    /** For memory that peers write. */
    GpuBuffer allocateUncached(long bytes) {
        return stack.add(gpu.allocateUncached(bytes), GpuBuffer::close);
    }

    /** Returns whole pages for a ring that a NIC uses, with a dma-buf if the driver exports one. */
    GpuMemory allocateRing(long bytes) {
        long page = Mapping.pageSize();
        GpuBuffer buffer = allocateUncached(bytes + 2 * page);
        GpuMemory ring = DmaBuf.export(
                context, buffer.slice(-buffer.address() & (page - 1), bytes).memory());
        if (ring.dmaBuf() != GpuMemory.NO_DMA_BUF) {
            add(() -> Libc.call("close", ring.dmaBuf()));
        }
        return ring;
    }

    /** Returns a copy on the GPU. */
    GpuBuffer upload(CValue table) {
        MemorySegment bytes = table.memory();
        GpuBuffer buffer = allocate(bytes.byteSize());
        buffer.copyFrom(bytes);
        return buffer;
    }

    /** Returns where kernels find host memory, or 0 if it is empty. */
    long pin(MemorySegment memory) {
        return keep(context.pin(memory.address(), memory.byteSize(), memory.isReadOnly()));
    }

    long keep(Attachment attachment) {
        add(attachment::close);
        return attachment.address();
    }

    void close() {
        stack.close();
    }
}
