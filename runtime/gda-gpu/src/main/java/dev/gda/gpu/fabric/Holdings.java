package dev.gda.gpu.fabric;

import dev.gda.api.failure.Cleanup;
import dev.gda.gpu.Gpu;
import dev.gda.gpu.GpuBuffer;
import dev.gda.gpu.driver.Attachment;
import dev.gda.gpu.driver.Context;
import java.lang.foreign.MemorySegment;
import java.util.ArrayDeque;
import java.util.Deque;
import org.jspecify.annotations.Nullable;

/** What a window or a context has taken, to be given back in the opposite order. Thread-safe. */
final class Holdings {
    private final Gpu gpu;
    private final Context context;
    private final Deque<Runnable> undo = new ArrayDeque<>();

    Holdings(Gpu gpu, Context context) {
        this.gpu = gpu;
        this.context = context;
    }

    synchronized void add(Runnable giveBack) {
        undo.push(giveBack);
    }

    GpuBuffer allocate(long bytes) {
        GpuBuffer buffer = gpu.allocate(bytes);
        add(buffer::close);
        return buffer;
    }

    /** Returns the address of a copy on the GPU. */
    long upload(Words table) {
        MemorySegment bytes = MemorySegment.ofArray(table.toArray());
        GpuBuffer buffer = allocate(bytes.byteSize());
        buffer.copyFrom(bytes);
        return buffer.address();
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
        Cleanup cleanup = new Cleanup();
        // Not under the lock: a step may close what holds this.
        for (Runnable step = take(); step != null; step = take()) {
            cleanup.run(step);
        }
        cleanup.finish();
    }

    private synchronized @Nullable Runnable take() {
        return undo.poll();
    }
}
