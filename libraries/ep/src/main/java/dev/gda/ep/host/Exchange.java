package dev.gda.ep.host;

import static dev.gda.ep.round.RoundSignals.ANNOUNCED;
import static dev.gda.ep.round.RoundSignals.FINISHED;
import static dev.gda.ep.round.RoundSignals.RELAYED;
import static dev.gda.ep.round.RoundSignals.RETURNS;
import static dev.gda.ep.round.RoundSignals.ROWS;
import static dev.gda.gin.GinContext.DEFAULT;
import static dev.gda.gin.GinContext.DEFER_DOORBELL;
import static dev.gda.gin.GinContext.NONE;

import dev.gda.ep.RoundFailedException;
import dev.gda.ep.layout.Links;
import dev.gda.ep.layout.ManifestLayout;
import dev.gda.ep.layout.PackedLink;
import dev.gda.ep.layout.RankPlacement;
import dev.gda.ep.layout.WindowLayout;
import dev.gda.ep.round.CallKind;
import dev.gda.ep.round.RoundPlan;
import dev.gda.ep.round.RoundSignals;
import dev.gda.gin.ContextOptions;
import dev.gda.gin.Gin;
import dev.gda.gin.GinContext;
import dev.gda.gin.Window;
import dev.gda.job.Group;
import java.lang.foreign.MemorySegment;

/**
 * The window, and the signals that keep ranks in step on it. A rank deals only with its neighbours and the far ends of
 * its links, so all that crosses the network stays on one rail.
 *
 * <p>A call waits until those have finished the last one in its slot, writes, and announces itself. A rank that refuses
 * its input announces the call with no manifest, so the others fail it too and all stay in step.
 */
final class Exchange {
    final RoundPlan plan;
    final RankPlacement placement;
    final WindowLayout layout;
    final Links links;
    private final Window window;
    private final GinContext context;
    private final MemorySegment[] mapped;
    private final int[] announcedTo;
    private final long[] signalled = new long[RoundSignals.STOPPED];

    /** For each downward link and slot, and each upward one: what the far end's signal has been raised to. */
    private final long[][] rowsSignalled;

    private final long[][] returnsSignalled;
    private long calls;

    Exchange(Gin gin, RoundPlan plan) {
        this.plan = plan;
        placement = plan.placement;
        layout = plan.layout;
        links = plan.links;
        announcedTo = placement.select(rank -> placement.sender(placement.me, rank) == placement.me);
        rowsSignalled = new long[links.down.length][WindowLayout.SLOTS];
        returnsSignalled = new long[links.up.length][WindowLayout.SLOTS];

        context = gin.createContext(ContextOptions.DEFAULT
                .withSignals(RoundSignals.count(layout.ranks, links.mostDown))
                .withSignalDescriber((signal, seen, call) -> describeWait(gin.group(), signal, seen, call)));
        window = gin.allocate(links.end);
        mapped = new MemorySegment[layout.ranks];
        for (int rank = 0; rank < layout.ranks; rank++) {
            boolean direct = placement.peer(rank) != RankPlacement.NONE && placement.isDirect(rank);
            MemorySegment piece =
                    rank == placement.me ? window.segment() : direct ? window.mapped(placement.peer(rank)) : null;
            mapped[rank] = piece == null ? MemorySegment.NULL : piece;
        }
    }

    /** Returns the window of this rank, or of one that {@link RankPlacement#isDirect}. */
    MemorySegment window(int rank) {
        return mapped[rank];
    }

    /** Begins a call. On return, what the slot's last call wrote may be overwritten on every rank. */
    void begin(BufferSlot slot, CallKind kind) {
        awaitFinished(slot, links.adjacent);
        slot.call = ++calls;
        slot.kind = kind;
        slot.counts.set(WindowLayout.COUNT_REQUESTS, 0);
        slot.counts.setNetworkBytes(0);
    }

