package dev.gda.shmem.collective;

import static dev.gda.shmem.collective.ScratchLayout.BODY;
import static dev.gda.shmem.collective.ScratchLayout.BODY_BYTES;
import static dev.gda.shmem.collective.ScratchLayout.BOX_BYTES;
import static dev.gda.shmem.collective.ScratchLayout.INBOX;
import static dev.gda.shmem.collective.ScratchLayout.IN_HEAP;
import static dev.gda.shmem.collective.ScratchLayout.IN_OUTBOX;
import static dev.gda.shmem.collective.ScratchLayout.OUTBOX;
import static dev.gda.shmem.collective.ScratchLayout.SLOTS;
import static dev.gda.shmem.collective.StepBuffer.SURE_CREDIT;

import dev.gda.api.os.Memmove;
import dev.gda.shmem.collective.StepBuffer.Peer;
import dev.gda.shmem.memory.Heap;
import dev.gda.shmem.memory.RemoteSpace;
import dev.gda.shmem.memory.Segments;
import dev.gda.shmem.reduce.Reducer;
import dev.gda.shmem.transport.RemoteOps;
import java.lang.foreign.MemorySegment;
import java.util.Objects;
import org.jspecify.annotations.Nullable;

/**
 * The one step that all algorithms are made of: send a range to one member while receiving a range from another. Small
 * data is pushed in or beside a header. Large symmetric data stays where it is, and the receiver reads it from there; a
 * neighbour reduces straight from the sender's memory. One thread at a time.
 */
final class SendRecv {
    // From these sizes on, a read by the receiver beats a push, although the sender must wait for it.
    private static final long PULL_FROM_NEIGHBOUR = 2 << 10;
    private static final long PULL_OVER_NETWORK = 512 << 10;

    // Smaller slots make a poor pipeline, so long data then goes through the outbox.
    private static final long GOOD_SLOT = 16 << 10;

    // Long enough to hide a round trip, and short enough to be combined while it is in the cache.
    private static final long STREAM_BYTES = 1 << 20;

    // With its headers, this fits the 64 KiB that TCP sends at once; a whole slot would leave a sliver over.
    private static final long NETWORK_PIECE = 63 << 10;

    private final StepBuffer steps;
    private final ScratchLayout layout;
    private final Heap heap;
    private final TeamScratch scratch;
    private final MemorySegment own;
    private final RemoteOps remote;
    private final int me;

    // The next step. These are fields so that the steps of a large algorithm allocate nothing.
    private @Nullable Peer to;
    private MemorySegment source = MemorySegment.NULL;
    private long sourceOffset;
    private long sendBytes;
    private @Nullable Peer from;
    private MemorySegment dest = MemorySegment.NULL;
    private long destOffset;
    private long receiveBytes;
    private @Nullable Reducer reducer;
    private MemorySegment operand = MemorySegment.NULL;

    /** How many headers the receiver must have consumed before the memory that they refer to is free. */
    private long lent;

    SendRecv(StepBuffer steps, Heap heap, TeamScratch scratch, RemoteOps remote, int me) {
        this.steps = steps;
        this.layout = scratch.layout;
        this.heap = heap;
        this.scratch = scratch;
        this.own = scratch.local();
        this.remote = remote;
        this.me = me;
    }

    SendRecv send(int rank, MemorySegment data, long offset, long bytes) {
        if (bytes > 0) {
            to = steps.peer(rank);
            source = data;
            sourceOffset = offset;
            sendBytes = bytes;
        }
        return this;
    }

    SendRecv receive(int rank, MemorySegment into, long offset, long bytes) {
        if (bytes > 0) {
            from = steps.peer(rank);
            dest = into;
            destOffset = offset;
            receiveBytes = bytes;
        }
        return this;
    }

    /** Has what is received combined with {@code with}, at the offsets where it lands. */
    SendRecv combining(Reducer by, MemorySegment with) {
        reducer = by;
        operand = with;
        return this;
    }

