package dev.gda.ep.host;

import dev.gda.ep.EpConfig;
import dev.gda.ep.RoundFailedException;
import dev.gda.ep.ScaleType;
import dev.gda.ep.TokenType;
import dev.gda.ep.layout.RankPlacement;
import dev.gda.ep.layout.WindowLayout;
import dev.gda.ep.round.CallKind;
import dev.gda.ep.round.EpSettings;
import dev.gda.ep.round.HandleTable;
import dev.gda.ep.round.InputChecks;
import dev.gda.ep.round.LiveRanks;
import dev.gda.ep.round.RoundPlan;
import dev.gda.gin.Gin;
import dev.gda.gin.Window;
import dev.gda.job.Group;
import dev.gda.job.fabric.ArrayTypes;
import dev.gda.job.fabric.ArrayTypes.Element;
import java.lang.foreign.MemorySegment;
import java.util.Arrays;
import org.jspecify.annotations.Nullable;

/**
 * The calls of {@code ExpertParallel} over one set of survivors. Each checks its input first, and if that is bad tells
 * the other ranks. A failure after that leaves the ranks out of step, unless all of them have it too.
 */
public final class HostRounds implements LiveRanks.Rounds {
    public final WindowLayout layout;
    public final long bufferBytes;
    private final Gin gin;
    private final HandleTable handles;
    private final Exchange exchange;
    private final Router router;
    private final Dispatcher dispatcher;
    private final Combiner combiner;
    private final BufferSlot[] slots = new BufferSlot[WindowLayout.SLOTS];
    private @Nullable RuntimeException broken;

    public HostRounds(Group opened, EpConfig config, HandleTable handles, Gin gin, int[] alive) {
        this.gin = gin;
        this.handles = handles;
        Window probe = gin.allocate(Long.BYTES);
        RankPlacement placement = new RankPlacement(opened, alive, gin, peer -> probe.mapped(peer) != null);
        probe.close();
        RoundPlan plan =
                new RoundPlan(config, placement, opened.job().settings().get(EpSettings.CHUNK));
        layout = plan.layout;
        bufferBytes = plan.links.end;
        exchange = new Exchange(gin, plan);
        router = new Router(layout, placement);
        Choices fedChoices = new Choices(plan.links.up.length > 0 ? config.maxTokens() : 0, config.topK());
        dispatcher = new Dispatcher(exchange, router, fedChoices);
        combiner = new Combiner(exchange, router, fedChoices);
        Arrays.setAll(slots, number -> new BufferSlot(number, layout, exchange::window, placement.me));
    }

    public long sendDispatch(
            MemorySegment tokens,
            @Nullable MemorySegment scales,
            MemorySegment ids,
            @Nullable MemorySegment weights,
            int count,
            boolean half) {
        requireInStep();
        EpConfig config = layout.config;
        BufferSlot slot;
        try {
            slot = slots[handles.rotate()];
            if (half) {
                InputChecks.checkHalves(config);
            }
            InputChecks.checkTokenCount(config, count);
            checkTokens(slot, tokens, scales, count);
            ArrayTypes.require(
                    ids,
                    config.longIds() ? Element.INT64 : Element.INT32,
                    "ids",
                    config.longIds() ? "64-bit ids, since longIds is set" : "32-bit ids, since longIds is not set");
            check(slot, "ids", ids, count, (long) config.topK() * layout.idBytes);
            if (weights == null) {
                InputChecks.checkCombineAppliesWeights(config);
            } else {
                checkFloats(slot, "weights", weights, count, config.topK());
            }
            router.read(ids, weights, count);
        } catch (RuntimeException e) {
            throw refuse(e);
        }
        return route(slot, null, tokens, scales, count, half);
    }

