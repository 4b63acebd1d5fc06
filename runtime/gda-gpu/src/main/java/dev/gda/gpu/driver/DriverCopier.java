package dev.gda.gpu.driver;

import dev.gda.api.GpuMemory;
import dev.gda.api.concurrent.Lifetime;
import dev.gda.api.failure.Cleanup;
import dev.gda.api.spi.GpuSharing;
import dev.gda.api.spi.ProviderUnavailableException;
import java.lang.foreign.MemorySegment;
import java.util.Objects;

/** Lets the shared-memory provider and the software NICs reach GPU memory, with the driver's copies. */
public final class DriverCopier implements GpuSharing {
    /** For the service loader. It loads no library. */
    public DriverCopier() {}

    @Override
    public boolean serves(GpuMemory.Kind kind) {
        try {
            return Driver.get().kind() == kind;
        } catch (ProviderUnavailableException noGpu) {
            return false;
        }
    }

    @Override
    public Shared open(GpuMemory memory) {

        SharedContext context = memory.size() == 0 ? SharedContext.nearest("") : SharedContext.owning(memory.address());
        return attachIn(context, new GpuExport(context, memory.address(), memory.size()));
    }

    @Override
    public Shared attach(byte[] description) {
        GpuExport memory = new GpuExport(description);
        return attachIn(SharedContext.nearest(memory.pciAddress), memory);
    }

    private static Shared attachIn(SharedContext context, GpuExport memory) {
        try {
            return new AttachedMemory(context, memory, context.attach(memory));
        } catch (RuntimeException e) {
            throw Cleanup.after(e, context::release);
        }
    }

    private static final class AttachedMemory implements Shared {
        private final SharedContext context;
        private final GpuExport memory;
        private final Attachment attachment;
        private final Lifetime lifetime = new Lifetime("This GPU memory is no longer registered");

        AttachedMemory(SharedContext context, GpuExport memory, Attachment attachment) {
            this.context = context;
            this.memory = memory;
            this.attachment = attachment;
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
        public void copyFrom(long offset, Shared source, long sourceOffset, long bytes) {
            AttachedMemory from = (AttachedMemory) source;
            lifetime.run(() -> from.lifetime.run(
                    () -> context.copies.copy(at(offset, bytes), from.at(sourceOffset, bytes), bytes)));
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
        public void close() {
            if (lifetime.end()) {
                attachment.close();
                context.release();
            }
        }

        private long atomic(long offset, boolean adds, long expected, long value) {
            Objects.checkFromIndexSize(offset, Long.BYTES, memory.size);
            lifetime.requireNotEnded();
            return SharedContext.ATOMICS
                    .apply(memory, offset, adds, expected, value)
                    .orElseGet(() -> {
                        long[] old = new long[1];
                        read(offset, MemorySegment.ofArray(old));
                        if (adds || old[0] == expected) {
                            write(offset, MemorySegment.ofArray(new long[] {adds ? old[0] + value : value}));
                        }
                        return old[0];
                    });
        }

        private long at(long offset, long bytes) {
            return attachment.address() + Objects.checkFromIndexSize(offset, bytes, memory.size);
        }
    }
}
