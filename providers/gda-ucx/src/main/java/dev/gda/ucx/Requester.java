package dev.gda.ucx;

import static java.lang.foreign.ValueLayout.JAVA_LONG_UNALIGNED;

import dev.gda.api.Status;
import java.lang.foreign.MemorySegment;
import org.jspecify.annotations.Nullable;

/**
 * The sending half of a channel: the ring of posted requests, their way into packets, and their completion. The poster
 * writes requests and reads {@link #done} and {@link #failure} without the engine's lock; all else needs it.
 */
final class Requester {
    // Options, or-ed with a request's kind.
    static final int WANTS_ANSWER = 1 << 8;
    static final int FENCED = 1 << 9;
    static final int INLINE = 1 << 10;
    static final int MARKER = 1 << 11;

    /** Why the request numbered {@link #done} will never complete. */
    record Failure(Status status, String detail) {}

    private static final int MOST_COLLECTED = 32;
    private static final int KIND_MASK = 0xff;
    private static final int WORDS = 6;
    private static final int OPTIONS = 0;
    private static final int KEYS = 1;
    private static final int LOCAL = 2;
    private static final int REMOTE = 3;
    private static final int FIRST = 4;
    private static final int SECOND = 5;

    private final Regions regions;
    private final int slots;
    private final long[] requests;
    private final MemorySegment inline;

    // Each of these counts requests: done <= sent <= rung.
    private volatile long done;
    private long sent;
    private long rung;

    private long sentOfNext;
    private int reads;
    private long messages;
    private long messageLimit;
    private boolean wantsAnswer;
    private boolean nextIsRefused;
    private volatile @Nullable Failure failure;

    Requester(Regions regions, int slots) {
        this.regions = regions;
        this.slots = slots;
        requests = new long[slots * WORDS];
        inline = MemorySegment.ofArray(new byte[slots * Packet.INLINE_LIMIT]);
    }

    /** The operands are those of the kind's record; a put or send has its length in both. */
    void write(
            long request, int options, long local, int localKey, long remote, int remoteKey, long first, long second) {
        int at = slotOf(request) * WORDS;
        requests[at + OPTIONS] = options;
        requests[at + KEYS] = (long) localKey << Integer.SIZE | Integer.toUnsignedLong(remoteKey);
        requests[at + LOCAL] = local;
        requests[at + REMOTE] = remote;
        requests[at + FIRST] = first;
        requests[at + SECOND] = second;
    }

    void writeInline(long request, MemorySegment source, long offset, int bytes) {
        MemorySegment.copy(source, offset, inline, inlineOffset(request), bytes);
    }

    void writeInline(long request, long value) {
        inline.set(JAVA_LONG_UNALIGNED, inlineOffset(request), value);
    }

    boolean isMarker(long request) {
        return (requests[slotOf(request) * WORDS + OPTIONS] & MARKER) != 0;
    }

    long sent() {
        return sent;
    }

    long done() {
        return done;
    }

    /** Once this is set, {@link #done} is final. */
    @Nullable
    Failure failure() {
        return failure;
    }

    void ring(long written) {
        rung = written;
    }

    /** Returns whether the requests that were just rung would gain by sharing a packet with later ones. */
    boolean mayCollectMore() {
        int options = options(rung - 1);
        boolean large =
                (options & KIND_MASK) == Packet.PUT && requests[slotOf(rung - 1) * WORDS + FIRST] > Packet.COPY_LIMIT;
        return rung - sent < MOST_COLLECTED && (options & WANTS_ANSWER) == 0 && !large;
    }

    /** Returns whether the peer owes an answer, and if so asks for one. */
    boolean probe() {
        boolean owed = failure == null && done < rung;
        wantsAnswer |= owed;
        return owed;
    }

    void fail(Status status, String detail) {
        if (failure == null) {
            failure = new Failure(status, detail);
        }
    }

    boolean hasOutput() {
        return failure == null && (wantsAnswer || (sent < rung && !nextIsRefused && !mustWait(options(sent))));
    }

