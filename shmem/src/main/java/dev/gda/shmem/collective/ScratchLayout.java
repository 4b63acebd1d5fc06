package dev.gda.shmem.collective;

/**
 * Where things lie in a team's scratch memory, which is the same on every member and does not depend on any message's
 * size: the member's present call, an outbox, an inbox and a result, then for each sender a credit word and a ring of headers, then
 * for each other member a ring of payloads.
 */
final class ScratchLayout {
    static final int SLOTS = 8;
    static final int BOX_BYTES = 256 << 10;
    static final int RESULT_BYTES = 64 << 10;

    // A header. The number is written last, and says that the rest, and the payload, are there.
    static final int NUMBER = 0;
    static final int CALL = 8;
    static final int CALL_SIZE = 16;
    static final int CONSUMED = 24;
    static final int FORM = 28;
    static final int BODY = 32;
    static final int BODY_BYTES = 32;
    static final int HEADER_BYTES = BODY + BODY_BYTES;

    // A form is the length of a payload in the body or the slot, or one of these, with offset and length in the body.
    static final int IN_HEAP = -1;
    static final int IN_OUTBOX = -2;

    // Two cache lines, since processors fetch them in pairs.
    private static final int LINE = 128;
    private static final int PAGE = 4096;

    static final int OUTBOX = PAGE;
    static final int INBOX = OUTBOX + BOX_BYTES;

    static final int RESULT = INBOX + BOX_BYTES;
    private static final int SENDERS = RESULT + RESULT_BYTES;
    private static final int PER_SENDER = LINE + SLOTS * LINE;
    private static final long PAYLOAD_BUDGET = 2 << 20;

    final long slotBytes;
    final long totalBytes;
    private final long payloads;

    ScratchLayout(int members) {
        long share = PAYLOAD_BUDGET / SLOTS / Math.max(1, members - 1);
        slotBytes = Math.clamp(Long.highestOneBit(share), 256, 64 << 10);
        payloads = Math.ceilDiv(SENDERS + (long) members * PER_SENDER, PAGE) * PAGE;
        totalBytes = payloads + (members - 1L) * SLOTS * slotBytes;
    }

    /** Calls alternate between two places, since a member can be one call ahead of one that looks. */
    static int presentCall(int number) {
        return (number & 1) * 2 * Long.BYTES;
    }

    static int credit(int writer) {
        return SENDERS + writer * PER_SENDER;
    }

    static int header(int sender, long number) {
        return credit(sender) + LINE + (int) (number & (SLOTS - 1)) * LINE;
    }

    long payload(int sender, int receiver, long number) {
        long ring = sender < receiver ? sender : sender - 1;
        return payloads + (ring * SLOTS + (number & (SLOTS - 1))) * slotBytes;
    }
}
