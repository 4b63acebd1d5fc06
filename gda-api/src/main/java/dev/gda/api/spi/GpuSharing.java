package dev.gda.api.spi;

import dev.gda.api.GpuMemory;

/** A copier whose memory other ranks on this host can reach too. Found as {@link GpuCopier} is. Thread-safe. */
public interface GpuSharing extends GpuCopier {
    @Override
    Shared open(GpuMemory memory);

    /**
     * Reaches the memory that a rank on this host has {@linkplain Shared#describe described}.
     *
     * @throws dev.gda.api.GdaException if the driver cannot
     */
    Shared attach(byte[] description);

    /** GPU memory of this rank or a neighbour. Thread-safe; once it is closed, copies throw. */
    interface Shared extends Window {
        byte[] describe();

        /** Copies from GPU to GPU, and returns when that is complete. */
        void copyFrom(long offset, Shared source, long sourceOffset, long bytes);

        /** Returns a queue for many copies at once, in and out of this memory and any other on its GPU. */
        CopyQueue newQueue();

        /**
         * Adds to an aligned word, and returns its old value. That is atomic against the kernels that map the memory,
         * and against other callers in this process.
         */
        long fetchAdd(long offset, long value);

        /** As {@link #fetchAdd}, but sets the word if it holds {@code expected}. */
        long compareSwap(long offset, long expected, long value);

        /**
         * Copies the pieces whose numbers lie in {@code pieces} from index {@code start} up to {@code end}, all at once.
         * Each has an offset behind {@code offset}, one behind {@code sourceOffset}, and a length; the caller has checked
         * them. Returns true when that is complete, or false at once if it cannot be done faster than one by one.
         */
        default boolean copyPieces(long offset, Shared source, long sourceOffset, long[] pieces, int start, int end) {
            return false;
        }
    }
}
