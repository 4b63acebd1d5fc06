package dev.gda.api;

import dev.gda.api.concurrent.WaitWatcher;
import java.util.function.LongFunction;
import org.jspecify.annotations.Nullable;

/** The sizes and the name of a queue pair. Immutable; start from {@link #DEFAULT}. */
public final class QueuePairOptions {
    public static final int MAX_DEPTH = 4096;
    public static final QueuePairOptions DEFAULT = new QueuePairOptions(256, 64, "the peer", null, false, null);

    private final int depth;
    private final int receiveDepth;
    private final String peer;
    private final @Nullable WaitWatcher watcher;
    private final boolean forKernels;
    private final @Nullable LongFunction<GpuMemory> gpuRings;

    private QueuePairOptions(
            int depth,
            int receiveDepth,
            String peer,
            @Nullable WaitWatcher watcher,
            boolean forKernels,
            @Nullable LongFunction<GpuMemory> gpuRings) {
        this.depth = checked(depth);
        this.receiveDepth = checked(receiveDepth);
        this.peer = peer;
        this.watcher = watcher;
        this.forKernels = forKernels;
        this.gpuRings = gpuRings;
    }

    /** Returns how many posts can be outstanding. */
    public int depth() {
        return depth;
    }

    /** Returns how many messages can wait for {@link QueuePair#receive} before the sender is held back. */
    public int receiveDepth() {
        return receiveDepth;
    }

    /** Returns what errors call the other end. */
    public String peer() {
        return peer;
    }

    /** Returns who is told of the queue pair's long waits, or null if they are only logged. */
    public @Nullable WaitWatcher watcher() {
        return watcher;
    }

    /** See {@link #forKernels}. */
    public boolean isForKernels() {
        return forKernels;
    }

    /**
     * Says that GPU kernels will write the send ring, and that the CPU will neither post nor receive. The queue pair then
     * gets a doorbell register of its own while the NIC has those. A provider without rings ignores this.
     */
    public QueuePairOptions forKernels() {
        return new QueuePairOptions(depth, receiveDepth, peer, watcher, true, gpuRings);
    }

    /** See {@link #withGpuRings}. */
    public @Nullable LongFunction<GpuMemory> gpuRings() {
        return gpuRings;
    }

    /**
     * As {@link #forKernels}, and has the send ring and its completions put in GPU memory, where the NIC allows that.
     *
     * @param allocator gives so many zeroed bytes, which start on a page and outlive the queue pair
     */
    public QueuePairOptions withGpuRings(LongFunction<GpuMemory> allocator) {
        return new QueuePairOptions(depth, receiveDepth, peer, watcher, true, allocator);
    }

    public QueuePairOptions withDepth(int depth) {
        return new QueuePairOptions(depth, receiveDepth, peer, watcher, forKernels, gpuRings);
    }

    public QueuePairOptions withReceiveDepth(int receiveDepth) {
        return new QueuePairOptions(depth, receiveDepth, peer, watcher, forKernels, gpuRings);
    }

    public QueuePairOptions withPeer(String peer) {
        return new QueuePairOptions(depth, receiveDepth, peer, watcher, forKernels, gpuRings);
    }

    public QueuePairOptions withWatcher(WaitWatcher watcher) {
        return new QueuePairOptions(depth, receiveDepth, peer, watcher, forKernels, gpuRings);
    }

    private static int checked(int depth) {
        if (depth < 1 || depth > MAX_DEPTH) {
            throw new IllegalArgumentException("A queue depth must be from 1 to " + MAX_DEPTH + ", not " + depth);
        }
        return depth;
    }
}