    void announce(BufferSlot slot, long resultsAt) {
        slot.own.setHeader(slot.kind, slot.call, slot.round, resultsAt);
        long add = raise(ANNOUNCED, calls);
        for (int rank : announcedTo) {
            if (rank != placement.me && plan.sendsWeights(slot.kind) && !placement.isNeighbour(rank)) {
                long weights = slot.own.offset + layout.manifest.weights;
                put(slot, rank, weights, weights, slot.own.weightBytes(), NONE, 0);
            }
            sendManifest(slot, slot.own, rank, signalOf(ANNOUNCED, placement.me), add);
        }
    }

    /** Waits for these first-hand announcements, and returns whether all are of this same call. */
    boolean awaitFirstHand(BufferSlot slot, int[] ranks) {
        boolean same = true;
        for (int rank : ranks) {
            await(ANNOUNCED, rank, slot.call);
            same &= isSameCall(slot, slot.manifests[rank]);
        }
        return same;
    }

    /** Waits for every rank's manifest, and throws {@link RoundFailedException} unless all made this same call. */
    void awaitAnnounced(BufferSlot slot) {
        awaitFirstHand(slot, links.firstHand);
        // Even another call is passed on, since that is how the neighbours learn of it.
        if (plan.relays) {
            relayManifests(slot);
        }
        // A neighbour that has refused the call relays nothing.
        requireSameCall(slot, links.firstHand);
        if (links.relays.length > 0) {
            for (int rank : links.relays) {
                await(RELAYED + slot.number, rank, slot.call);
            }
            requireSameCall(slot, placement.alive);
        }
    }

    /** Sends a link its packed tokens of the span that starts at this chunk, and the signal behind them. */
    void putRows(BufferSlot slot, PackedLink link, int chunk, long to, long from, long bytes) {
        int signal = signalOf(ROWS + slot.number, link.source);
        put(slot, link.lower, to, from, bytes, signal, raise(rowsSignalled[link.number], slot, chunk));
    }

    void awaitRows(BufferSlot slot, PackedLink link, int chunk) {
        context.waitSignal(signalOf(ROWS + slot.number, link.source), progress(slot, chunk));
    }

    void putReturns(BufferSlot slot, int feed, int chunk, long to, long from, long bytes) {
        PackedLink link = links.up[feed - 1];
        int signal = RoundSignals.returns(layout.ranks, link.number, slot.number);
        put(slot, link.upper, to, from, bytes, signal, raise(returnsSignalled[feed - 1], slot, chunk));
    }

    void awaitReturns(BufferSlot slot, PackedLink link, int chunk) {
        context.waitSignal(RoundSignals.returns(layout.ranks, link.number, slot.number), progress(slot, chunk));
    }

    void finish(BufferSlot slot) {
        if (plan.relaysByLinks) {
            context.flush(); // a source may then overwrite the manifest that this rank was passing on
        }
        long add = raise(FINISHED + slot.number, calls);
        for (int rank : links.adjacent) {
            if (add > 0) {
                put(slot, rank, 0, 0, 0, signalOf(FINISHED + slot.number, placement.me), add);
            }
        }
    }

    void awaitFinished(BufferSlot slot, int[] ranks) {
        for (int rank : ranks) {
            await(FINISHED + slot.number, rank, slot.call);
        }
    }

    /** Counts a call that this rank takes no part in. */
    void skipCall() {
        long add = raise(ANNOUNCED, ++calls);
        for (int rank : announcedTo) {
            if (rank != placement.me) {
                context.signal(placement.peer(rank), signalOf(ANNOUNCED, placement.me), add, DEFAULT);
            }
        }
    }

    void quiet() {
        context.quiet();
    }

    private void relayManifests(BufferSlot slot) {
        long add = raise(RELAYED + slot.number, slot.call);
        for (int rank : placement.neighbours) {
            for (PackedLink link : links.up) {
                // A source that refused this call does not wait for its end, and may be writing the next manifest.
                if (link.crosses && slot.manifests[link.source].call() == slot.call) {
                    sendManifest(slot, slot.manifests[link.source], rank, NONE, 0);
                }
            }
            if (rank != placement.me) {
                put(slot, rank, 0, 0, 0, signalOf(RELAYED + slot.number, placement.me), add);
            }
        }
    }

