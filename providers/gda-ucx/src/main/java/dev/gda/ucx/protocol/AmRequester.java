package dev.gda.ucx.protocol;

import static java.lang.foreign.ValueLayout.JAVA_LONG_UNALIGNED;

import dev.gda.api.Status;
import dev.gda.api.base.LocalMemory;
import java.lang.foreign.MemorySegment;
import org.jspecify.annotations.Nullable;

/**
 * The sending half of a queue pair: the ring of posted requests, their way into packets, and their completion. The poster
 * writes requests and reads {@link #done} and {@link #failure} without the engine's lock; all else needs it.
 */
public final class AmRequester {
    // Options, or-ed with a request's kind.
    public static final int WANTS_ANSWER = 1 << 8;
    public static final int FENCED = 1 << 9;
    public static final int INLINE = 1 << 10;
    public static final int MARKER = 1 << 11;

    /** Why the request numbered {@link #done} will never complete. */
    public record Failure(Status status, String detail) {}

    private static final int MOST_COLLECTED = 32;
    private static final int KIND_MASK = 0xff;
    private static final int WORDS = 6;
    private static final int OPTIONS = 0;
    private static final int KEYS = 1;
    private static final int LOCAL = 2;
    private static final int REMOTE = 3;
    private static final int FIRST = 4;
    private static final int SECOND = 5;

    private final AccessControl regions;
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
    private String refusal = "";
    private volatile @Nullable Failure failure;

    public AmRequester(AccessControl regions, int slots) {
        this.regions = regions;
        this.slots = slots;
        requests = new long[slots * WORDS];
        inline = MemorySegment.ofArray(new byte[slots * AmPacket.INLINE_LIMIT]);
    }

    /** The operands are those of the kind's record; a put or send has its length in both. */
    public void write(
            long request, int options, long local, int localKey, long remote, int remoteKey, long first, long second) {
        int at = slotOf(request) * WORDS;
        requests[at + OPTIONS] = options;
        requests[at + KEYS] = (long) localKey << Integer.SIZE | Integer.toUnsignedLong(remoteKey);
        requests[at + LOCAL] = local;
        requests[at + REMOTE] = remote;
        requests[at + FIRST] = first;
        requests[at + SECOND] = second;
    }

    public void writeInline(long request, MemorySegment source, long offset, int bytes) {
        MemorySegment.copy(source, offset, inline, inlineOffset(request), bytes);
    }

    public void writeInline(long request, long value) {
        inline.set(JAVA_LONG_UNALIGNED, inlineOffset(request), value);
    }

    public boolean isMarker(long request) {
        return (requests[slotOf(request) * WORDS + OPTIONS] & MARKER) != 0;
    }

    public long sent() {
        return sent;
    }

    public long done() {
        return done;
    }

    /** Once this is set, {@link #done} is final. */
    public @Nullable Failure failure() {
        return failure;
    }

    public void ring(long written) {
        rung = written;
    }

    /** Returns whether the requests that were just rung would gain by sharing a packet with later ones. */
    public boolean mayCollectMore() {
        int options = options(rung - 1);
        boolean large = (options & KIND_MASK) == AmPacket.PUT
                && requests[slotOf(rung - 1) * WORDS + FIRST] > AmPacket.COPY_LIMIT;
        return rung - sent < MOST_COLLECTED && (options & WANTS_ANSWER) == 0 && !large;
    }

    /** Returns whether the peer owes an answer, and if so asks for one. */
    public boolean probe() {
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
    boolean fill(AmPacket packet) {
        while (failure == null && sent < rung && !nextIsRefused && !mustWait(options(sent)) && addNext(packet)) {
            int options = options(sent++);
            int kind = options & KIND_MASK;
            reads += AmPacket.isRead(kind) ? 1 : 0;
            messages += kind == AmPacket.SEND ? 1 : 0;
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
        if (request < done || request >= sent || !AmPacket.isRead(options(request) & KIND_MASK)) {
            return false;
        }
        int at = slotOf(request) * WORDS;
        long total = resultBytes(at);
        if (offset < 0 || offset > total - bytes) {
            return false;
        }
        long to = bytes == 0 ? 0 : requests[at + LOCAL] + offset;
        LocalMemory region = regions.find(localKey(at), to, bytes, AccessControl.LOCAL_WRITE);
        if (region != null && RawMemory.store(data, region, to, bytes)) {
            reads -= offset + bytes == total ? 1 : 0;
        } else {
            done = request; // replies come in order, so all before it have succeeded
            fail(Status.LOCAL_PROTECTION, "the local region was closed, or is a mapped file that has been cut short");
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

    public void allowMessages(long limit) {
        messageLimit = Math.max(messageLimit, limit);
    }

    private boolean mustWait(int options) {
        int kind = options & KIND_MASK;
        return ((options & FENCED) != 0 && reads > 0)
                || (AmPacket.isRead(kind) && reads >= AmPacket.MAX_READS)
                || (kind == AmPacket.SEND && messages >= messageLimit);
    }

    /** Returns whether the next request is now in the packet to its last byte. */
    private boolean addNext(AmPacket packet) {
        int at = slotOf(sent) * WORDS;
        int options = options(sent);
        int kind = options & KIND_MASK;
        int key = (int) requests[at + KEYS];
        long remote = requests[at + REMOTE];
        long first = requests[at + FIRST];
        if (kind == AmPacket.PUT && (options & INLINE) == 0) {
            long left = first - sentOfNext;
            long source = left == 0 ? 0 : requests[at + LOCAL] + sentOfNext;
            LocalMemory region = regions.find(localKey(at), source, left, AccessControl.LOCAL_READ);
            long added = region == null
                    ? AmPacket.FAULT
                    : packet.addData(kind, key, remote + sentOfNext, left, region, source, left);
            if (added == AmPacket.FAULT) {
                refusal = region == null ? "" : "the source is a mapped file that has been cut short";
                return refuseNext();
            }
            sentOfNext += Math.max(0, added);
            return added == left;
        }
        if (AmPacket.isRead(kind)
                && regions.find(localKey(at), requests[at + LOCAL], resultBytes(at), AccessControl.LOCAL_WRITE)
                        == null) {
            return refuseNext();
        }
        long dataBytes = (options & INLINE) == 0 ? 0 : first;
        if (!packet.hasRoom(dataBytes)) {
            return false;
        }
        long data = packet.add(kind, key, remote, first, requests[at + SECOND], dataBytes);
        RawMemory.write(inline, inlineOffset(sent), data, dataBytes);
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
            fail(Status.LOCAL_PROTECTION, refusal);
        }
    }

    private long resultBytes(int at) {
        return (requests[at + OPTIONS] & KIND_MASK) == AmPacket.GET ? requests[at + FIRST] : Long.BYTES;
    }

    private int localKey(int at) {
        return (int) (requests[at + KEYS] >> Integer.SIZE);
    }

    private int options(long request) {
        return (int) requests[slotOf(request) * WORDS + OPTIONS];
    }

    private long inlineOffset(long request) {
        return (long) slotOf(request) * AmPacket.INLINE_LIMIT;
    }

    private int slotOf(long request) {
        return (int) (request % slots);
    }
}
