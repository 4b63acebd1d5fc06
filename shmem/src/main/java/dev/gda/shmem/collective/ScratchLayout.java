package dev.gda.shmem.collective;

/**
 * Where things lie in a team's scratch memory, which is the same on every member and does not depend on any message's
 * size: the member's present call, an outbox and an inbox, then for each sender a credit word and a ring of headers, then
 * for each other member a ring of payloads.
 */
final class ScratchLayout {
    static final int SLOTS = 8;
    static final long BOX_BYTES = 256 << 10;

    // A header. The number is written last, and says that the rest, and the payload, are there.
    static final long NUMBER = 0;
    static final long CALL = 8;
    static final long CALL_SIZE = 16;
    static final long CONSUMED = 24;
    static final long FORM = 28;
    static final long BODY = 32;
    static final long BODY_BYTES = 32;
    static final long HEADER_BYTES = BODY + BODY_BYTES;

    // A form is the length of a payload in the body or the slot, or one of these, with offset and length in the body.
    static final int IN_HEAP = -1;
    static final int IN_OUTBOX = -2;

    // Two cache lines, since processors fetch them in pairs.
    private static final long LINE = 128;
    private static final long PAGE = 4096;

    static final long OUTBOX = PAGE;
    static final long INBOX = OUTBOX + BOX_BYTES;

    private static final long SENDERS = INBOX + BOX_BYTES;
    private static final long PER_SENDER = LINE + SLOTS * LINE;
    private static final long PAYLOAD_BUDGET = 2 << 20;

    final long slotBytes;
    final long totalBytes;
    private final long payloads;

    ScratchLayout(int members) {
        long share = PAYLOAD_BUDGET / SLOTS / Math.max(1, members - 1);
        slotBytes = Math.clamp(Long.highestOneBit(share), 256, 64 << 10);
        payloads = Math.ceilDiv(SENDERS + members * PER_SENDER, PAGE) * PAGE;
        totalBytes = payloads + (members - 1L) * SLOTS * slotBytes;
    }

    /** Calls alternate between two places, since a member can be one call ahead of one that looks. */
    static long presentCall(int number) {
        return (number & 1) * 2L * Long.BYTES;
    }

    static long credit(int writer) {
        return SENDERS + writer * PER_SENDER;
    }

    static long header(int sender, long number) {
        return credit(sender) + LINE + (number & (SLOTS - 1)) * LINE;
    }

    long payload(int sender, int receiver, long number) {
        long ring = sender < receiver ? sender : sender - 1;
        return payloads + (ring * SLOTS + (number & (SLOTS - 1))) * slotBytes;
    }
}
