package dev.gda.rdmacore;

import dev.gda.api.Access;
import dev.gda.api.GdaException;
import dev.gda.api.GpuMemory;
import dev.gda.api.SharedMemory;
import dev.gda.api.base.LocalMemory;
import dev.gda.api.base.Registration;
import dev.gda.api.failure.Cleanup;
import dev.gda.api.os.Libc;
import dev.gda.api.os.Mapping;
import dev.gda.api.wire.WireWriter;
import java.lang.foreign.MemorySegment;
import org.jspecify.annotations.Nullable;
import org.slf4j.LoggerFactory;

/** An {@code ibv_mr}. It never has relaxed ordering, which would let a flag overtake the data before it. */
final class MemoryRegion implements Registration {
    /** Stands for an empty region, which drivers refuse and no request looks at. */
    private static final long NONE = 0;

    private final RdmaContext context;
    private final long region;
    private final @Nullable SharedMemory copy;
    private final int localKey;
    private final int remoteKey;

    private MemoryRegion(RdmaContext context, long region, @Nullable SharedMemory copy) {
        this.context = context;
        this.region = region;
        this.copy = copy;
        localKey = region == NONE ? 0 : (int) Ibv.Mr.LKEY.read(region);
        remoteKey = region == NONE ? 0 : (int) Ibv.Mr.RKEY.read(region);
    }

    static MemoryRegion register(RdmaContext context, LocalMemory memory) {
        if (memory.size() == 0) {
            return new MemoryRegion(context, NONE, null);
        }
        if (memory.size() > context.nic().largestRegion()) {
            throw new GdaException("Cannot " + action(context, memory) + ", which takes at most "
                    + context.nic().largestRegion() + " in one region. Register it in parts.");
        }
        GpuMemory gpu = memory.gpu();
        if (gpu != null && gpu.dmaBuf() != GpuMemory.NO_DMA_BUF) {
            return registerDmaBuf(context, memory, gpu);
        }
        NativeLibrary.Result result = context.library()
                .call("ibv_reg_mr", context.domain(), memory.address(), memory.size(), access(context, memory));
        MemorySegment segment = memory.segment();
        if (result.value() == 0
                && result.errno() == RdmaErrors.Linux.EFAULT
                && segment != null
                && segment.isReadOnly()
                && context.library().has("ibv_reg_mr_iova2")) {
            return registerCopy(context, memory, segment);
        }
        String cure = gpu != null
                ? "Load the GPU driver's peer-memory module (nvidia-peermem, or amdgpu's), or pass a dma-buf."
                : "Check that all of it is mapped and fits in RAM. Linux does not pin a writable mapping of a file on"
                        + " disk: map it read-only.";
        return new MemoryRegion(context, checked(context, memory, result, cure), null);
    }

    @Override
    public int key() {
        return localKey;
    }

    @Override
    public void describe(WireWriter out) {
        out.putInt(remoteKey);
    }

    @Override
    public void release() {
        Cleanup cleanup = new Cleanup();
        if (region != NONE) {
            cleanup.run(() -> context.destroyed(context.library().call("ibv_dereg_mr", region), "a memory region"));
        }
        if (copy != null) {
            cleanup.run(copy::close);
        }
        cleanup.finish();
    }

    private static MemoryRegion registerDmaBuf(RdmaContext context, LocalMemory memory, GpuMemory gpu) {
        int page = Mapping.pageSize();
        if ((gpu.address() - gpu.dmaBufOffset()) % page != 0) {
            throw new IllegalArgumentException("Address 0x" + Long.toHexString(gpu.address()) + " cannot lie at offset "
                    + gpu.dmaBufOffset() + " of a dma-buf: both must be equally far into a page of " + page + " bytes");
        }
        NativeLibrary.Result result = context.library()
                .call(
                        "ibv_reg_dmabuf_mr",
                        context.domain(),
                        gpu.dmaBufOffset(),
                        gpu.size(),
                        gpu.address(),
                        gpu.dmaBuf(),
                        access(context, memory));
        String cure = "A dma-buf needs Linux 5.12 and a driver that takes one; without, register it as peer memory.";
        return new MemoryRegion(context, checked(context, memory, result, cure), null);
    }

    /**
     * Before 6.2, Linux pins for writing even what a NIC only reads, and so refuses a read-only shared mapping. A copy
     * then answers to the mapping's addresses.
     */
    private static MemoryRegion registerCopy(RdmaContext context, LocalMemory memory, MemorySegment original) {
        long intoPage = memory.address() % Mapping.pageSize();
        SharedMemory copy = SharedMemory.allocate(intoPage + memory.size());
        try {
            MemorySegment bytes = copy.segment().asSlice(intoPage).copyFrom(original);
            NativeLibrary.Result result = context.library()
                    .call(
                            "ibv_reg_mr_iova2",
                            context.domain(),
                            bytes.address(),
                            memory.size(),
                            memory.address(),
                            access(context, memory));
            long region = checked(context, memory, result, "Use Linux 6.2 or later, or copy it to writable memory.");
            LoggerFactory.getLogger(MemoryRegion.class)
                    .warn(
                            "This kernel cannot pin a read-only mapping, so {} serves a copy of its {} bytes, and will"
                                    + " not see later changes. Linux 6.2 and later need no copy.",
                            context.name(),
                            memory.size());
            return new MemoryRegion(context, region, copy);
        } catch (RuntimeException | InternalError e) {
            copy.close();
            throw e;
        }
    }

    private static long checked(RdmaContext context, LocalMemory memory, NativeLibrary.Result result, String cure) {
        if (result.value() != 0) {
            return result.value();
        }
        // GPU pages do not count as locked memory.
        throw memory.gpu() == null
                ? RdmaErrors.refused(action(context, memory), result.errno(), cure)
                : new GdaException(
                        "Cannot " + action(context, memory) + ": " + Libc.describe(result.errno()) + ". " + cure);
    }

    private static String action(RdmaContext context, LocalMemory memory) {
        return "register " + memory.size() + " bytes" + (memory.gpu() == null ? "" : " of GPU memory") + " with "
                + context.name();
    }

    private static int access(RdmaContext context, LocalMemory memory) {
        int flags = memory.writable() ? Ibv.ACCESS_LOCAL_WRITE : 0;
        for (Access right : memory.rights()) {
            flags |= switch (right) {
                case READ -> Ibv.ACCESS_REMOTE_READ;
                case WRITE -> Ibv.ACCESS_REMOTE_WRITE;
                case ATOMIC -> context.nic().atomicAccess();
            };
        }
        return flags;
    }
}
