package dev.gda.ucx.protocol;

import static java.lang.foreign.ValueLayout.JAVA_BYTE;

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
    public static final int WORD = 1 << 12; // a put of the second operand

    /** Why the request numbered {@link #done} will never complete. */
    public record Failure(Status status, String detail) {}

    private static final int MOST_COLLECTED = 32;
    private static final long PLENTY_DUE = 8L * AmPacket.MAX_PAYLOAD_BYTES;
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
    private final byte[] inline;

    // Each of these counts requests: done <= sent <= rung.
    private volatile long done;
    private long sent;
    private long rung;

    /** The slot of the request numbered {@link #sent}, which saves divisions. */
    private int next;

    private long sentOfNext;
    private int reads;
    private long bytesDue;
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
        inline = new byte[slots * AmPacket.INLINE_LIMIT];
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
        MemorySegment.copy(source, JAVA_BYTE, offset, inline, slotOf(request) * AmPacket.INLINE_LIMIT, bytes);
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
        boolean large = (options & AmPacket.KIND_MASK) == AmPacket.PUT
                && requests[slotOf(rung - 1) * WORDS + FIRST] > AmPacket.COPY_LIMIT;
        return rung - sent < MOST_COLLECTED && (options & WANTS_ANSWER) == 0 && !large;
    }

    /** Returns whether the peer owes an answer, and if so asks for one. */
    public boolean probe() {
        boolean owed = failure == null && done < rung;
        wantsAnswer |= owed;
        return owed;
    }

    /** Has the peer answer once it has the first {@code count} requests, which are rung. An earlier answer would be its last. */
    public void askAfter(long count) {
        if (sent < count) {
            requests[slotOf(count - 1) * WORDS + OPTIONS] |= WANTS_ANSWER;
        } else {
            wantsAnswer = true;
        }
    }

    void fail(Status status, String detail) {
        if (failure == null) {
            failure = new Failure(status, detail);
        }
    }

    boolean hasOutput() {
        return failure == null && (wantsAnswer || (maySendNext() && !awaitsMoreGets()));
    }

    /**
     * A stream of gets is topped up after each packet of replies. While the peer has plenty left to send, those few can
     * wait for more, and each of its packets brings the question up again.
     */
    private boolean awaitsMoreGets() {
        return bytesDue > PLENTY_DUE
                && rung - sent < reads / 4
                && (requests[next * WORDS + OPTIONS] & AmPacket.KIND_MASK) == AmPacket.GET;
    }

    /** Adds what fits, and returns whether the peer must answer this packet. */
    boolean fill(AmPacket packet) {
        while (maySendNext() && failure == null && addNextPiece(packet)) {
            if (sentOfNext == 0) {
                int options = (int) requests[next * WORDS + OPTIONS];
                int kind = options & AmPacket.KIND_MASK;
                if (AmPacket.isRead(kind)) {
                    reads++;
                    bytesDue += resultBytes(next * WORDS);
                }
                messages += kind == AmPacket.SEND ? 1 : 0;
                wantsAnswer |= (options & WANTS_ANSWER) != 0;
                sent++;
                next = next + 1 == slots ? 0 : next + 1;
            }
        }
        boolean answer = wantsAnswer;
        wantsAnswer = false;
        return answer;
    }

    /** Lands part of a result. Returns false if no such result is due. Its copy may be left to {@code later}. */
    boolean onReply(long request, long offset, long data, long bytes, CopyList later) {
        if (failure != null) {
            return true;
        }
        if (request < done || request >= sent) {
            return false;
        }
        int at = slotOf(request) * WORDS;
        long total = resultBytes(at);
        if (!AmPacket.isRead((int) requests[at + OPTIONS] & AmPacket.KIND_MASK)
                || offset < 0
                || offset > total - bytes) {
            return false;
        }
        long to = bytes == 0 ? 0 : requests[at + LOCAL] + offset;
        LocalMemory region = regions.find(localKey(at), to, bytes, AccessControl.LOCAL_WRITE);
        boolean putOff = region != null && !region.mayShrink() && bytes > AmPacket.INLINE_LIMIT;
        if (putOff) {
            later.add(data, to, bytes);
        } else {
            later.run();
        }
        if (putOff || (region != null && RawMemory.store(data, region, to, bytes))) {
            bytesDue -= bytes;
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

    private boolean maySendNext() {
        if (sent == rung || nextIsRefused) {
            return false;
        }
        int options = (int) requests[next * WORDS + OPTIONS];
        int kind = options & AmPacket.KIND_MASK;
        return ((options & FENCED) == 0 || reads == 0)
                && (reads < AmPacket.MAX_READS || !AmPacket.isRead(kind))
                && (kind != AmPacket.SEND || messages < messageLimit);
    }

    /** Returns whether any of the next request fitted. If that was its last piece, {@link #sentOfNext} is 0 again. */
    private boolean addNextPiece(AmPacket packet) {
        int at = next * WORDS;
        int options = (int) requests[at + OPTIONS];
        int kind = options & AmPacket.KIND_MASK;
        int key = (int) requests[at + KEYS];
        long remote = requests[at + REMOTE];
        long first = requests[at + FIRST];
        if (kind == AmPacket.PUT && (options & (INLINE | WORD)) == 0) {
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
            if (added != AmPacket.FULL) {
                sentOfNext = added == left ? 0 : sentOfNext + added;
            }
            return added != AmPacket.FULL;
        }
        if (AmPacket.isRead(kind)
                && regions.find(localKey(at), requests[at + LOCAL], resultBytes(at), AccessControl.LOCAL_WRITE)
                        == null) {
            return refuseNext();
        }
        int inlineBytes = (options & INLINE) == 0 ? 0 : (int) first;
        if (!packet.hasRoom(inlineBytes)) {
            return false;
        }
        packet.add(kind | ((options & WORD) == 0 ? 0 : AmPacket.IN_RECORD), key, remote, first, requests[at + SECOND]);
        if (inlineBytes > 0) {
            packet.addInline(inline, next * AmPacket.INLINE_LIMIT, inlineBytes);
        }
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
        return (requests[at + OPTIONS] & AmPacket.KIND_MASK) == AmPacket.GET ? requests[at + FIRST] : Long.BYTES;
    }

    private int localKey(int at) {
        return (int) (requests[at + KEYS] >> Integer.SIZE);
    }

    private int options(long request) {
        return (int) requests[slotOf(request) * WORDS + OPTIONS];
    }

    private int slotOf(long request) {
        return (int) (request % slots);
    }
}
