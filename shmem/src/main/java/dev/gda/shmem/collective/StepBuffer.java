package dev.gda.shmem.collective;

import static dev.gda.shmem.collective.ScratchLayout.BODY;
import static dev.gda.shmem.collective.ScratchLayout.CALL;
import static dev.gda.shmem.collective.ScratchLayout.CALL_SIZE;
import static dev.gda.shmem.collective.ScratchLayout.CONSUMED;
import static dev.gda.shmem.collective.ScratchLayout.FORM;
import static dev.gda.shmem.collective.ScratchLayout.NUMBER;
import static dev.gda.shmem.collective.ScratchLayout.SLOTS;
import static java.lang.foreign.ValueLayout.JAVA_INT_UNALIGNED;
import static java.lang.foreign.ValueLayout.JAVA_LONG_UNALIGNED;

import dev.gda.api.GdaException;
import dev.gda.api.concurrent.Waiter;
import dev.gda.job.endpoint.EndpointRegistry;
import dev.gda.job.fabric.FailureState;
import dev.gda.shmem.memory.Heap;
import dev.gda.shmem.memory.WordAccess;
import dev.gda.shmem.transport.RemoteOps;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.util.concurrent.TimeUnit;
import java.util.function.BooleanSupplier;
import org.jspecify.annotations.Nullable;

/**
 * Headers between the members of a team: in order per pair, with credits so that none is overwritten, and each checked
 * against this member's own call. One thread at a time.
 */
final class StepBuffer {
    private static final int NOBODY = -1;
    private static final long FIRST_PROBE_NANOS = TimeUnit.MILLISECONDS.toNanos(20);
    private static final long PROBE_NANOS = TimeUnit.MILLISECONDS.toNanos(250);

    /** What this member knows of one other. The counts are of headers. */
    static final class Peer {
        final int rank;
        final int worldPe;
        final @Nullable MemorySegment scratch;
        final @Nullable MemorySegment heap;
        long sent;
        long confirmed;
        long consumed;
        long reported;

        Peer(int rank, int worldPe, @Nullable MemorySegment scratch, @Nullable MemorySegment heap) {
            this.rank = rank;
            this.worldPe = worldPe;
            this.scratch = scratch;
            this.heap = heap;
        }
    }

    private final FailureState failure;
    private final EndpointRegistry endpoints;
    private final int[] worldPes;
    private final Heap heap;
    private final TeamScratch scratch;
    private final MemorySegment own;
    private final RemoteOps remote;
    private final Waiter foreground;
    private final Waiter background;
    private final int me;
    private final @Nullable Peer[] peers;
    private final MemorySegment outgoing = Arena.ofAuto().allocate(ScratchLayout.HEADER_BYTES, Long.BYTES);
    private Waiter waiter;
    private @Nullable BooleanSupplier whileWaiting;
    private int calls;
    private long call;
    private long callSize;
    private long nextProbe;
    private int seenClosed;
    private boolean lastCall;

    StepBuffer(CollectiveResources shared, int[] worldPes, int me, TeamScratch scratch) {
        this.failure = shared.fabric().failure();
        this.endpoints = shared.endpoints();
        this.worldPes = worldPes;
        this.heap = shared.heap();
        this.scratch = scratch;
        this.own = scratch.local();
        this.remote = shared.remote();
        this.foreground = shared.fabric().waiter();
        this.background = foreground.another();
        this.waiter = foreground;
        this.me = me;
        this.peers = new Peer[worldPes.length];
    }

    /**
     * Prepares for a last barrier, which a member leaves only to reuse its scratch memory. So from here on nothing may
     * touch a peer's but the headers that it waits for. The credit already given suffices for those.
     */
    void beginLastCall() {
        lastCall = true;
    }

    /** Starts a call, and shows it to members that probe. */
    void begin(CollectiveCall.Kind kind, int detail, long size) {
        call = CollectiveCall.word(++calls, kind, detail);
        callSize = size;
        long place = ScratchLayout.presentCall(calls);
        own.set(JAVA_LONG_UNALIGNED, place + Long.BYTES, size);
        WordAccess.LONG.setRelease(own, place, call);
    }

    /** Returns how many calls have begun. */
    int calls() {
        return calls;
    }

