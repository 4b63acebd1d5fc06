package dev.gda.ucx.protocol;

import dev.gda.api.QueuePairOptions;
import dev.gda.api.base.LocalMemory;
import dev.gda.api.concurrent.MessageQueue;

/**
 * The receiving half of a queue pair, which does what the target's NIC would: it checks each of the peer's requests,
 * carries it out, and answers in order. Guarded by the engine's lock.
 */
public final class AmResponder {
    private static final int WORDS = 4;
    private static final int REQUEST = 0;
    private static final int KEY = 1;
    private static final int SOURCE = 2; // a get's address, or an atomic's old value
    private static final int BYTES = 3;
    private static final long ATOMIC_RESULT = -1; // in place of BYTES

    private final AccessControl regions;
    private final MessageQueue inbox;

    /** A ring. It grows, once, only for a peer whose queue is deeper than usual. */
    private long[] replies = new long[QueuePairOptions.DEFAULT.depth() * WORDS];

    private long repliesQueued;
    private long repliesSent;
    private long sentOfNext;

    private long executed;
    private int state = AmPacket.OPEN;
    private boolean answerOwed;
    private volatile long announcedLimit;

    public AmResponder(AccessControl regions, MessageQueue inbox) {
        this.regions = regions;
        this.inbox = inbox;
        announcedLimit = messageLimit();
    }

    /** Returns how many requests have been carried out and, if they read, answered. */
    public long done() {
        return hasReplies() ? replies[nextReply() + REQUEST] : executed;
    }

    /** A refusal is told only after the answers to the requests before it. */
    int state() {
        return hasReplies() ? AmPacket.OPEN : state;
    }

    /** Returns the message limit, for a packet that is about to tell it. */
    long announceLimit() {
        long limit = messageLimit();
        if (limit != announcedLimit) {
            announcedLimit = limit;
        }
        return limit;
    }

    /** Returns whether there is room that the peer does not know of, and will soon need. Needs no lock. */
    public boolean owesRoom() {
        long announced = announcedLimit;
        return messageLimit() - announced > announced - inbox.added();
    }

    void oweAnswer() {
        answerOwed = true;
    }

    boolean hasOutput() {
        return answerOwed || hasReplies() || owesRoom();
    }

    /** Takes one record, with the {@code second} bytes at {@code data} if its kind carries any. */
    void onRequest(int kind, int key, long address, long first, long second, long data) {
        if (state != AmPacket.OPEN) {
            return;
        }
        if (AmPacket.isRead(kind) && repliesQueued - repliesSent == AmPacket.MAX_READS) {
            refuse(AmPacket.INVALID);
            return;
        }
        switch (kind) {
            case AmPacket.PUT -> put(key, address, first, second, data);
            case AmPacket.GET -> get(key, address, first);
            case AmPacket.SEND -> send(key, data, second);
            case AmPacket.ADD, AmPacket.FETCH_ADD, AmPacket.SWAP, AmPacket.FETCH_SWAP ->
                atomic(kind, key, address, first, second);
            default -> refuse(AmPacket.INVALID);
        }
    }

    /** Adds the replies that fit. The packet's head answers for everything else. */
    void fill(AmPacket packet) {
        answerOwed = false;
        while (hasReplies() && addNextPiece(packet)) {}
    }

    private void put(int key, long address, long remaining, long bytes, long data) {
        if (bytes > remaining) {
            refuse(AmPacket.INVALID);
            return;
        }
        // All that remains is checked, so a put that overruns its region writes not even its first part.
        LocalMemory region = regions.find(key, address, remaining, AccessControl.WRITE);
        if (region != null && (bytes == 0 || RawMemory.store(data, region, address, bytes))) {
            executed += bytes == remaining ? 1 : 0;
        } else {
            refuse(AmPacket.DENIED);
        }
    }

    private void get(int key, long address, long bytes) {
        if (regions.find(key, address, bytes, AccessControl.READ) != null) {
            queueReply(key, address, bytes);
            executed++;
        } else {
            refuse(AmPacket.DENIED);
        }
    }

    private void send(int immediate, long data, long bytes) {
        if (RawMemory.offer(inbox, immediate, data, bytes)) {
            executed++;
        } else {
            refuse(AmPacket.INVALID);
        }
    }

    private void atomic(int kind, int key, long address, long expected, long value) {
        if (address % Long.BYTES != 0) {
            refuse(AmPacket.INVALID);
        } else if (regions.find(key, address, Long.BYTES, AccessControl.ATOMIC) != null) {
            long old = kind == AmPacket.ADD || kind == AmPacket.FETCH_ADD
                    ? RawMemory.fetchAdd(address, value)
                    : RawMemory.compareSwap(address, expected, value);
            if (AmPacket.isRead(kind)) {
                queueReply(0, old, ATOMIC_RESULT);
            }
            executed++;
        } else {
            refuse(AmPacket.DENIED);
        }
    }

    private void queueReply(int key, long source, long bytes) {
        if ((repliesQueued - repliesSent) * WORDS == replies.length) {
            // Both lengths are powers of two, so with the old ring repeated each reply is where it belongs.
            long[] longer = new long[AmPacket.MAX_READS * WORDS];
            for (int start = 0; start < longer.length; start += replies.length) {
                System.arraycopy(replies, 0, longer, start, replies.length);
            }
            replies = longer;
        }
        int at = placeOf(repliesQueued++);
        replies[at + REQUEST] = executed;
        replies[at + KEY] = key;
        replies[at + SOURCE] = source;
        replies[at + BYTES] = bytes;
    }

    /** Returns whether any of the next reply fitted. */
    private boolean addNextPiece(AmPacket packet) {
        int at = nextReply();
        long request = replies[at + REQUEST];
        if (replies[at + BYTES] == ATOMIC_RESULT) {
            if (!packet.hasRoom(0)) {
                return false;
            }
            packet.add(AmPacket.REPLY | AmPacket.IN_RECORD, 0, request, 0, replies[at + SOURCE]);
            repliesSent++;
            return true;
        }
        long left = replies[at + BYTES] - sentOfNext;
        long source = left == 0 ? 0 : replies[at + SOURCE] + sentOfNext;
        // Checked again, since the region may have been closed since the request came.
        LocalMemory region = regions.find((int) replies[at + KEY], source, left, AccessControl.READ);
        long added = region == null
                ? AmPacket.FAULT
                : packet.addData(AmPacket.REPLY, 0, request, sentOfNext, region, source, left);
        if (added == AmPacket.FAULT) {
            executed = request;
            repliesQueued = repliesSent;
            state = AmPacket.DENIED;
            return false;
        }
        if (added == left) {
            repliesSent++;
            sentOfNext = 0;
        } else if (added != AmPacket.FULL) {
            sentOfNext += added;
        }
        return added != AmPacket.FULL;
    }

    /** Returns how many messages the peer may have sent in all. */
    private long messageLimit() {
        return inbox.taken() + inbox.capacity();
    }

    private void refuse(int why) {
        state = why;
        answerOwed = true;
    }

    private boolean hasReplies() {
        return repliesSent < repliesQueued;
    }

    private int nextReply() {
        return placeOf(repliesSent);
    }

    private int placeOf(long reply) {
        return (int) reply * WORDS & (replies.length - 1);
    }
}
