package dev.gda.shmem.aggregate;

import static java.lang.foreign.ValueLayout.JAVA_BYTE;
import static java.lang.foreign.ValueLayout.JAVA_INT_UNALIGNED;

import java.lang.foreign.MemorySegment;

/**
 * Both directions between two PEs in one hop: a buffer that fills here, and a ring of slots at each end. A slot has a
 * signal word of its own, and each half of the ring a credit word, since two writes to one word could land in either
 * order. Nothing here waits.
 */
final class BufferedLink {
    // A message starts with these two ints. The length includes them, and is negative in the last message of a round.
    private static final int LENGTH = 0;
    private static final int STAMP = 4;
    static final int HEADER_BYTES = 8;

    /** Room for the words, which all have the same writer; two cache lines, since processors fetch them in pairs. */
    static final long WORDS_BYTES = 128;

    static final int SLOTS = 4;
    private static final int HALF = SLOTS / 2;
    private static final long CREDITS = SLOTS * Long.BYTES;

    /** Where one end's words and slots lie in the block. */
    record End(long words, long slots) {}

    final int pe;
    final byte[] buffer;
    int filled = HEADER_BYTES;

    /** Whether this round's last message has gone, and whether the peer's has come. */
    boolean sentLast;

    boolean gotLast;

    private final Mailboxes mailboxes;
    private final MemorySegment message;
    private final End here;
    private final End there;
    private long sent;
    private long sentBeforeRound;
    private long taken;

    BufferedLink(Mailboxes mailboxes, int pe, int bufferBytes, End here, End there) {
        this.mailboxes = mailboxes;
        this.pe = pe;
        this.buffer = new byte[bufferBytes];
        this.message = MemorySegment.ofArray(buffer);
        this.here = here;
        this.there = there;
    }

    /** Sends the buffer, unless the peer has no free slot. */
    boolean trySend(int stamp, boolean last) {
        long credit = sent / HALF - 1;
        if (sent % HALF == 0 && credit > 0 && !mailboxes.hasReached(creditWord(here, credit), credit)) {
            return false;
        }
        message.set(JAVA_INT_UNALIGNED, LENGTH, last ? -filled : filled);
        message.set(JAVA_INT_UNALIGNED, STAMP, stamp);
        mailboxes.send(message, filled, slot(there, sent), signalWord(there, sent), sent + 1, pe);
        sent++;
        filled = HEADER_BYTES;
        sentLast = last;
        return true;
    }

    boolean hasMessage() {
        return mailboxes.hasReached(signalWord(here, taken), taken + 1);
    }

    /** Returns the stamp of the message that has come. */
    int stamp() {
        return mailboxes.block().get(JAVA_INT_UNALIGNED, slot(here, taken) + STAMP);
    }

    /** Moves the message that has come to {@code into}, and returns its length. */
    int take(byte[] into) {
        long slot = slot(here, taken);
        int length = mailboxes.block().get(JAVA_INT_UNALIGNED, slot + LENGTH);
        MemorySegment.copy(mailboxes.block(), JAVA_BYTE, slot, into, 0, Math.abs(length));
        gotLast = length < 0;
        if (++taken % HALF == 0) {
            mailboxes.set(creditWord(there, taken / HALF), taken / HALF, pe);
        }
        return Math.abs(length);
    }

    void beginRound() {
        sentLast = false;
        gotLast = false;
        sentBeforeRound = sent;
    }

    /** Returns whether any item has entered it in this round. */
    boolean isUsed() {
        return filled > HEADER_BYTES || sent > sentBeforeRound;
    }

    private long slot(End end, long number) {
        return end.slots + number % SLOTS * buffer.length;
    }

    private static long signalWord(End end, long number) {
        return end.words + number % SLOTS * Long.BYTES;
    }

    private static long creditWord(End end, long credit) {
        return end.words + CREDITS + credit % 2 * Long.BYTES;
    }
}