    /** Adds what fits, and returns whether the peer must answer this packet. */
    boolean fill(Packet packet) {
        while (failure == null && sent < rung && !nextIsRefused && !mustWait(options(sent)) && addNext(packet)) {
            int options = options(sent++);
            int kind = options & KIND_MASK;
            reads += Packet.isRead(kind) ? 1 : 0;
            messages += kind == Packet.SEND ? 1 : 0;
            wantsAnswer |= (options & WANTS_ANSWER) != 0;
            sentOfNext = 0;
        }
        boolean answer = wantsAnswer;
        wantsAnswer = false;
        return answer;
    }

    /** Lands part of a result. Returns false if no such result is due. */
    boolean onReply(long request, long offset, long data, long bytes) {
        if (failure != null) {
            return true;
        }
        if (request < done || request >= sent || !Packet.isRead(options(request) & KIND_MASK)) {
            return false;
        }
        int at = slotOf(request) * WORDS;
        long total = resultBytes(at);
        if (offset < 0 || offset > total - bytes) {
            return false;
        }
        long to = bytes == 0 ? 0 : requests[at + LOCAL] + offset;
        if (regions.allow(localKey(at), to, bytes, Regions.LOCAL_WRITE)) {
            Memory.store(data, to, bytes);
            regions.raiseFault();
            reads -= offset + bytes == total ? 1 : 0;
        } else {
            done = request; // replies come in order, so all before it have succeeded
            fail(Status.LOCAL_PROTECTION, "the local region was closed while the operation was under way");
        }
        return true;
    }

    /** Notes what the peer has carried out. Returns false if that was never sent. */
    boolean onDone(long count) {
        if (count > sent) {
            return false;
        }
        if (failure == null && count > done) {
            done = count;
            failIfRefusalIsDue();
        }
        return true;
    }

    void allowMessages(long limit) {
        messageLimit = Math.max(messageLimit, limit);
    }

    private boolean mustWait(int options) {
        int kind = options & KIND_MASK;
        return ((options & FENCED) != 0 && reads > 0)
                || (Packet.isRead(kind) && reads >= Packet.MAX_READS)
                || (kind == Packet.SEND && messages >= messageLimit);
    }

    /** Returns whether the next request is now in the packet to its last byte. */
    private boolean addNext(Packet packet) {
        int at = slotOf(sent) * WORDS;
        int options = options(sent);
        int kind = options & KIND_MASK;
        int key = (int) requests[at + KEYS];
        long remote = requests[at + REMOTE];
        long first = requests[at + FIRST];
        if (kind == Packet.PUT && (options & INLINE) == 0) {
            long left = first - sentOfNext;
            long source = left == 0 ? 0 : requests[at + LOCAL] + sentOfNext;
            if (!regions.allow(localKey(at), source, left, Regions.LOCAL_READ)) {
                return refuseNext();
            }
            long added = packet.addData(kind, key, remote + sentOfNext, left, source, left);
            regions.raiseFault();
            sentOfNext += Math.max(0, added);
            return added == left;
        }
        if (Packet.isRead(kind)
                && !regions.allow(localKey(at), requests[at + LOCAL], resultBytes(at), Regions.LOCAL_WRITE)) {
            return refuseNext();
        }
        long dataBytes = (options & INLINE) == 0 ? 0 : first;
        if (!packet.hasRoom(dataBytes)) {
            return false;
        }
        long data = packet.add(kind, key, remote, first, requests[at + SECOND], dataBytes);
        Memory.write(inline, inlineOffset(sent), data, dataBytes);
        return true;
    }

    /** Requests complete in order, so a bad one fails only once those before it are done. */
    private boolean refuseNext() {
        nextIsRefused = true;
        wantsAnswer = true;
        failIfRefusalIsDue();
        return false;
    }

    private void failIfRefusalIsDue() {
        if (nextIsRefused && done == sent) {
            fail(Status.LOCAL_PROTECTION, "");
        }
    }

    private long resultBytes(int at) {
        return (requests[at + OPTIONS] & KIND_MASK) == Packet.GET ? requests[at + FIRST] : Long.BYTES;
    }

    private int localKey(int at) {
        return (int) (requests[at + KEYS] >> Integer.SIZE);
    }

    private int options(long request) {
        return (int) requests[slotOf(request) * WORDS + OPTIONS];
    }

    private long inlineOffset(long request) {
        return (long) slotOf(request) * Packet.INLINE_LIMIT;
    }

    private int slotOf(long request) {
        return (int) (request % slots);
    }
}
