package dev.gda.ep;

import dev.gda.api.PeerFailedException;
import dev.gda.ep.host.HostRounds;
import dev.gda.ep.layout.WindowLayout;
import dev.gda.ep.round.LiveRanks;
import dev.gda.job.Group;
import java.lang.foreign.MemorySegment;
import java.util.Arrays;
import org.jspecify.annotations.Nullable;

/**
 * Mixture-of-experts dispatch and combine on host memory. Each rank has consecutive experts: see {@link #firstExpert}.
 *
 * <p>Calls that move data are collective: all ranks make them in the same order, each from one thread at a time. A
 * call's results are visible when it returns, and its inputs are free again. Rounds allocate nothing.
 *
 * <p>A dispatch returns a <b>handle</b>, which is live until the second dispatch after it. Arguments are dense,
 * row-major arrays in any segments: {@code count x hidden} tokens, {@code count x topK} ids and as many float weights.
 * A Java array must be of the configured type, with {@code short[]} or {@code char[]} for 16-bit floats, or a {@code byte[]}.
 *
 * <p>Bad input throws before any data is sent, the same call throws {@link RoundFailedException} on the other ranks,
 * and all can go on. If a rank dies, calls throw {@link PeerFailedException} until the survivors {@link #recover}.
 */
public final class ExpertParallel extends AbstractExpertParallel {
    private final Received[] received = new Received[WindowLayout.SLOTS];
    private final LiveRanks<HostRounds> members;

    private ExpertParallel(Group group, EpConfig config) {
        members = new LiveRanks<>(group, config, "host memory", (alive, gin, handles) -> {
            HostRounds rounds = new HostRounds(group, config, handles, gin, alive);
            Arrays.setAll(received, slot -> new Received(rounds.layout, rounds.memoryOf(slot), group.rank()));
            return rounds;
        });
    }

    /** Connects the ranks and allocates all buffers. Collective; throws on all unless they give the same config. */
    public static ExpertParallel open(Group group, EpConfig config) {
        return new ExpertParallel(group, config);
    }

    /** Returns the size of this rank's buffers. */
    public long bufferBytes() {
        return members.rounds().bufferBytes;
    }

    /**
     * Sends tokens to their experts, quantising them if the dispatch is FP8, and returns the handle.
     *
     * @param weights where combine applies them, they may be null, and then count as 1
     */
    public long dispatch(MemorySegment tokens, MemorySegment ids, @Nullable MemorySegment weights, int count) {
        long handle = members.rounds().sendDispatch(tokens, null, ids, weights, count, false);
        receive(handle);
        return handle;
    }

    /** Sends tokens that are {@link Fp8} already, or opaque, with their scales. Neither is looked at. */
    public long dispatch(
            MemorySegment fp8Tokens,
            MemorySegment scales,
            MemorySegment ids,
            @Nullable MemorySegment weights,
            int count) {
        long handle = members.rounds().sendDispatch(fp8Tokens, scales, ids, weights, count, false);
        receive(handle);
        return handle;
    }

    /** The send half of a low-latency dispatch. The inputs are free on return; {@link #receive} completes it. */
    public long sendDispatch(MemorySegment tokens, MemorySegment ids, @Nullable MemorySegment weights, int count) {
        return members.rounds().sendDispatch(tokens, null, ids, weights, count, true);
    }

    public long sendDispatch(
            MemorySegment fp8Tokens,
            MemorySegment scales,
            MemorySegment ids,
            @Nullable MemorySegment weights,
            int count) {
        return members.rounds().sendDispatch(fp8Tokens, scales, ids, weights, count, true);
    }

    /** Sends other tokens along a handle's routing, with no counting. They replace the handle's rows. */
    public void replay(long handle, MemorySegment tokens) {
        members.rounds().sendReplay(handle, tokens, null);
        receive(handle);
    }

    public void replay(long handle, MemorySegment fp8Tokens, MemorySegment scales) {
        members.rounds().sendReplay(handle, fp8Tokens, scales);
        receive(handle);
    }

    /** Returns an empty routing for {@link #keep}. Not collective. */
    public Routing newRouting() {
        return new Routing(members.rounds().newRouting());
    }

    /** Copies a handle's routing, which then lasts until it is kept over or {@link #recover} is called. Not collective. */
    public void keep(long handle, Routing routing) {
        members.rounds().keep(handle, routing.kept);
    }

    /**
     * Dispatches other tokens, such as gradients, along a kept routing, and returns a new handle. Every row and label
     * is where it was then. All ranks give what they kept of the same dispatch.
     */
    public long replay(Routing routing, MemorySegment tokens) {
        long handle = members.rounds().sendReplay(routing.kept, tokens, null);
        receive(handle);
        return handle;
    }

    public long replay(Routing routing, MemorySegment fp8Tokens, MemorySegment scales) {
        long handle = members.rounds().sendReplay(routing.kept, fp8Tokens, scales);
        receive(handle);
        return handle;
    }

    /** Returns what a dispatch brought. Not collective. */
    public Received received(long handle) {
        return received[members.rounds().slotOf(handle)];
    }

    /**
     * Returns each received row's result to its token, and writes the sums to {@code output} in the tokens' order. A
     * token that chose no expert gets zeros. The handle stays live.
     *
     * @param results laid out as the received rows; not copied if it is {@link Received#combineBuffer} or {@link
     *     Received#rows}
     */
    public void combine(long handle, MemorySegment results, MemorySegment output) {
        sendCombine(handle, results, output);
        receive(handle);
    }

    /** As the plain combine, where that applies weights, but with these in place of the dispatch's. */
    public void combine(long handle, MemorySegment results, MemorySegment weights, MemorySegment output) {
        sendCombine(handle, results, weights, output);
        receive(handle);
    }

    /**
     * The send half of {@link #combine}. Leave the output and the handle's buffers alone until {@link #receive}. Where
     * results leave the host, it waits until the host's other ranks have called it too. With {@code --proxy}, or
     * weights and {@code sumWithinHost}, it waits for the other hosts' calls as well.
     */
    public void sendCombine(long handle, MemorySegment results, MemorySegment output) {
        members.rounds().sendCombine(handle, results, null, output);
    }

    public void sendCombine(long handle, MemorySegment results, MemorySegment weights, MemorySegment output) {
        members.rounds().sendCombine(handle, results, weights, output);
    }

    /**
     * Returns the gradients of the weights to their tokens, and writes {@code count x topK} floats to {@code output}.
     *
     * @param gradients floats laid out as {@link Received#weights}, which are summed over the ranks; or if rows go by
     *     expert as {@link Received#rowWeights}, each of which goes to the choices that name its expert
     */
    public void combineWeightGradients(long handle, MemorySegment gradients, MemorySegment output) {
        members.rounds().sendGradients(handle, gradients, output);
        receive(handle);
    }

    /** The receive half of the handle's {@link #sendDispatch} or {@link #sendCombine}. */
    public void receive(long handle) {
        members.rounds().receive(handle);
    }

    @Override
    LiveRanks<?> members() {
        return members;
    }
}
