package dev.gda.api.spi;

import dev.gda.api.GpuMemory;
import java.lang.foreign.MemorySegment;

/**
 * Stands in for a NIC's DMA to and from a GPU, so that a software NIC can register {@link GpuMemory}. Found by {@link
 * java.util.ServiceLoader}; making one loads no library and cannot fail. Thread-safe.
 */
public interface GpuCopier {
    /** Returns whether this copier reaches memory of that kind. */
    boolean serves(GpuMemory.Kind kind);

    /** Called on the thread that registers the memory. */
    Window open(GpuMemory memory);

    /**
     * Registered memory. The NIC calls it from a thread of its own, one call at a time, with native segments. A copy is
     * complete when it returns, and must not wait for a running kernel. An exception fails the request.
     */
    interface Window extends AutoCloseable {
        void read(long offset, MemorySegment into);

        void write(long offset, MemorySegment from);

        /**
         * Reads or writes many pieces, in any order. From index {@code start} up to {@code end}, each has three numbers: its
         * offset in the destination, its offset in the source, and its length. Here they count from {@code offset}.
         */
        default void copyPieces(boolean writes, long offset, MemorySegment host, long[] pieces, int start, int end) {
            for (int at = start; at < end; at += 3) {
                if (writes) {
                    write(offset + pieces[at], host.asSlice(pieces[at + 1], pieces[at + 2]));
                } else {
                    read(offset + pieces[at + 1], host.asSlice(pieces[at], pieces[at + 2]));
                }
            }
        }

        /** Called once, on deregistration. */
        @Override
        default void close() {}
    }
}
