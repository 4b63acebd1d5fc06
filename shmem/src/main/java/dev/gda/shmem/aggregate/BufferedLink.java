package dev.gda.shmem.aggregate;

import static java.lang.foreign.ValueLayout.JAVA_BYTE;
import static java.lang.foreign.ValueLayout.JAVA_INT_UNALIGNED;

import java.lang.foreign.MemorySegment;
import java.util.ArrayDeque;
import java.util.Queue;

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
    private final Queue<MemorySegment> aside = new ArrayDeque<>(0);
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
        return !aside.isEmpty() || hasCome(taken);
    }

    /** Returns the stamp of the message that has come. */
    int stamp() {
        return aside.isEmpty()
                ? mailboxes.block().get(JAVA_INT_UNALIGNED, slot(here, taken) + STAMP)
                : aside.element().get(JAVA_INT_UNALIGNED, STAMP);
    }

    /** Moves the message that has come to {@code into}, and returns its length. */
    int take(byte[] into) {
        int length;
        if (aside.isEmpty()) {
            length = takeSlot(into);
        } else {
            MemorySegment kept = aside.remove();
            length = kept.get(JAVA_INT_UNALIGNED, LENGTH);
            MemorySegment.copy(kept, JAVA_BYTE, 0, into, 0, Math.abs(length));
            mailboxes.roomAside().addAndGet(buffer.length);
        }
        gotLast = length < 0;
        return Math.abs(length);
    }

    /** If the peer has used all its credit, empties the slots, as far as this PE has room. */
    void setAside() {
        if (hasCome(taken / HALF * HALF + SLOTS - 1)) {
            for (int n = 0; n < SLOTS && hasCome(taken) && mailboxes.roomAside().get() >= buffer.length; n++) {
                byte[] kept = new byte[buffer.length];
                mailboxes.roomAside().addAndGet(-buffer.length);
                takeSlot(kept);
                aside.add(MemorySegment.ofArray(kept));
            }
        }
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

    private boolean hasCome(long number) {
        return mailboxes.hasReached(signalWord(here, number), number + 1);
    }

    /** Returns the length, with its sign. */
    private int takeSlot(byte[] into) {
        long slot = slot(here, taken);
        int length = mailboxes.block().get(JAVA_INT_UNALIGNED, slot + LENGTH);
        MemorySegment.copy(mailboxes.block(), JAVA_BYTE, slot, into, 0, Math.abs(length));
        if (++taken % HALF == 0) {
            mailboxes.set(creditWord(there, taken / HALF), taken / HALF, pe);
        }
        return length;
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
