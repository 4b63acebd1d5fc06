package dev.gda.ep.host;

import dev.gda.ep.EpConfig;
import dev.gda.ep.RoundFailedException;
import dev.gda.ep.TokenType;
import dev.gda.ep.layout.RankPlacement;
import dev.gda.ep.layout.WindowLayout;
import dev.gda.ep.round.CallKind;
import dev.gda.ep.round.HandleTable;
import dev.gda.ep.round.InputChecks;
import dev.gda.ep.round.LiveRanks;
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
        RankPlacement placement =
                new RankPlacement(opened, alive, gin, config.mode(), peer -> probe.mapped(peer) != null);
        probe.close();
        layout = new WindowLayout(config, placement.ranks, placement.stagingBuffers, placement.allMapped);
        exchange = new Exchange(gin, placement, layout);
        router = new Router(layout, placement);
        dispatcher = new Dispatcher(exchange, router);
        combiner = new Combiner(exchange, router);
        Arrays.setAll(slots, number -> new BufferSlot(number, layout, exchange.window(placement.me), placement.me));
    }

    public long sendDispatch(
            MemorySegment tokens,
            @Nullable MemorySegment scales,
            MemorySegment ids,
            MemorySegment weights,
            int count,
            boolean alone) {
        requireInStep();
        EpConfig config = layout.config;
        BufferSlot slot;
        try {
            slot = slots[handles.rotate()];
            if (alone) {
                InputChecks.checkHalves(config);
            }
            InputChecks.checkTokenCount(config, count);
            checkTokens(slot, tokens, scales, count);
            ArrayTypes.require(
                    ids,
                    config.longIds() ? Element.INT64 : Element.INT32,
                    "ids",
                    config.longIds() ? "64-bit ids, since longIds is set" : "32-bit ids, since longIds is not set");
            ArrayTypes.require(weights, Element.FLOAT32, "weights", "floats");
            check(slot, "ids", ids, count, (long) config.topK() * layout.idBytes);
            check(slot, "weights", weights, count, (long) config.topK() * Float.BYTES);
            router.readIds(ids, count);
        } catch (RuntimeException e) {
            throw refuse(e);
        }
        try {
            exchange.begin(slot);
            slot.round = slot.call;
            router.writeManifest(slot, weights, count);
            dispatcher.send(slot, CallKind.DISPATCH, tokens, scales);
        } catch (RuntimeException e) {
            throw markBroken(e);
        }
        handles.sent(slot.number, CallKind.DISPATCH);
        return handles.issue(slot.number);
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
            exchange.begin(slot);
            dispatcher.send(slot, CallKind.REPLAY, tokens, scales);
        } catch (RuntimeException e) {
            throw markBroken(e);
        }
        handles.sent(slot.number, CallKind.REPLAY);
    }

    public void sendCombine(long handle, MemorySegment results, MemorySegment output) {
        requireInStep();
        BufferSlot slot;
        try {
            slot = slots[handles.idleSlot(handle)];
            requireTokenType(results, "results");
            requireTokenType(output, "output");
            if (!combiner.isInPlace(slot, results)) {
                check(slot, "results", results, combiner.resultRows(slot), layout.tokenBytes);
            }
            check(slot, "output", output, slot.own.tokens(), layout.tokenBytes);
            if (output.isReadOnly()) {
                throw new IllegalArgumentException("The memory for output is read-only");
            }
        } catch (RuntimeException e) {
            throw refuse(e);
        }
        try {
            exchange.begin(slot);
            combiner.send(slot, results);
        } catch (RuntimeException e) {
            throw markBroken(e);
        }
        slot.output = output;
        handles.sent(slot.number, CallKind.COMBINE);
    }

    public void receive(long handle) {
        requireInStep();
        BufferSlot slot = slots[handles.pendingSlot(handle)];
        CallKind call = handles.receiving(slot.number);
        try {
            if (call == CallKind.COMBINE) {
                combiner.receive(slot, slot.output);
            } else {
                dispatcher.receive(slot, call);
            }
        } catch (RoundFailedException e) {
            if (call == CallKind.DISPATCH) {
                handles.end(slot.number);
            }
            throw abandon(e);
        } catch (RuntimeException e) {
            throw markBroken(e);
        } finally {
            slot.output = MemorySegment.NULL;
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

    private void checkTokens(BufferSlot slot, MemorySegment tokens, @Nullable MemorySegment scales, int count) {
        if (scales != null) {
            InputChecks.checkScalesWanted(layout.config);
            ArrayTypes.require(tokens, Element.INT8, "tokens", "FP8");
            ArrayTypes.require(scales, Element.FLOAT32, "scales", "floats");
            check(slot, "scales", scales, count, layout.scaleBytes);
        } else {
            requireTokenType(tokens, "tokens");
        }
        check(slot, "tokens", tokens, count, scales == null ? layout.tokenBytes : layout.rowBytes);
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
            for (int slot = 0; slot < WindowLayout.SLOTS; slot++) {
                if (!handles.isPending(slot)) {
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
