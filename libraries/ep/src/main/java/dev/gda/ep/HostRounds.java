package dev.gda.ep;

import dev.gda.gin.Gin;
import dev.gda.gin.Window;
import dev.gda.job.Group;
import java.lang.foreign.MemorySegment;
import java.util.Arrays;
import org.jspecify.annotations.Nullable;

/**
 * The calls of {@link ExpertParallel} over one set of survivors. Each checks its input first, and if that is bad tells
 * the other ranks. A failure after that leaves the ranks out of step, unless all of them have it too.
 */
final class HostRounds implements Members.Rounds {
    final Layout layout;
    private final Gin gin;
    private final Handles handles;
    private final Exchange exchange;
    private final Router router;
    private final Dispatcher dispatcher;
    private final Combiner combiner;
    private final Slot[] slots = new Slot[Handles.SLOTS];
    private @Nullable RuntimeException broken;

    HostRounds(Group opened, EpConfig config, Handles handles, Gin gin, int[] alive) {
        this.gin = gin;
        this.handles = handles;
        Window probe = gin.allocate(Long.BYTES);
        Placement placement =
                new Placement(opened, alive, gin, config.lowLatency(), peer -> probe.mapped(peer) != null);
        probe.close();
        layout = new Layout(config, placement.ranks, placement.depots, placement.allMapped);
        exchange = new Exchange(gin, placement, layout);
        router = new Router(layout, placement);
        dispatcher = new Dispatcher(exchange, router);
        combiner = new Combiner(exchange, router);
        Arrays.setAll(slots, number -> new Slot(number, layout, exchange.window(placement.me), placement.me));
    }

    long sendDispatch(
            MemorySegment tokens,
            @Nullable MemorySegment scales,
            MemorySegment ids,
            MemorySegment weights,
            int count,
            boolean alone) {
        requireInStep();
        EpConfig config = layout.config;
        Slot slot;
        try {
            slot = slots[handles.rotate()];
            if (alone) {
                Inputs.checkHalves(config);
            }
            Inputs.checkTokenCount(config, count);
            checkTokens(slot, tokens, scales, count);
            check(slot, "ids", ids, count, (long) config.topK() * config.idBytes());
            check(slot, "weights", weights, count, (long) config.topK() * Float.BYTES);
            router.readIds(ids, count);
        } catch (RuntimeException e) {
            throw refuse(e);
        }
        try {
            exchange.begin(slot);
            slot.round = slot.call;
            router.writeManifest(slot, weights, count);
            dispatcher.send(slot, Call.DISPATCH, tokens, scales);
        } catch (RuntimeException e) {
            throw breakOff(e);
        }
        handles.sent(slot.number, Call.DISPATCH);
        return handles.issue(slot.number);
    }

    void sendReplay(long handle, MemorySegment tokens, @Nullable MemorySegment scales) {
        requireInStep();
        Slot slot;
        try {
            slot = slots[handles.idleSlot(handle)];
            checkTokens(slot, tokens, scales, slot.own.tokens());
        } catch (RuntimeException e) {
            throw refuse(e);
        }
        try {
            exchange.begin(slot);
            dispatcher.send(slot, Call.REPLAY, tokens, scales);
        } catch (RuntimeException e) {
            throw breakOff(e);
        }
        handles.sent(slot.number, Call.REPLAY);
    }

    void sendCombine(long handle, MemorySegment results, MemorySegment output) {
        requireInStep();
        Slot slot;
        try {
            slot = slots[handles.idleSlot(handle)];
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
            throw breakOff(e);
        }
        slot.output = output;
        handles.sent(slot.number, Call.COMBINE);
    }

    void receive(long handle) {
        requireInStep();
        Slot slot = slots[handles.pendingSlot(handle)];
        Call call = handles.receiving(slot.number);
        try {
            if (call == Call.COMBINE) {
                combiner.receive(slot, slot.output);
            } else {
                dispatcher.receive(slot, call);
            }
        } catch (RoundFailedException e) {
            if (call == Call.DISPATCH) {
                handles.end(slot.number);
            }
            throw abandon(e);
        } catch (RuntimeException e) {
            throw breakOff(e);
        } finally {
            slot.output = MemorySegment.NULL;
        }
    }

    Received received(long handle) {
        requireInStep();
        return slots[handles.idleSlot(handle)].received;
    }

    @Override
    public void close() {
        gin.close();
    }

    private void checkTokens(Slot slot, MemorySegment tokens, @Nullable MemorySegment scales, int count) {
        if (scales != null) {
            Inputs.checkScalesWanted(layout.config);
            check(slot, "scales", scales, count, layout.scaleBytes);
        }
        check(slot, "tokens", tokens, count, scales == null ? layout.tokenBytes : layout.rowBytes);
    }

    private static void check(Slot slot, String name, MemorySegment memory, long rows, long rowBytes) {
        Inputs.checkSize(name, memory.byteSize(), rows, rowBytes);
        if (!memory.scope().isAlive() || !memory.isAccessibleBy(Thread.currentThread())) {
            throw new IllegalStateException("The memory for " + name + " is closed, or confined to another thread");
        }
        if (memory.isNative()) {
            Inputs.checkApart(name, memory.address(), rows * rowBytes, slot.memory.address(), slot.memory.byteSize());
        }
    }

    private RuntimeException refuse(RuntimeException reason) {
        try {
            exchange.skipCall();
        } catch (RuntimeException e) {
            reason.addSuppressed(breakOff(e));
            return reason;
        }
        return abandon(reason);
    }

    /** Ranks may have used different slots for a call that failed, so this gives up all that are idle. */
    private RuntimeException abandon(RuntimeException reason) {
        try {
            for (int slot = 0; slot < Handles.SLOTS; slot++) {
                if (!handles.isPending(slot)) {
                    exchange.finish(slot);
                }
            }
            exchange.quiet(); // nobody will vouch that this call's puts arrived
        } catch (RuntimeException e) {
            reason.addSuppressed(breakOff(e));
        }
        return reason;
    }

    private RuntimeException breakOff(RuntimeException cause) {
        broken = cause;
        return cause;
    }

    private void requireInStep() {
        if (broken != null) {
            throw Members.needsRecovery(broken);
        }
    }
}