    /** A wait in the background is no sign of deadlock, since the PE may be computing. */
    void inBackground(boolean yes) {
        waiter = yes ? background : foreground;
    }

    void whileWaiting(@Nullable BooleanSupplier work) {
        whileWaiting = work;
    }

    /** Runs what {@link #whileWaiting} was given, and returns whether it did anything. Any thread may call it. */
    boolean work() {
        BooleanSupplier work = whileWaiting;
        return work != null && work.getAsBoolean();
    }

    String describeCall() {
        return CollectiveCall.describe(call, callSize);
    }

    Peer peer(int rank) {
        Peer peer = peers[rank];
        return peer != null ? peer : addPeer(rank);
    }

    /** Sends a header with nothing in it. */
    void notice(int rank) {
        Peer peer = peer(rank);
        awaitCredit(peer);
        post(peer, 0, 0);
    }

    void awaitNotice(int rank) {
        Peer peer = peer(rank);
        awaitAndOpen(peer);
        consume(peer, false);
    }

    void awaitCredit(Peer peer) {
        for (long wait = Waiter.BEGIN; !hasCredit(peer); ) {
            wait = pause(wait, peer);
        }
    }

    long awaitAndOpen(Peer peer) {
        for (long wait = Waiter.BEGIN; !hasArrived(peer); ) {
            wait = pause(wait, peer);
        }
        return open(peer);
    }

    boolean hasCredit(Peer peer) {
        return hasConsumed(peer, peer.sent + 1 - SLOTS);
    }

    /** Returns whether the peer is done with this member's first {@code count} headers. */
    boolean hasConsumed(Peer peer, long count) {
        return peer.confirmed >= count || refresh(peer) >= count;
    }

    /** Returns the memory in which to fill the body of the next header to {@code peer}, at {@link #bodyOffset}. */
    MemorySegment draft(Peer peer) {
        return peer.scratch != null ? peer.scratch : outgoing;
    }

    long bodyOffset(Peer peer) {
        return (peer.scratch != null ? ScratchLayout.header(me, peer.sent + 1) : 0) + BODY;
    }

    /** Sends the drafted header, for which there is credit. */
    void post(Peer peer, int form, long bodyBytes) {
        MemorySegment draft = draft(peer);
        long at = bodyOffset(peer) - BODY;
        draft.set(JAVA_LONG_UNALIGNED, at + CALL, call);
        draft.set(JAVA_LONG_UNALIGNED, at + CALL_SIZE, callSize);
        draft.set(JAVA_INT_UNALIGNED, at + CONSUMED, (int) peer.consumed);
        draft.set(JAVA_INT_UNALIGNED, at + FORM, form);
        peer.reported = peer.consumed;
        long number = ++peer.sent;
        if (peer.scratch != null) {
            // Release, paired with the acquire in hasArrived: the receiver then sees the header and the payload.
            WordAccess.LONG.setRelease(draft, at + NUMBER, number);
        } else {
            // Two puts, since the bytes of one land in any order.
            long header = ScratchLayout.header(me, number);
            remote.put(
                    scratch,
                    RemoteOps.NO_BLOCK,
                    header + CALL,
                    draft,
                    CALL,
                    BODY + bodyBytes - CALL,
                    peer.worldPe,
                    RemoteOps.MORE_FOLLOWS);
            remote.putWord(scratch, RemoteOps.NO_BLOCK, header + NUMBER, number, Long.BYTES, peer.worldPe);
        }
    }

    boolean hasArrived(Peer peer) {
        return hasArrived(peer, peer.consumed + 1);
    }

    /** Checks the header that has arrived, and returns its offset. */
    long open(Peer peer) {
        long header = ScratchLayout.header(peer.rank, peer.consumed + 1);
        long theirCall = own.get(JAVA_LONG_UNALIGNED, header + CALL);
        long theirSize = own.get(JAVA_LONG_UNALIGNED, header + CALL_SIZE);
        if (theirCall != call || theirSize != callSize) {
            throw mismatch(peer, theirCall, theirSize);
        }
        takeCredit(peer, header);
        return header;
    }

