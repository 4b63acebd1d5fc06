package dev.gda.api;

/**
 * Memory on a GPU. It is no {@code MemorySegment}, so the CPU cannot read it by mistake. Immutable.
 *
 * @param kind whose address space {@code address} belongs to
 * @param address the device address
 * @param size the length in bytes
 * @param dmaBuf a dma-buf descriptor that covers the memory, or {@link #NO_DMA_BUF} to register it as peer memory
 * @param dmaBufOffset where {@code address} lies in the dma-buf
 */
public record GpuMemory(Kind kind, long address, long size, int dmaBuf, long dmaBufOffset) {
    public static final int NO_DMA_BUF = -1;

    /** The GPU driver that owns the memory. */
    public enum Kind {
        CUDA,
        HIP
    }

    public GpuMemory {
        if (size < 0 || dmaBufOffset < 0) {
            throw new IllegalArgumentException(
                    "Size " + size + " and offset " + dmaBufOffset + " must not be negative");
        }
    }

    public GpuMemory(Kind kind, long address, long size) {
        this(kind, address, size, NO_DMA_BUF, 0);
    }
}
