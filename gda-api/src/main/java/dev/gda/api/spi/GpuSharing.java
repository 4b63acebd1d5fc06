package dev.gda.api.spi;

import dev.gda.api.GpuMemory;
import dev.gda.api.PieceList;
import dev.gda.api.concurrent.Waiter;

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

        /** Zeroes the destinations of the pieces from {@code start} up to {@code end}, which count from {@code offset}. */
        void zeroPieces(long offset, PieceList pieces, int start, int end);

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
         * Starts the copy of many pieces, behind the lists that were started for this GPU before. They count from the two
         * offsets, and the caller has checked them. By default they are copied one by one, within the call. Closing either
         * memory waits for them.
         */
        default StartedList startPieces(long offset, Shared source, long sourceOffset, PieceList pieces) {
            for (int at = 0; at < pieces.count(); at++) {
                copyFrom(offset + pieces.dest(at), source, sourceOffset + pieces.source(at), pieces.length(at));
            }
            return () -> true;
        }
    }

    /** Copies that are under way. Both calls throw a {@link dev.gda.api.GdaException} if the GPU has failed. */
    interface StartedList {
        boolean isDone();

        default void await() {
            while (!isDone()) {
                Waiter.giveWay();
            }
        }
    }
}