    public long sendReplay(HostRouting kept, MemorySegment tokens, @Nullable MemorySegment scales) {
        requireInStep();
        BufferSlot slot;
        int count;
        try {
            slot = slots[handles.rotate()];
            count = kept.state.tokens(handles);
            checkTokens(slot, tokens, scales, count);
            router.read(kept, count);
        } catch (RuntimeException e) {
            throw refuse(e);
        }
        return route(slot, kept, tokens, scales, count, false);
    }

    public void sendReplay(long handle, MemorySegment tokens, @Nullable MemorySegment scales) {
        requireInStep();
        BufferSlot slot;
        try {
            slot = slots[handles.idleSlot(handle)];
            checkTokens(slot, tokens, scales, slot.own.tokens());
        } catch (RuntimeException e) {
            throw refuse(e);
        }
        try {
            exchange.begin(slot, CallKind.REPLAY);
            dispatcher.send(slot, tokens, scales, false);
        } catch (RuntimeException e) {
            throw markBroken(e);
        }
        handles.sent(slot.number, CallKind.REPLAY);
    }

    public HostRouting newRouting() {
        return new HostRouting(layout.config, handles);
    }

    public void keep(long handle, HostRouting kept) {
        BufferSlot slot = slots[slotOf(handle)];
        kept.state.fill(handles, slot.own.tokens());
        kept.round = slot.round;
        for (int choice = slot.own.tokens() * layout.config.topK() - 1; choice >= 0; choice--) {
            kept.ids[choice] = slot.ownChoices.expert(choice);
            kept.weightBits[choice] = slot.ownChoices.weightBits(choice);
        }
    }

    public void sendCombine(long handle, MemorySegment results, @Nullable MemorySegment weights, MemorySegment output) {
        requireInStep();
        BufferSlot slot;
        try {
            slot = slots[handles.idleSlot(handle)];
            requireTokenType(results, "results");
            requireTokenType(output, "output");
            if (!combiner.isInPlace(slot, results)) {
                check(slot, "results", results, combiner.resultRows(slot), layout.tokenBytes);
            }
            if (weights != null) {
                InputChecks.checkCombineAppliesWeights(layout.config);
                checkFloats(slot, "weights", weights, slot.own.tokens(), layout.config.topK());
            }
            check(slot, "output", output, slot.own.tokens(), layout.tokenBytes);
            requireWritable(output);
        } catch (RuntimeException e) {
            throw refuse(e);
        }
        combine(slot, weights == null ? CallKind.COMBINE : CallKind.COMBINE_WEIGHTED, results, weights, output);
    }

    public void sendGradients(long handle, MemorySegment gradients, MemorySegment output) {
        requireInStep();
        int topK = layout.config.topK();
        BufferSlot slot;
        try {
            slot = slots[handles.idleSlot(handle)];
            checkFloats(slot, "gradients", gradients, combiner.resultRows(slot), layout.byExpert ? 1 : topK);
            checkFloats(slot, "output", output, slot.own.tokens(), topK);
            requireWritable(output);
        } catch (RuntimeException e) {
            throw refuse(e);
        }
        combine(slot, CallKind.COMBINE_GRADIENTS, gradients, null, output);
    }

    public void receive(long handle) {
        requireInStep();
        BufferSlot slot = slots[handles.pendingSlot(handle)];
        CallKind call = handles.receiving(slot.number);
        try {
            if (call.combines()) {
                combiner.receive(slot);
            } else {
                dispatcher.receive(slot);
            }
        } catch (RoundFailedException e) {
            if (call.routes()) {
                handles.end(slot.number);
            }
            throw abandon(e);
        } catch (RuntimeException e) {
            throw markBroken(e);
        } finally {
            slot.endCall();
        }
    }

    public int slotOf(long handle) {
        requireInStep();
        return handles.idleSlot(handle);
    }

    public MemorySegment memoryOf(int slot) {
        return slots[slot].memory;
    }

    @Override
    public void close() {
        gin.close();
    }

