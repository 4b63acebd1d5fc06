package dev.gda.shmem.collective;

import static dev.gda.shmem.collective.ScratchLayout.BODY;
import static dev.gda.shmem.collective.ScratchLayout.CALL;
import static dev.gda.shmem.collective.ScratchLayout.CALL_SIZE;
import static dev.gda.shmem.collective.ScratchLayout.CONSUMED;
import static dev.gda.shmem.collective.ScratchLayout.FORM;
import static dev.gda.shmem.collective.ScratchLayout.NUMBER;
import static dev.gda.shmem.collective.ScratchLayout.SLOTS;

import dev.gda.api.GdaException;
import dev.gda.api.concurrent.Waiter;
import dev.gda.api.os.Memmove;
import dev.gda.job.endpoint.EndpointRegistry;
import dev.gda.job.fabric.FailureState;
import dev.gda.shmem.memory.Heap;
import dev.gda.shmem.memory.WordAccess;
import dev.gda.shmem.transport.RemoteOps;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.lang.invoke.VarHandle;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.util.Objects;
import java.util.concurrent.TimeUnit;
import java.util.function.BooleanSupplier;
import org.jspecify.annotations.Nullable;

/**
 * Headers between the members of a team: in order per pair, with credits so that none is overwritten, and each checked
 * against this member's own call. One thread at a time.
 *
 * <p>Their words go through byte buffers. Those end with the arena as a segment does, but cost a fraction of its
 * accessors to interpret and to compile, which is most of what a young JVM spends on a collective.
 */
final class StepBuffer {
    /** How many headers always have room at a member that has taken the earlier ones. It may owe the credit for the others. */
    static final int SURE_CREDIT = SLOTS / 2;

    private static final int NOBODY = -1;
    private static final long FIRST_PROBE_NANOS = TimeUnit.MILLISECONDS.toNanos(20);
    private static final long PROBE_NANOS = TimeUnit.MILLISECONDS.toNanos(250);

    /** What this member knows of one other. The counts are of headers. */
    static final class Peer {
        final int rank;
        final int worldPe;
        final @Nullable MemorySegment scratch;
        final @Nullable MemorySegment heap;

        /** Where headers to it are written: its scratch memory, or else a draft. */
        private final ByteBuffer words;

        long sent;
        long confirmed;
        long consumed;
        long reported;

        Peer(
                int rank,
                int worldPe,
                @Nullable MemorySegment scratch,
                @Nullable MemorySegment heap,
                MemorySegment draft) {
            this.rank = rank;
            this.worldPe = worldPe;
            this.scratch = scratch;
            this.heap = heap;
            this.words = wordsOf(scratch != null ? scratch : draft);
        }
    }

    private final FailureState failure;
    private final EndpointRegistry endpoints;
    private final int[] worldPes;
    private final Heap heap;
    private final TeamScratch scratch;
    private final ByteBuffer own;
    private final RemoteOps remote;
    private final WaitHook hook;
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
        this.own = wordsOf(scratch.local());
        this.remote = shared.remote();
        this.hook = shared.hook();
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
        int place = ScratchLayout.presentCall(calls);
        own.putLong(place + Long.BYTES, size);
        storeRelease(own, place, call);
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

    /** Runs what {@link #whileWaiting} was given, or else the hook, and returns whether the first did anything. Any thread may call it. */
    boolean work() {
        BooleanSupplier work = whileWaiting;
        if (work == null) {
            hook.run();
            return false;
        }
        return work.getAsBoolean();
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
        post(peer, 0, 0, 0);
    }

    void awaitNotice(int rank) {
        Peer peer = peer(rank);
        awaitAndOpen(peer);
        consume(peer);
    }

    void awaitCredit(Peer peer) {
        awaitConsumed(peer, creditFor(peer));
    }

    void awaitConsumed(Peer peer, long count) {
        if (peer.confirmed < count) {
            await(null, peer, count);
        }
    }

    int awaitAndOpen(Peer peer) {
        await(peer, null, 0);
        return open(peer);
    }