    /** Frees the opened header. Credit mostly rides on headers going back; {@code urgent} sends it now. */
    void consume(Peer peer, boolean urgent) {
        long consumed = ++peer.consumed;
        if ((!urgent && consumed - peer.reported < SLOTS / 2) || lastCall) {
            return;
        }
        peer.reported = consumed;
        if (peer.scratch != null) {
            // Release: our reads of the sender's data come before its next writes there.
            WordAccess.LONG.setRelease(peer.scratch, ScratchLayout.credit(me), consumed);
        } else {
            remote.putWord(scratch, RemoteOps.NO_BLOCK, ScratchLayout.credit(me), consumed, Long.BYTES, peer.worldPe);
        }
    }

    /** One step of a wait for {@code peer}. */
    long pause(long wait, Peer peer) {
        failure.check();
        if (work()) {
            return Waiter.BEGIN;
        }
        long next = waiter.pause(wait);
        return Waiter.isSlow(next) ? probe(next, Waiter.isSlow(wait), peer) : next;
    }

    /** A member in another call may never send what this one waits for, so after a while this reads its present call. */
    private long probe(long wait, boolean wasSlow, Peer peer) {
        long now = System.nanoTime();
        if (!wasSlow) {
            nextProbe = now + FIRST_PROBE_NANOS;
            seenClosed = NOBODY;
        } else if (now - nextProbe >= 0) {
            // What it sent before closing has had one more round to show up.
            if (seenClosed == peer.rank) {
                throw failure.closedEarly(peer.worldPe, describeCall());
            }
            seenClosed = failure.hasClosed(peer.worldPe) ? peer.rank : NOBODY;
            if (!lastCall) {
                compareCalls(peer);
            }
            endpoints.pollForUnreportedLoss();
            nextProbe = System.nanoTime() + (seenClosed == NOBODY ? PROBE_NANOS : FIRST_PROBE_NANOS);
        }
        if (!Waiter.needsReport(wait)) {
            return wait;
        }
        return waiter.report(
                wait,
                "PE " + peer.worldPe + " in " + describeCall() + ", on PE " + worldPes[me] + " (the team's call "
                        + calls + "; messages from it so far: " + peer.consumed + ")");
    }

    private void compareCalls(Peer peer) {
        long place = ScratchLayout.presentCall(calls);
        long theirCall = peek(peer, place);
        if (CollectiveCall.number(theirCall) == calls) {
            long theirSize = peek(peer, place + Long.BYTES);
            if (theirCall != call || theirSize != callSize) {
                throw mismatch(peer, theirCall, theirSize);
            }
        }
    }

    private long peek(Peer peer, long offset) {
        return peer.scratch != null
                ? WordAccess.loadAcquire(peer.scratch, offset, Long.BYTES)
                : remote.getWord(scratch, offset, Long.BYTES, peer.worldPe);
    }

    /** Credit may sit in headers that this member cannot consume yet. */
    private long refresh(Peer peer) {
        peer.confirmed =
                Math.max(peer.confirmed, (long) WordAccess.LONG.getAcquire(own, ScratchLayout.credit(peer.rank)));
        for (long number = peer.consumed + 1; number <= peer.consumed + SLOTS && hasArrived(peer, number); number++) {
            takeCredit(peer, ScratchLayout.header(peer.rank, number));
        }
        return peer.confirmed;
    }

    private void takeCredit(Peer peer, long header) {
        peer.confirmed += Math.max(0, own.get(JAVA_INT_UNALIGNED, header + CONSUMED) - (int) peer.confirmed);
    }

    private boolean hasArrived(Peer peer, long number) {
        return (long) WordAccess.LONG.getAcquire(own, ScratchLayout.header(peer.rank, number) + NUMBER) == number;
    }

    private Peer addPeer(int rank) {
        int worldPe = worldPes[rank];
        Peer peer = new Peer(
                rank,
                worldPe,
                rank == me ? own : scratch.on(worldPe, 0).mapped(),
                heap.space().mapping(worldPe));
        peers[rank] = peer;
        return peer;
    }

    private GdaException mismatch(Peer peer, long theirCall, long theirSize) {
        return new GdaException("Mismatched collectives: PE " + worldPes[me] + " called " + describeCall() + ", but PE "
                + peer.worldPe + " called " + CollectiveCall.describe(theirCall, theirSize)
                + ". Every member of a team must make the same collective calls, with the same sizes.");
    }
}