    /** Dispatches by the ids that the router has read. */
    private long route(
            BufferSlot slot,
            @Nullable HostRouting kept,
            MemorySegment tokens,
            @Nullable MemorySegment scales,
            int count,
            boolean half) {
        try {
            exchange.begin(slot, kept == null ? CallKind.DISPATCH : CallKind.REPLAY_KEPT);
            slot.round = kept == null ? slot.call : kept.round;
            router.writeManifest(slot, count);
            dispatcher.send(slot, tokens, scales, half);
        } catch (RuntimeException e) {
            throw markBroken(e);
        }
        handles.sent(slot.number, slot.kind);
        return handles.issue(slot.number);
    }

    private void combine(
            BufferSlot slot,
            CallKind kind,
            MemorySegment results,
            @Nullable MemorySegment weights,
            MemorySegment output) {
        try {
            exchange.begin(slot, kind);
            if (weights != null) {
                slot.own.setWeights(weights);
            }
            combiner.send(slot, results);
        } catch (RuntimeException e) {
            throw markBroken(e);
        }
        slot.output = output;
        handles.sent(slot.number, kind);
    }

    private void checkTokens(BufferSlot slot, MemorySegment tokens, @Nullable MemorySegment scales, int count) {
        EpConfig config = layout.config;
        boolean areRows = InputChecks.checkScales(config, scales != null);
        if (!areRows) {
            requireTokenType(tokens, "tokens");
        } else if (scales != null && config.fp8Dispatch()) {
            ArrayTypes.require(tokens, Element.INT8, "tokens", "FP8");
            if (config.scaleType() != ScaleType.UE8M0) {
                ArrayTypes.require(scales, Element.FLOAT32, "scales", "floats");
            }
        }
        if (scales != null) {
            check(slot, "scales", scales, count, layout.scaleBytes);
        }
        check(slot, "tokens", tokens, count, areRows ? layout.rowBytes : layout.tokenBytes);
    }

    private static void checkFloats(BufferSlot slot, String name, MemorySegment memory, long rows, long floats) {
        ArrayTypes.require(memory, Element.FLOAT32, name, "floats");
        check(slot, name, memory, rows, floats * Float.BYTES);
    }

    private static void requireWritable(MemorySegment output) {
        if (output.isReadOnly()) {
            throw new IllegalArgumentException("The memory for output is read-only");
        }
    }

    private void requireTokenType(MemorySegment memory, String name) {
        TokenType type = layout.config.tokenType();
        ArrayTypes.require(memory, type == TokenType.FLOAT ? Element.FLOAT32 : Element.INT16, name, type);
    }

    private static void check(BufferSlot slot, String name, MemorySegment memory, long rows, long rowBytes) {
        InputChecks.checkSize(name, memory.byteSize(), rows, rowBytes);
        if (!memory.scope().isAlive() || !memory.isAccessibleBy(Thread.currentThread())) {
            throw new IllegalStateException("The memory for " + name + " is closed, or confined to another thread");
        }
        if (memory.isNative()) {
            InputChecks.checkApart(
                    name, memory.address(), rows * rowBytes, slot.memory.address(), slot.memory.byteSize());
        }
    }

    private RuntimeException refuse(RuntimeException reason) {
        try {
            exchange.skipCall();
        } catch (RuntimeException e) {
            reason.addSuppressed(markBroken(e));
            return reason;
        }
        return abandon(reason);
    }

    /** Ranks may have used different slots for a call that failed, so this gives up all that are idle. */
    private RuntimeException abandon(RuntimeException reason) {
        try {
            for (BufferSlot slot : slots) {
                if (!handles.isPending(slot.number)) {
                    exchange.finish(slot);
                }
            }
            exchange.quiet(); // nobody will vouch that this call's puts arrived
        } catch (RuntimeException e) {
            reason.addSuppressed(markBroken(e));
        }
        return reason;
    }

    private RuntimeException markBroken(RuntimeException cause) {
        broken = cause;
        return cause;
    }

    private void requireInStep() {
        if (broken != null) {
            throw LiveRanks.needsRecovery(broken);
        }
    }
}
