package dev.gda.ep.host;

import static dev.gda.ep.round.RoundSignals.ANNOUNCED;
import static dev.gda.ep.round.RoundSignals.FINISHED;
import static dev.gda.ep.round.RoundSignals.RELAYED;
import static dev.gda.gin.GinContext.DEFAULT;
import static dev.gda.gin.GinContext.DEFER_DOORBELL;

import dev.gda.api.os.Memmove;
import dev.gda.ep.RoundFailedException;
import dev.gda.ep.layout.RankPlacement;
import dev.gda.ep.layout.WindowLayout;
import dev.gda.ep.round.CallKind;
import dev.gda.ep.round.RoundSignals;
import dev.gda.gin.ContextOptions;
import dev.gda.gin.Gin;
import dev.gda.gin.GinContext;
import dev.gda.gin.Window;
import dev.gda.job.Group;
import java.lang.foreign.MemorySegment;

/**
 * The window, and the signals that keep ranks in step on it. Ranks number their calls alike, and each signal holds a
 * call's number and has one sender, so nothing is ever reset.
 *
 * <p>A call waits until all ranks have finished the last one in its slot, writes, and announces itself to all. A rank
 * that refuses its input announces the call with no manifest, so the others fail it too and all stay in step.
 */
final class Exchange {
    final RankPlacement placement;
    final WindowLayout layout;
    private final Window window;
    private final GinContext context;
    private final MemorySegment[] mapped;
    private final long[] signalled = new long[RoundSignals.KINDS];
    private long calls;

    Exchange(Gin gin, RankPlacement placement, WindowLayout layout) {
        this.placement = placement;
        this.layout = layout;

        context = gin.createContext(ContextOptions.DEFAULT
                .withSignals(RoundSignals.KINDS * layout.ranks)
                .withSignalDescriber((signal, seen, call) -> describeWait(gin.group(), signal, seen, call)));
        window = gin.allocate(layout.bytes());
        mapped = new MemorySegment[layout.ranks];
        for (int rank : placement.alive) {
            MemorySegment piece = rank == placement.me ? window.segment() : window.mapped(placement.peer(rank));
            mapped[rank] = piece == null ? MemorySegment.NULL : piece;
        }
    }

    /** Returns the window of this rank, or of one that {@link RankPlacement#isDirect}. */
    MemorySegment window(int rank) {
        return mapped[rank];
    }

    /** Begins a call. On return, what the slot's last call wrote may be overwritten on every rank. */
    void begin(BufferSlot slot) {
        awaitFinished(slot);
        slot.call = ++calls;
    }

    void announce(BufferSlot slot, CallKind kind, long resultsAt) {
        Manifest own = slot.own;
        own.setHeader(kind, slot.call, slot.round, resultsAt);
        long bytes = kind == CallKind.DISPATCH ? own.usedBytes() : WindowLayout.HEADER_BYTES;
        for (int rank : placement.alive) {
            if (rank != placement.me) {
                put(rank, own.offset, own.offset, bytes);
            }
        }
        signal(ANNOUNCED, placement.alive, calls);
    }

    /** Waits for every rank's manifest, and throws {@link RoundFailedException} unless all made this same call. */
    void awaitAnnounced(BufferSlot slot) {
        for (int rank : placement.alive) {
            await(ANNOUNCED, rank, slot.call);
            Manifest theirs = slot.manifests[rank];
            if (theirs.call() != slot.call) {
                throw new RoundFailedException(
                        rank,
                        "Rank " + rank + " took no part in this " + CallKind.describe(slot.own.kind())
                                + ". If it refused its input, its own exception says why, and all ranks can go on."
                                + " If it made another call, all must call recover.");
            }
            if (theirs.kind() != slot.own.kind() || theirs.round() != slot.round) {
                throw new RoundFailedException(
                        rank,
                        "Rank " + rank + " called " + describe(theirs) + ", but rank " + placement.me + " called "
                                + describe(slot.own) + ". All ranks must make the same calls; call recover on each.");
            }
        }
    }

    void signalRelayed(BufferSlot slot, int[] ranks) {
        signal(RELAYED + slot.number, ranks, slot.call);
    }

    void awaitRelayed(BufferSlot slot, int rank) {
        await(RELAYED + slot.number, rank, slot.call);
    }

    void finish(int slot) {
        signal(FINISHED + slot, placement.alive, calls);
    }

    void awaitFinished(BufferSlot slot) {
        for (int rank : placement.alive) {
            await(FINISHED + slot.number, rank, slot.call);
        }
    }

    /** Counts a call that this rank takes no part in. */
    void skipCall() {
        signal(ANNOUNCED, placement.alive, ++calls);
    }

    /** Copies between offsets of the window. It starts with the next signal to that rank, or with {@link #ring}. */
    void put(int rank, long to, long from, long bytes) {
        if (bytes > 0) {
            int none = GinContext.NONE;
            context.put(placement.peer(rank), window, to, window, from, bytes, none, 0, none, DEFER_DOORBELL);
        }
    }

    /** Copies from a rank's window. It has landed after {@link #flush}. */
    void get(int rank, long to, long from, long bytes) {
        if (placement.isDirect(rank)) {
            Memmove.copyOut(mapped[rank], from, mapped[placement.me], to, bytes);
        } else if (bytes > 0) {
            context.get(placement.peer(rank), window, to, window, from, bytes, DEFER_DOORBELL);
        }
    }

    void ring() {
        context.ringDoorbells();
    }

    void flush() {
        context.flush();
    }

    void quiet() {
        context.quiet();
    }

    /** Raises a signal to {@code call}. Each kind always goes to the same ranks. */
    private void signal(int kind, int[] ranks, long call) {
        long add = call - signalled[kind];
        signalled[kind] = call;
        for (int rank : ranks) {
            if (rank != placement.me && add > 0) {
                context.signal(placement.peer(rank), kind * layout.ranks + placement.me, add, DEFAULT);
            }
        }
    }

    private void await(int kind, int rank, long call) {
        if (rank != placement.me) {
            context.waitSignal(kind * layout.ranks + rank, call);
        }
    }

    private String describeWait(Group survivors, int signal, long seen, long call) {
        int kind = signal / layout.ranks;
        String step = kind == ANNOUNCED ? "begin" : kind < FINISHED ? "pass on the rows of" : "finish";
        return "rank " + survivors.jobRank(placement.peer(signal % layout.ranks)) + " to " + step
                + " dispatch or combine number " + call + " (the last seen from it is " + seen + ")";
    }

    private static String describe(Manifest manifest) {
        return CallKind.describe(manifest.kind()) + " with the handle of call " + manifest.round();
    }
}
