package dev.gda.api.spi;

import dev.gda.api.GpuMemory;
import dev.gda.api.PieceList;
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
         * Reads or writes the pieces from {@code start} up to {@code end}, in any order. Here they count from {@code offset}.
         */
        default void copyPieces(boolean writes, long offset, MemorySegment host, PieceList pieces, int start, int end) {
            for (int at = start; at < end; at++) {
                if (writes) {
                    write(offset + pieces.dest(at), host.asSlice(pieces.source(at), pieces.length(at)));
                } else {
                    read(offset + pieces.source(at), host.asSlice(pieces.dest(at), pieces.length(at)));
                }
            }
        }

        /** Called once, on deregistration. */
        @Override
        default void close() {}
    }
}