    /**
     * Runs the step. The two ranges are apart, or the same: then nothing is overwritten before it has been sent. Keep this above the
     * 325 bytes of bytecode that C2 inlines, or it compiles all of it again in each loop of a program.
     */
    void run() {
        Peer receiver = to;
        Peer sender = from;
        boolean inPlace = Segments.overlap(source, sourceOffset, sendBytes, dest, destOffset, receiveBytes);
        long sent = 0;
        long received = 0;
        lent = 0;
        while (sent < sendBytes || received < receiveBytes) {
            long before = sent + received;
            long needed = receiver == null ? 0 : Math.max(lent, StepBuffer.creditFor(receiver));
            if (receiver != null && sent < sendBytes && steps.hasConsumed(receiver, needed)) {
                sent += sendPiece(receiver, sent, inPlace);
            }
            Peer awaited = received < receiveBytes ? sender : null;
            if (awaited != null && steps.hasArrived(awaited)) {
                long limit = inPlace && sent < sendBytes ? sent : receiveBytes;
                received += receivePiece(awaited, received, limit);
                awaited = null;
            }
            if (sent + received == before) {
                steps.await(awaited, sent < sendBytes ? receiver : null, needed);
            }
        }
        if (receiver != null && !steps.hasConsumed(receiver, lent)) {
            steps.await(null, receiver, lent);
        }
        // The caller's buffers must not outlive its call.
        source = MemorySegment.NULL;
        dest = MemorySegment.NULL;
        operand = MemorySegment.NULL;
        to = null;
        from = null;
        reducer = null;
        sendBytes = 0;
        receiveBytes = 0;
    }

    /**
     * Runs the step in which two members send each other {@code data} in a header, and both combine the two into {@code result}.
     * All that it costs beyond the transfer of one cache line is this code, so it skips the general loop.
     */
    void swapAndCombine(int rank, MemorySegment result, MemorySegment data, long bytes, Reducer by) {
        Peer peer = steps.peer(rank);
        steps.awaitCredit(peer);
        steps.postBody(peer, data, 0, (int) bytes);
        by.combine(result, 0, data, 0, own, steps.awaitAndOpen(peer) + BODY, bytes);
        steps.consume(peer);
    }

    /** Returns whether a send of so many bytes, unless they are lent, can end before the receiver takes any. */
    boolean fitsSlots(long bytes) {
        return bytes <= SURE_CREDIT * Math.min(layout.slotBytes, NETWORK_PIECE);
    }

    /** Returns whether so many bytes of {@code data} are best sent by {@link #lendAhead}. */
    boolean canLend(int rank, MemorySegment data, long bytes) {
        return (bytes >= pullThreshold(steps.peer(rank)) || !fitsSlots(bytes)) && heap.offsetOf(data) != Heap.OUTSIDE;
    }

    /** Sends a range ahead of the step in which the member receives it. It must stay as it is until {@link #reclaim}. */
    void lendAhead(int rank, MemorySegment data, long offset, long bytes) {
        Peer peer = steps.peer(rank);
        steps.awaitCredit(peer);
        lend(peer, IN_HEAP, heap.offsetOf(data) + offset, bytes);
    }

    void reclaim(int rank) {
        Peer peer = steps.peer(rank);
        steps.awaitConsumed(peer, peer.sent);
    }

    private long sendPiece(Peer peer, long done, boolean inPlace) {
        long offset = sourceOffset + done;
        long left = sendBytes - done;
        if (left <= BODY_BYTES) {
            steps.postBody(peer, source, offset, (int) left);
            return left;
        }
        boolean poorPipeline = layout.slotBytes < GOOD_SLOT && sendBytes > layout.slotBytes * SURE_CREDIT;
        long start = inPlace ? Heap.OUTSIDE : heap.offsetOf(source);
        if (start != Heap.OUTSIDE && (poorPipeline || left >= pullThreshold(peer))) {
            return lend(peer, IN_HEAP, start + offset, left);
        }
        if (poorPipeline) {
            long piece = Math.min(left, BOX_BYTES);
            Memmove.copyMany(source, offset, own, OUTBOX, piece);
            return lend(peer, IN_OUTBOX, OUTBOX, piece);
        }
        if (peer.scratch == null) {
            return putPieces(peer, offset, left);
        }
        long piece = Math.min(left, layout.slotBytes);
        Memmove.copyMany(source, offset, peer.scratch, layout.payload(me, peer.rank, peer.sent + 1), piece);
        steps.post(peer, (int) piece, 0, 0);
        return piece;
    }

