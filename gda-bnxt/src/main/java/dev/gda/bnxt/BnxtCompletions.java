package dev.gda.bnxt;

import static dev.gda.api.ring.Fields.LE32;

import dev.gda.api.Status;
import dev.gda.api.ring.Barriers;
import dev.gda.api.ring.Cursor;
import dev.gda.api.ring.Ring;
import java.lang.foreign.MemorySegment;

/** Reads a Thor2 completion ring. The accessors describe the entry that {@link #ready} last found. */
final class BnxtCompletions {
    static final int ENTRY = 32;
    static final int SEND = 0;
    static final int RECEIVE = 1;
    private static final int TERMINAL = 14;

    private static final int BYTES = 0;
    private static final int IMMEDIATE = 4;
    private static final int COUNTER = 8;
    private static final int PHASE_TYPE_STATUS = 24;

    private static final int HAS_IMMEDIATE = 0x02 << 16;
    private static final int FROM_WRITE = 0x08 << 16;

    private final MemorySegment entries;
    private final BnxtDoorbell doorbell;
    private final Cursor cursor;
    private final boolean collapsed;
    private int word;

    BnxtCompletions(Ring ring) {
        entries = ring.entries();
        doorbell = new BnxtDoorbell(ring, BnxtDoorbell.COMPLETIONS_CONSUMED);
        cursor = new Cursor(ring);
        collapsed = ring.depth() == 1;
    }

    /** Tells whether there is just one entry, which has no phase and is never acknowledged. */
    boolean isCollapsed() {
        return collapsed;
    }

    /** Tells whether the NIC has written the next entry on this lap; the phase is 1 on the first. */
    boolean ready() {
        reload();
        return (word & 1) != cursor.lap();
    }

    void reload() {
        word = Barriers.loadOwnerWord(entries, cursor.offset() + PHASE_TYPE_STATUS);
    }

    void advance() {
        cursor.advance();
    }

    /** Lets the NIC overwrite the entries passed. */
    void acknowledge() {
        doorbell.ring(cursor);
    }

    int type() {
        return word >>> 1 & 0xf;
    }

    boolean isFailure() {
        return code() != 0 || type() == TERMINAL;
    }

    /** Returns the count of finished requests, wrapped; in a failure, the slot where the failed request starts. */
    int counter() {
        return Barriers.loadOwnerWord(entries, cursor.offset() + COUNTER) & 0xffff;
    }

    int bytes() {
        return entries.get(LE32, cursor.offset() + BYTES);
    }

    int immediate() {
        return (word & HAS_IMMEDIATE) == 0 ? 0 : entries.get(LE32, cursor.offset() + IMMEDIATE);
    }

    boolean cameFromWrite() {
        return (word & (HAS_IMMEDIATE | FROM_WRITE)) == (HAS_IMMEDIATE | FROM_WRITE);
    }

    Status sendStatus() {
        return switch (type() == TERMINAL ? 11 : code()) {
            case 1 -> Status.BAD_RESPONSE;
            case 2 -> Status.LOCAL_LENGTH;
            case 3 -> Status.LOCAL_OPERATION;
            case 4 -> Status.LOCAL_PROTECTION;
            case 5 -> Status.MEMORY_MANAGEMENT;
            case 6 -> Status.REMOTE_INVALID_REQUEST;
            case 7 -> Status.REMOTE_ACCESS;
            case 8 -> Status.REMOTE_OPERATION;
            case 9 -> Status.RECEIVER_NOT_READY;
            case 10 -> Status.RETRIES_EXCEEDED;
            case 11 -> Status.FLUSHED;
            default -> Status.GENERAL;
        };
    }

    Status receiveStatus() {
        return switch (type() == TERMINAL ? 7 : code()) {
            case 1 -> Status.LOCAL_ACCESS;
            case 2 -> Status.LOCAL_LENGTH;
            case 3 -> Status.LOCAL_PROTECTION;
            case 4 -> Status.LOCAL_OPERATION;
            case 5 -> Status.MEMORY_MANAGEMENT;
            case 6 -> Status.REMOTE_INVALID_REQUEST;
            case 7, 8 -> Status.FLUSHED;
            default -> Status.GENERAL;
        };
    }

    String describeError() {
        return type() == TERMINAL ? "the bnxt NIC has ended this queue pair" : "bnxt status " + code();
    }

    @Override
    public String toString() {
        return "type " + type() + ", counter " + counter();
    }

    private int code() {
        return word >>> 8 & 0xff;
    }
}
