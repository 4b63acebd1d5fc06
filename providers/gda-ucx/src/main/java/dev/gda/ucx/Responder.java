package dev.gda.ucx;

/**
 * The receiving half of a channel, which does what the target's NIC would: it checks each of the peer's requests,
 * carries it out, and answers in order. Guarded by the engine's lock.
 */
final class Responder {
    private static final int WORDS = 4;
    private static final int REQUEST = 0;
    private static final int KEY = 1;
    private static final int SOURCE = 2; // a get's address, or an atomic's old value
    private static final int BYTES = 3;
    private static final long ATOMIC_RESULT = -1; // in place of BYTES

    private final Regions regions;
    private final Inbox inbox;
    private final long[] replies = new long[Packet.MAX_READS * WORDS];
    private long repliesQueued;
    private long repliesSent;
    private long sentOfNext;

    private long executed;
    private int state = Packet.OPEN;
    private boolean answerOwed;
    private volatile long announcedLimit;

    Responder(Regions regions, Inbox inbox) {
        this.regions = regions;
        this.inbox = inbox;
        announcedLimit = inbox.limit();
    }

    /** Returns how many requests have been carried out and, if they read, answered. */
    long done() {
        return hasReplies() ? replies[nextReply() + REQUEST] : executed;
    }

    /** A refusal is told only after the answers to the requests before it. */
    int state() {
        return hasReplies() ? Packet.OPEN : state;
    }

    /** Returns the message limit, for a packet that is about to tell it. */
    long announceLimit() {
        long limit = inbox.limit();
        announcedLimit = limit;
        return limit;
    }

    /** Returns whether there is room that the peer does not know of, and will soon need. Needs no lock. */
    boolean owesRoom() {
        long announced = announcedLimit;
        return inbox.limit() - announced > announced - inbox.added();
    }

    void oweAnswer() {
        answerOwed = true;
    }

    boolean hasOutput() {
        return answerOwed || hasReplies() || owesRoom();
    }

    /** Takes one record, with the {@code second} bytes at {@code data} if its kind carries any. */
    void onRequest(int kind, int key, long address, long first, long second, long data) {
        if (state != Packet.OPEN) {
            return;
        }
        if (Packet.isRead(kind) && repliesQueued - repliesSent == Packet.MAX_READS) {
            refuse(Packet.INVALID);
            return;
        }
        switch (kind) {
            case Packet.PUT -> put(key, address, first, second, data);
            case Packet.GET -> get(key, address, first);
            case Packet.SEND -> send(key, data, second);
            case Packet.ADD, Packet.FETCH_ADD, Packet.SWAP, Packet.FETCH_SWAP ->
                atomic(kind, key, address, first, second);
            default -> refuse(Packet.INVALID);
        }
    }

    /** Adds the replies that fit. The packet's head answers for everything else. */
    void fill(Packet packet) {
        answerOwed = false;
        while (hasReplies() && addNextReply(packet)) {
            repliesSent++;
            sentOfNext = 0;
        }
    }

    private void put(int key, long address, long remaining, long bytes, long data) {
        if (bytes > remaining) {
            refuse(Packet.INVALID);
        } else if (regions.allow(key, address, remaining, Regions.WRITE)) {
            // All that remains was checked, so a put that overruns its region writes not even its first part.
            if (bytes > 0) {
                Memory.store(data, address, bytes);
                regions.raiseFault();
            }
            executed += bytes == remaining ? 1 : 0;
        } else {
            refuse(Packet.DENIED);
        }
    }

    private void get(int key, long address, long bytes) {
        if (regions.allow(key, address, bytes, Regions.READ)) {
            queueReply(key, address, bytes);
            executed++;
        } else {
            refuse(Packet.DENIED);
        }
    }

    private void send(int immediate, long data, long bytes) {
        if (inbox.add(immediate, data, bytes)) {
            executed++;
        } else {
            refuse(Packet.INVALID);
        }
    }

    private void atomic(int kind, int key, long address, long expected, long value) {
        if (address % Long.BYTES != 0) {
            refuse(Packet.INVALID);
        } else if (regions.allow(key, address, Long.BYTES, Regions.ATOMIC)) {
            long old = kind == Packet.ADD || kind == Packet.FETCH_ADD
                    ? Memory.fetchAdd(address, value)
                    : Memory.compareSwap(address, expected, value);
            regions.raiseFault();
            if (Packet.isRead(kind)) {
                queueReply(0, old, ATOMIC_RESULT);
            }
            executed++;
        } else {
            refuse(Packet.DENIED);
        }
    }

    private void queueReply(int key, long source, long bytes) {
        int at = (int) (repliesQueued++ % Packet.MAX_READS) * WORDS;
        replies[at + REQUEST] = executed;
        replies[at + KEY] = key;
        replies[at + SOURCE] = source;
        replies[at + BYTES] = bytes;
    }

    /** Returns whether the next reply is now in the packet to its last byte. */
    private boolean addNextReply(Packet packet) {
        int at = nextReply();
        long request = replies[at + REQUEST];
        if (replies[at + BYTES] == ATOMIC_RESULT) {
            if (!packet.hasRoom(Long.BYTES)) {
                return false;
            }
            Memory.setLong(packet.add(Packet.REPLY, 0, request, 0, Long.BYTES, Long.BYTES), replies[at + SOURCE]);
            return true;
        }
        long left = replies[at + BYTES] - sentOfNext;
        long source = left == 0 ? 0 : replies[at + SOURCE] + sentOfNext;
        // Checked again, since the region may have been closed since the request came.
        if (!regions.allow((int) replies[at + KEY], source, left, Regions.READ)) {
            executed = request;
            repliesQueued = repliesSent;
            state = Packet.DENIED;
            return false;
        }
        long added = packet.addData(Packet.REPLY, 0, request, sentOfNext, source, left);
        regions.raiseFault();
        sentOfNext += Math.max(0, added);
        return added == left;
    }

    private void refuse(int why) {
        state = why;
        answerOwed = true;
    }

    private boolean hasReplies() {
        return repliesSent < repliesQueued;
    }

    private int nextReply() {
        return (int) (repliesSent % Packet.MAX_READS) * WORDS;
    }
}
