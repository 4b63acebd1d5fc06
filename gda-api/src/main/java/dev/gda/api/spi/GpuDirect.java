package dev.gda.api.spi;

import dev.gda.api.GpuMemory;
import dev.gda.api.Settings;
import dev.gda.api.SharedMemory;
import java.util.function.Function;

/**
 * What a GPU's driver must say or do before a device moves its memory. Found as {@link GpuCopier} is. Each call takes
 * memory that is not empty, of a kind that a {@link GpuSharing} serves. Thread-safe.
 */
public interface GpuDirect {
    /** Gives {@code register} the memory with a dma-buf that lasts for the call, or as it is if the driver exports none. */
    <T> T withDmaBuf(GpuMemory memory, Function<GpuMemory, T> register);

    /** Allocates memory on the same GPU, to try a NIC on. */
    GpuFinder.Sample sample(GpuMemory near, long bytes);

    /** Returns where its GPU sits, such as {@code 0000:3b:00.0}. */
    String pciAddress(GpuMemory memory);

    /** Returns whether running kernels see a NIC's writes in order. If not, a read by that NIC flushes them. */
    boolean ordersWrites(GpuMemory memory, Settings settings);

    /**
     * Lets copies between GPUs and {@code stage} go with no other copy. The result takes the place of closing the
     * stage, which it puts off while kernels run.
     *
     * @param near any memory of a GPU that will copy
     */
    Runnable pin(SharedMemory stage, GpuMemory near);
}
