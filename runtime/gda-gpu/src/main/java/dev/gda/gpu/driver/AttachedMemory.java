package dev.gda.gpu.driver;

import dev.gda.api.PieceList;
import dev.gda.api.concurrent.Lifetime;
import dev.gda.api.spi.CopyQueue;
import dev.gda.api.spi.GpuSharing;
import java.lang.foreign.MemorySegment;
import java.util.Objects;

/** Registered GPU memory of this rank or a neighbour, as one context reaches it. Thread-safe. */
final class AttachedMemory implements KernelCopyQueue.Memory {
    private final SharedContext context;
    private final boolean mapped;
    private final GpuExport memory;
    private final Attachment attachment;
    private final Lifetime lifetime = new Lifetime("This GPU memory is no longer registered");

    /** Takes the caller's hold on the context over, unless it throws. */
    AttachedMemory(SharedContext context, GpuExport memory) {
        this.context = context;
        this.memory = memory;
        this.mapped = memory.canBeMappedIn(context);
        context.copyKernel.request();
        this.attachment = context.attach(memory);
    }

    @Override
    public byte[] describe() {
        return memory.describe();
    }

    @Override
    public void read(long offset, MemorySegment into) {
        lifetime.run(() -> context.copies.read(at(offset, into.byteSize()), into));
    }

    @Override
    public void write(long offset, MemorySegment from) {
        lifetime.run(() -> context.copies.write(at(offset, from.byteSize()), from));
    }

    @Override
    public void copyPieces(boolean writes, long offset, MemorySegment host, PieceList pieces, int start, int end) {
        long room = memory.size - offset;
        pieces.requireWithin(writes ? room : host.byteSize(), writes ? host.byteSize() : room);
        lifetime.run(() -> context.copies.copyPieces(writes, at(offset, 0), host, pieces, start, end));
    }

    @Override
    public void zeroPieces(long offset, PieceList pieces, int start, int end) {
        pieces.requireWithin(memory.size - offset, Long.MAX_VALUE);
        lifetime.run(() -> context.copies.zeroPieces(at(offset, 0), pieces, start, end));
    }

    @Override
    public void copyFrom(long offset, GpuSharing.Shared source, long sourceOffset, long bytes) {
        AttachedMemory from = (AttachedMemory) source;
        lifetime.run(() ->
                from.lifetime.run(() -> context.copies.copy(at(offset, bytes), from.at(sourceOffset, bytes), bytes)));
    }

    @Override
    public GpuSharing.StartedList startPieces(
            long offset, GpuSharing.Shared source, long sourceOffset, PieceList pieces) {
        AttachedMemory from = (AttachedMemory) source;
        CopyKernel kernel = context.copyKernel.kernel();
        if (kernel == null || !mapped || !from.isMappedFor(context.copyKernel)) {
            return KernelCopyQueue.Memory.super.startPieces(offset, source, sourceOffset, pieces);
        }
        return lifetime.get(
                () -> from.lifetime.get(() -> kernel.lists.start(at(offset, 0), from.at(sourceOffset, 0), pieces)));
    }

    @Override
    public long fetchAdd(long offset, long value) {
        return atomic(offset, true, 0, value);
    }

    @Override
    public long compareSwap(long offset, long expected, long value) {
        return atomic(offset, false, expected, value);
    }

    @Override
    public CopyQueue newQueue() {
        return new KernelCopyQueue(context.copyKernel);
    }

    @Override
    public void close() {
        if (lifetime.end()) {
            // A queue asks for an address again once its task has a number, so that task is either refused or drained.
            CopyKernel kernel = context.copyKernel.kernel();
            if (kernel != null) {
                kernel.drain();
                kernel.lists.drain();
            }
            attachment.close();
            memory.close();
            context.release();
        }
    }

    @Override
    public boolean isMappedFor(CopyKernelLoader loader) {
        return mapped && context.copyKernel.equals(loader);
    }

    @Override
    public long at(long offset, long bytes) {
        lifetime.requireNotEnded();
        return attachment.address() + Objects.checkFromIndexSize(offset, bytes, memory.size);
    }

    private long atomic(long offset, boolean adds, long expected, long value) {
        long word = at(offset, Long.BYTES);
        return SharedContext.ATOMICS
                .apply(memory, offset, adds, expected, value)
                .orElseGet(() -> lifetime.get(() -> context.copies.update(word, adds, expected, value)));
    }
}
