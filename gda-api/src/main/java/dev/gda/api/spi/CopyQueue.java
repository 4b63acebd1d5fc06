package dev.gda.api.spi;

import java.lang.foreign.MemorySegment;

/**
 * Work on GPU memory that a call only starts, and that runs in parallel unless a {@link #fence} lies between. Each call
 * returns a mark, which {@link #completed} reaches once that work and all before it are done. Memory that the queue does
 * not {@linkplain #reaches reach} is served too, but within the call. A call also waits while the GPU is about a
 * gigabyte behind.
 *
 * <p>The memory is that of the copier which made the queue. Keep polling while work is outstanding: that is how a GPU that has failed, or has no room for the copies, is
 * noticed. Closing the memory waits for its work. There is nothing to close here. One thread at a time.
 */
public interface CopyQueue {
    /** The most bytes of {@link #store}. */
    int WORD_BYTES = Long.BYTES;

    /** Returns whether work on this memory can run behind the caller's back. Once true, it stays so. */
    boolean reaches(GpuCopier.Window memory);

    long copy(GpuCopier.Window dest, long offset, GpuCopier.Window source, long sourceOffset, long bytes);

    /** Writes up to {@link #WORD_BYTES} bytes, which are read during the call. */
    long store(GpuCopier.Window dest, long offset, MemorySegment from);

    /** Reads an aligned word into the start of {@code into}, which any thread may do until the work has completed. */
    long load(GpuCopier.Window source, long offset, MemorySegment into);

    /** As {@link #load}, and adds to the word. That is atomic against other queues, but not against kernels. */
    long fetchAdd(GpuCopier.Window dest, long offset, long value, MemorySegment into);

    /** As {@link #fetchAdd}, but sets the word if it holds {@code expected}. */
    long compareSwap(GpuCopier.Window dest, long offset, long expected, long value, MemorySegment into);

    /** Makes later work start only once all so far is done. The caller does not wait. */
    void fence();

    /**
     * Returns the latest mark that has been reached.
     *
     * @throws dev.gda.api.GdaException if the GPU has failed, and will touch no memory any more
     */
    long completed();

    /** Waits until all work so far has completed, or throws as {@link #completed} does. */
    void await();
}
