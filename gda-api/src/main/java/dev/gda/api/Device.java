package dev.gda.api;

import java.lang.foreign.MemorySegment;
import java.util.Set;
import org.jspecify.annotations.Nullable;

/** One NIC, or its stand-in: registers memory and makes queue pairs. Thread-safe. Use after close throws. */
public interface Device extends AutoCloseable {
    /** Returns the name of the provider, such as {@code shm} or {@code verbs}. */
    String provider();

    /** Returns the name of this device among its provider's. */
    String name();

    Capabilities capabilities();

    /** Returns where the NIC sits, such as {@code 0000:3b:00.0}, or null if it is no PCI device. */
    default @Nullable String pciAddress() {
        return null;
    }

    /** Allocates {@link SharedMemory} and registers it with all rights. Closing the region frees it. */
    Region allocate(long bytes);

    /** Registers part of the library's memory. Peers on this host can map it, if the device maps peers. */
    Region register(SharedMemory memory, long offset, long bytes, Set<Access> rights);

    /**
     * Registers the caller's native memory. Closing its arena closes the region first. A mapped file is never given
     * {@link Access#ATOMIC}, since it may shrink; {@link Region#rights()} tells.
     *
     * @throws IllegalArgumentException if it is a Java array, or of a confined arena
     */
    Region register(MemorySegment memory, Set<Access> rights);

    /**
     * Registers GPU memory. Close the region before freeing the memory.
     *
     * @throws GdaException if {@link Capabilities#gpuMemory()} is false
     */
    Region register(GpuMemory memory, Set<Access> rights);

    /**
     * Imports a peer's region from its {@link Region#descriptor()}.
     *
     * @throws IllegalArgumentException if the bytes are damaged, or come from another provider or version
     */
    RemoteRegion importRegion(byte[] descriptor);

    /** Makes a queue pair, to be connected to one peer. */
    QueuePair createQueuePair(QueuePairOptions options);

    default QueuePair createQueuePair() {
        return createQueuePair(QueuePairOptions.DEFAULT);
    }

    /** Returns what a thread should drive while it waits for peers' writes, or null if they land without its help. */
    default @Nullable Progress progress() {
        return null;
    }

    /**
     * Closes the device with its queue pairs and regions. Memory of theirs that another thread is using in I/O is freed
     * once that has ended.
     *
     * @throws GdaException if a neighbour is stopped in the middle of a write to memory that outlives the device;
     *     nothing has changed then
     */
    @Override
    void close();
}