    /** The small slots of a large team share a put and a doorbell, and so a packet, as far as there is credit for them. */
    private long putPieces(Peer peer, long offset, long bytes) {
        long piece = bytes <= layout.slotBytes ? bytes : Math.min(layout.slotBytes, NETWORK_PIECE);
        // A rest that fits a header must travel in one.
        long wanted = piece < NETWORK_PIECE ? Math.min(Math.ceilDiv(bytes - BODY_BYTES, piece), SURE_CREDIT) : 1;
        long total = Math.min(bytes, steps.credit(peer, wanted) * piece);
        long slot = layout.payload(me, peer.rank, peer.sent + 1);
        long first = layout.payload(me, peer.rank, 0);
        for (long done = 0, run; done < total; done += run, slot = first) {
            run = Math.min(total - done, first + SLOTS * layout.slotBytes - slot);
            remote.put(
                    scratch,
                    RemoteOps.NO_BLOCK,
                    slot,
                    source,
                    offset + done,
                    run,
                    peer.worldPe,
                    RemoteOps.MORE_FOLLOWS);
        }
        for (long left = total; left > 0; left -= piece) {
            steps.post(peer, (int) Math.min(left, piece), 0, left > piece ? RemoteOps.MORE_FOLLOWS : 0);
        }
        return total;
    }

    private static long pullThreshold(Peer peer) {
        return peer.heap != null ? PULL_FROM_NEIGHBOUR : PULL_OVER_NETWORK;
    }

    private long lend(Peer peer, int form, long offset, long bytes) {
        steps.postRange(peer, form, offset, bytes);
        lent = peer.sent;
        return bytes;
    }

    /** Takes the piece that has arrived, unless it would reach past {@code limit}; returns the bytes taken. */
    private long receivePiece(Peer peer, long done, long limit) {
        int header = steps.open(peer);
        int form = steps.form(header);
        long bytes = form >= 0 ? form : steps.rangeBytes(header);
        Objects.checkFromIndexSize(done, bytes, receiveBytes);
        if (done + bytes > limit) {
            return 0;
        }
        if (form < 0) {
            pull(peer, form, steps.rangeOffset(header), destOffset + done, bytes);
        } else {
            long at = bytes <= BODY_BYTES ? header + BODY : layout.payload(peer.rank, me, peer.consumed + 1);
            land(own, at, destOffset + done, bytes);
        }
        if (form < 0) {
            steps.consume(peer, 0);
        } else if (done + bytes < receiveBytes) {
            // The sender has more, and can fill one half of the ring while this member empties the other.
            steps.consume(peer, SLOTS / 2 - 1);
        } else {
            steps.consume(peer);
        }
        return bytes;
    }

    private void pull(Peer peer, int form, long at, long offset, long bytes) {
        MemorySegment mapped = form == IN_HEAP ? peer.heap : peer.scratch;
        RemoteSpace space = form == IN_HEAP ? heap.space() : scratch;
        if (mapped != null) {
            land(mapped, at, offset, bytes);
        } else if (reducer == null) {
            remote.get(dest, offset, space, at, bytes, peer.worldPe, 0);
        } else if (!Segments.overlap(dest, offset, bytes, operand, offset, bytes)) {
            for (long to = offset; to < offset + bytes; to += STREAM_BYTES) {
                long piece = Math.min(STREAM_BYTES, offset + bytes - to);
                remote.get(dest, to, space, at + to - offset, piece, peer.worldPe, 0);
                reducer.combine(dest, to, dest, to, operand, to, piece);
            }
        } else {
            for (long done = 0; done < bytes; done += BOX_BYTES) {
                long piece = Math.min(BOX_BYTES, bytes - done);
                remote.get(own, INBOX, space, at + done, piece, peer.worldPe, 0);
                land(own, INBOX, offset + done, piece);
            }
        }
    }

    private void land(MemorySegment data, long at, long offset, long bytes) {
        if (reducer == null) {
            Memmove.copyMany(data, at, dest, offset, bytes);
        } else {
            reducer.combine(dest, offset, operand, offset, data, at, bytes);
        }
    }
}