    private void sendManifest(BufferSlot slot, Manifest manifest, int rank, int signal, long add) {
        long routed = placement.isDirect(rank) ? layout.manifest.summaryBytes : manifest.usedBytes();
        if (rank != placement.me) {
            long bytes = slot.kind.routes() ? routed : ManifestLayout.HEADER_BYTES;
            put(slot, rank, manifest.offset, manifest.offset, bytes, signal, add);
        }
    }

    /** Copies between offsets of the window, if there are bytes. Without a signal it starts with the next that has one. */
    private void put(BufferSlot slot, int rank, long to, long from, long bytes, int signal, long add) {
        int peer = placement.peer(rank);
        if (bytes > 0) {
            context.put(
                    peer,
                    window,
                    to,
                    window,
                    from,
                    bytes,
                    signal,
                    add,
                    NONE,
                    signal == NONE ? DEFER_DOORBELL : DEFAULT);
        } else if (signal != NONE) {
            context.signal(peer, signal, add, DEFAULT);
        }
        if (!placement.isDirect(rank) && (bytes > 0 || signal != NONE)) {
            slot.counts.add(WindowLayout.COUNT_REQUESTS, 1);
            slot.counts.setNetworkBytes(slot.counts.networkBytes() + (placement.isNeighbour(rank) ? 0 : bytes));
        }
    }

    /** Returns what to add to a kind of signal to make it {@code call}. Each kind always goes to the same ranks. */
    private long raise(int kind, long call) {
        long add = call - signalled[kind];
        signalled[kind] = call;
        return add;
    }

    private long raise(long[] signalledInSlot, BufferSlot slot, int chunk) {
        long add = progress(slot, chunk) - signalledInSlot[slot.number];
        signalledInSlot[slot.number] += add;
        return add;
    }

    private long progress(BufferSlot slot, int chunk) {
        return slot.call * layout.chunks.count() + chunk;
    }

    private int signalOf(int kind, int rank) {
        return kind * layout.ranks + rank;
    }

    private void await(int kind, int rank, long call) {
        if (rank != placement.me) {
            context.waitSignal(signalOf(kind, rank), call);
        }
    }

    private static boolean isSameCall(BufferSlot slot, Manifest theirs) {
        return theirs.call() == slot.call && theirs.kind() == slot.kind.code && theirs.round() == slot.round;
    }

    private void requireSameCall(BufferSlot slot, int[] ranks) {
        for (int rank : ranks) {
            Manifest theirs = slot.manifests[rank];
            if (theirs.call() != slot.call) {
                throw new RoundFailedException(
                        rank,
                        "Rank " + rank + " took no part in this " + CallKind.describe(slot.own.kind())
                                + ". If it refused its input, its own exception says why, and all ranks can go on."
                                + " If it made another call, all must call recover.");
            }
            if (!isSameCall(slot, theirs)) {
                throw new RoundFailedException(
                        rank,
                        "Rank " + rank + " called " + describe(theirs) + ", but rank " + placement.me + " called "
                                + describe(slot.own) + ". All ranks must make the same calls; call recover on each.");
            }
        }
    }

    private String describeWait(Group survivors, int signal, long seen, long wanted) {
        int kind = Math.min(signal / layout.ranks, RETURNS);
        int rank = signal % layout.ranks;
        if (kind == RETURNS) {
            rank = links.down[(signal - RETURNS * layout.ranks) / WindowLayout.SLOTS].lower;
        }
        String step = kind == ANNOUNCED
                ? "begin"
                : kind < FINISHED ? "pass on another host's part in" : kind < ROWS ? "finish" : "send its rows of";
        int perCall = kind < ROWS ? 1 : layout.chunks.count();
        return "rank " + survivors.jobRank(placement.peer(rank)) + " to " + step + " dispatch or combine number "
                + wanted / perCall + " (the last seen from it is " + seen / perCall + ")";
    }

    private static String describe(Manifest manifest) {
        return CallKind.describe(manifest.kind()) + " with the handle of call " + manifest.round();
    }
}
