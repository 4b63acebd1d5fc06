package dev.gda.proxy;

/** How a device gets at a region of a {@link StagingDevice}. */
public enum GpuReach {
    /** It is no GPU memory. */
    HOST,
    /** By copies through pinned memory, which only the staging device's queue pairs make. */
    STAGED,
    /** By the driver's copies, which have landed when they complete. */
    COPIED,
    /** A NIC reaches the GPU itself. It acknowledges a write before that lands, and a read pushes writes ahead of it. */
    DIRECT,
    /** As {@link #DIRECT}, and without such a read a kernel may see the writes in any order. */
    UNORDERED;

    /** Returns whether a NIC writes to the GPU. */
    public boolean isByNic() {
        return this == DIRECT || this == UNORDERED;
    }
}
