package dev.gda.ep;

import dev.gda.ep.kernel.GpuRounds;
import dev.gda.ep.layout.WindowLayout;
import dev.gda.ep.round.LiveRanks;
import dev.gda.gpu.Gpu;
import dev.gda.gpu.GpuBuffer;
import dev.gda.gpu.GpuStream;
import dev.gda.job.Group;
import java.util.Arrays;
import org.jspecify.annotations.Nullable;

/**
 * {@link ExpertParallel} on GPU memory, with the same layouts and results. It needs the module {@code gda-gpu}.
 *
 * <p>A call only starts kernels on the given stream, and never waits: later work on that stream sees its results, and
 * calls can be captured in a graph. One thread at a time; calls on different streams must be ordered by the caller.
 *
 * <p>An id out of range counts as -1, and the next {@link #check} throws on every rank; rounds go on. Any other bad input
 * throws at once, stops the other ranks' kernels and makes their {@code check} throw, and all must then {@link #recover}.
 */
@SuppressWarnings("exports") // gda-gpu is optional, so whoever uses this requires it
public final class GpuExpertParallel extends AbstractExpertParallel {
    private final GpuReceived[] received = new GpuReceived[WindowLayout.SLOTS];
    private final LiveRanks<GpuRounds> members;

    private GpuExpertParallel(Group group, EpConfig config, Gpu gpu, int blocks) {
        members = new LiveRanks<>(group, config, "GPU memory", (alive, gin, handles) -> {
            GpuRounds rounds = new GpuRounds(group, config, handles, gin, alive, gpu, blocks);
            Arrays.setAll(received, slot -> new GpuReceived(rounds.layout, rounds.memoryOf(slot), group.rank()));
            return rounds;
        });
    }

    /**
     * Connects the ranks, compiles the kernel and allocates all buffers. Collective.
     *
     * @param blocks the most blocks that a launch has. Each takes one multiprocessor; a wait holds only one block.
     */
    public static GpuExpertParallel open(Group group, EpConfig config, Gpu gpu, int blocks) {
        if (group.allGather(new byte[blocks < 1 ? 1 : 0]).stream().anyMatch(bad -> bad.length > 0)) {
            throw new IllegalArgumentException("Every rank needs a budget of at least 1 block; this one has " + blocks);
        }
        return new GpuExpertParallel(group, config.onArchitecture(gpu.architecture()), gpu, blocks);
    }

    /** Returns the size of this rank's buffers on the GPU. */
    public long bufferBytes() {
        return members.rounds().bufferBytes();
    }

    /** Sends tokens to their experts, quantising them if the dispatch is FP8, and returns the handle. */
    public long dispatch(GpuStream stream, GpuBuffer tokens, GpuBuffer ids, @Nullable GpuBuffer weights, int count) {
        return members.rounds().dispatch(stream, tokens, null, ids, weights, count, false);
    }

    /** Sends tokens that are {@link Fp8} already, or opaque, with their scales. */
    public long dispatch(
            GpuStream stream,
            GpuBuffer fp8Tokens,
            GpuBuffer scales,
            GpuBuffer ids,
            @Nullable GpuBuffer weights,
            int count) {
        return members.rounds().dispatch(stream, fp8Tokens, scales, ids, weights, count, false);
    }

    /** The send half of a low-latency dispatch. No block stays on the GPU until {@link #receive}. */
    public long sendDispatch(
            GpuStream stream, GpuBuffer tokens, GpuBuffer ids, @Nullable GpuBuffer weights, int count) {
        return members.rounds().dispatch(stream, tokens, null, ids, weights, count, true);
    }

    public long sendDispatch(
            GpuStream stream,
            GpuBuffer fp8Tokens,
            GpuBuffer scales,
            GpuBuffer ids,
            @Nullable GpuBuffer weights,
            int count) {
        return members.rounds().dispatch(stream, fp8Tokens, scales, ids, weights, count, true);
    }

    /** Sends other tokens along a handle's routing, with no counting. They replace the handle's rows. */
    public void replay(GpuStream stream, long handle, GpuBuffer tokens) {
        members.rounds().replay(stream, handle, tokens, null);
    }

    public void replay(GpuStream stream, long handle, GpuBuffer fp8Tokens, GpuBuffer scales) {
        members.rounds().replay(stream, handle, fp8Tokens, scales);
    }

    /** Allocates an empty routing for {@link #keep}. Not collective; make them all before the first round. */
    public GpuRouting newRouting() {
        return new GpuRouting(members.rounds().newRouting());
    }

    /** See {@link ExpertParallel#keep}. */
    public void keep(GpuStream stream, long handle, GpuRouting routing) {
        members.rounds().keep(stream, handle, routing.kept);
    }

    /** See {@link ExpertParallel#replay(Routing, java.lang.foreign.MemorySegment)}. */
    public long replay(GpuStream stream, GpuRouting routing, GpuBuffer tokens) {
        return members.rounds().replay(stream, routing.kept, tokens, null);
    }

    public long replay(GpuStream stream, GpuRouting routing, GpuBuffer fp8Tokens, GpuBuffer scales) {
        return members.rounds().replay(stream, routing.kept, fp8Tokens, scales);
    }

    /** Returns where a dispatch leaves what it brings. Not collective. */
    public GpuReceived received(long handle) {
        return received[members.rounds().slotOf(handle)];
    }

    /** See {@link ExpertParallel#combine}. */
    public void combine(GpuStream stream, long handle, GpuBuffer results, GpuBuffer output) {
        members.rounds().combine(stream, handle, results, null, output, false);
    }

    public void combine(GpuStream stream, long handle, GpuBuffer results, GpuBuffer weights, GpuBuffer output) {
        members.rounds().combine(stream, handle, results, weights, output, false);
    }

    /** See {@link ExpertParallel#sendCombine}. */
    public void sendCombine(GpuStream stream, long handle, GpuBuffer results, GpuBuffer output) {
        members.rounds().combine(stream, handle, results, null, output, true);
    }

    public void sendCombine(GpuStream stream, long handle, GpuBuffer results, GpuBuffer weights, GpuBuffer output) {
        members.rounds().combine(stream, handle, results, weights, output, true);
    }

    /** See {@link ExpertParallel#combineWeightGradients}. */
    public void combineWeightGradients(GpuStream stream, long handle, GpuBuffer gradients, GpuBuffer output) {
        members.rounds().combineGradients(stream, handle, gradients, output);
    }

    /** The receive half of the handle's {@link #sendDispatch} or {@link #sendCombine}. */
    public void receive(GpuStream stream, long handle) {
        members.rounds().receive(stream, handle);
    }

    /** Waits for the stream, and throws what the kernels have found: bad data, a timeout, or a rank that failed. */
    public void check(GpuStream stream) {
        members.rounds().check(stream);
    }

    @Override
    LiveRanks<?> members() {
        return members;
    }
}