    /**
     * Waits until the next header of {@code sender} has arrived, or {@code receiver} is done with {@code count}. Keep all
     * spinning in here: the JIT takes a method with such a loop for the hottest, and optimises all that it calls.
     */
    void await(@Nullable Peer sender, @Nullable Peer receiver, long count) {
        Peer awaited = sender != null ? sender : Objects.requireNonNull(receiver);
        long wait = Waiter.BEGIN;
        while (!(sender != null && hasArrived(sender)) && !(receiver != null && hasConsumed(receiver, count))) {
            boolean oneWord = (sender == null || receiver == null) && whileWaiting == null && !hook.isSet();
            int turns = oneWord ? waiter.spinsAlone(wait) : 0;
            if (turns > 0) {
                // Credit that rides in a header is left to the next round.
                long least = sender != null ? sender.consumed + 1 : count;
                int word = sender != null
                        ? ScratchLayout.header(sender.rank, least) + NUMBER
                        : ScratchLayout.credit(awaited.rank);
                // A stray put can leave a number that is too large, and that wait must end too.
                if (reaches(word, least, turns) && (sender == null || hasArrived(sender))) {
                    continue;
                }
                wait = Waiter.afterSpinning(wait);
            }
            wait = pause(wait, awaited);
        }
    }

    private boolean reaches(int word, long least, int turns) {
        for (int turn = 0; turn < turns; turn++) {
            Thread.onSpinWait();
            if (loadAcquire(own, word) >= least) {
                return true;
            }
        }
        return false;
    }

    /** Returns how many headers the peer must be done with before there is room for the next. */
    static long creditFor(Peer peer) {
        return peer.sent + 1 - SLOTS;
    }

    /** Returns whether the peer is done with this member's first {@code count} headers. */
    boolean hasConsumed(Peer peer, long count) {
        return peer.confirmed >= count || refresh(peer) >= count;
    }

    /** Returns for how many of the next {@code wanted} headers there is credit. */
    long credit(Peer peer, long wanted) {
        return hasConsumed(peer, peer.sent + wanted - SLOTS) ? wanted : peer.confirmed + SLOTS - peer.sent;
    }

    /** Sends a header, for which there is credit, with up to {@link ScratchLayout#BODY_BYTES} of data in it. */
    void postBody(Peer peer, MemorySegment data, long offset, int bytes) {
        int body = draft(peer) + BODY;
        if (bytes == Long.BYTES) {
            peer.words.putLong(body, WordAccess.load(data, offset, Long.BYTES));
        } else {
            Memmove.copyMany(data, offset, peer.scratch != null ? peer.scratch : outgoing, body, bytes);
        }
        post(peer, bytes, bytes, 0);
    }

    /** Sends a header, for which there is credit, that says where the peer can read the data. */
    void postRange(Peer peer, int form, long offset, long bytes) {
        int body = draft(peer) + BODY;
        peer.words.putLong(body, offset).putLong(body + Long.BYTES, bytes);
        post(peer, form, 2 * Long.BYTES, 0);
    }

    int form(int header) {
        return own.getInt(header + FORM);
    }

    long rangeOffset(int header) {
        return own.getLong(header + BODY);
    }

    long rangeBytes(int header) {
        return own.getLong(header + BODY + Long.BYTES);
    }

    /** Sends the drafted header, for which there is credit. {@code mode} is 0 or {@link RemoteOps#MORE_FOLLOWS}. */
    void post(Peer peer, int form, int bodyBytes, int mode) {
        int at = draft(peer);
        peer.words
                .putLong(at + CALL, call)
                .putLong(at + CALL_SIZE, callSize)
                .putInt(at + CONSUMED, (int) peer.consumed)
                .putInt(at + FORM, form);
        peer.reported = peer.consumed;
        long number = ++peer.sent;
        if (peer.scratch != null) {
            // Release, paired with the acquire in hasArrived: the receiver then sees the header and the payload.
            storeRelease(peer.words, at + NUMBER, number);
        } else {
            int header = ScratchLayout.header(me, number);
            remote.putHeader(
                    scratch.on(peer.worldPe, header), header, number, outgoing, BODY + bodyBytes, peer.worldPe, mode);
        }
    }

    boolean hasArrived(Peer peer) {
        return hasArrived(peer, peer.consumed + 1);
    }

    /** Checks the header that has arrived, and returns its offset. */
    int open(Peer peer) {
        int header = ScratchLayout.header(peer.rank, peer.consumed + 1);
        long theirCall = own.getLong(header + CALL);
        long theirSize = own.getLong(header + CALL_SIZE);
        if (theirCall != call || theirSize != callSize) {
            throw mismatch(peer, theirCall, theirSize);
        }
        takeCredit(peer, header);
        return header;
    }

    /** Frees the opened header. Its credit mostly rides on a header going back. */
    void consume(Peer peer) {
        consume(peer, SLOTS - SURE_CREDIT);
    }

    /** Frees the opened header, and sends the credit now if more than {@code mostOwed} headers' would be owed. */
    void consume(Peer peer, int mostOwed) {
        long consumed = ++peer.consumed;
        if (consumed - peer.reported <= mostOwed || lastCall) {
            return;
        }
        peer.reported = consumed;
        if (peer.scratch != null) {
            // Release: our reads of the sender's data come before its next writes there.
            storeRelease(peer.words, ScratchLayout.credit(me), consumed);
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
        int place = ScratchLayout.presentCall(calls);
        long theirCall = peek(peer, place);
        if (CollectiveCall.number(theirCall) == calls) {
            long theirSize = peek(peer, place + Long.BYTES);
            if (theirCall != call || theirSize != callSize) {
                throw mismatch(peer, theirCall, theirSize);
            }
        }
    }

    private long peek(Peer peer, int offset) {
        return peer.scratch != null
                ? loadAcquire(peer.words, offset)
                : remote.getWord(scratch, offset, Long.BYTES, peer.worldPe);
    }

    /** Credit may sit in headers that this member cannot consume yet. */
    private long refresh(Peer peer) {
        peer.confirmed = Math.max(peer.confirmed, loadAcquire(own, ScratchLayout.credit(peer.rank)));
        for (long number = peer.consumed + 1; number <= peer.consumed + SLOTS && hasArrived(peer, number); number++) {
            takeCredit(peer, ScratchLayout.header(peer.rank, number));
        }
        return peer.confirmed;
    }

    private void takeCredit(Peer peer, int header) {
        peer.confirmed += Math.max(0, own.getInt(header + CONSUMED) - (int) peer.confirmed);
    }

    private boolean hasArrived(Peer peer, long number) {
        return loadAcquire(own, ScratchLayout.header(peer.rank, number) + NUMBER) == number;
    }

    private int draft(Peer peer) {
        return peer.scratch != null ? ScratchLayout.header(me, peer.sent + 1) : 0;
    }

    private static ByteBuffer wordsOf(MemorySegment memory) {
        return memory.asByteBuffer().order(ByteOrder.nativeOrder());
    }

    /** An aligned word is read with one load. */
    private static long loadAcquire(ByteBuffer words, int at) {
        long value = words.getLong(at);
        VarHandle.acquireFence();
        return value;
    }

    private static void storeRelease(ByteBuffer words, int at, long value) {
        VarHandle.releaseFence();
        words.putLong(at, value);
    }

    private Peer addPeer(int rank) {
        int worldPe = worldPes[rank];
        Peer peer = new Peer(
                rank,
                worldPe,
                rank == me ? scratch.local() : scratch.on(worldPe, 0).mapped(),
                heap.space().mapping(worldPe),
                outgoing);
        peers[rank] = peer;
        return peer;
    }

    private GdaException mismatch(Peer peer, long theirCall, long theirSize) {
        return new GdaException("Mismatched collectives: PE " + worldPes[me] + " called " + describeCall() + ", but PE "
                + peer.worldPe + " called " + CollectiveCall.describe(theirCall, theirSize)
                + ". Every member of a team must make the same collective calls, with the same sizes.");
    }
}
