package dev.gda.bnxt;

import static dev.gda.ring.Fields.LE32;

import dev.gda.api.Status;
import dev.gda.ring.Barriers;
import dev.gda.ring.CqeReader;
import dev.gda.ring.Ring;

/** Reads a Thor2 completion queue. */
final class BnxtCompletions extends CqeReader {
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

    private final BnxtDoorbell doorbell;
    private int word;

    BnxtCompletions(Ring ring) {
        super(ring);
        doorbell = new BnxtDoorbell(ring, BnxtDoorbell.COMPLETIONS_CONSUMED);
    }

    /** The phase is 1 on the first lap. */
    @Override
    public boolean ready() {
        reload();
        return (word & 1) != cursor.lap();
    }

    void reload() {
        word = Barriers.loadOwnerWord(entries, cursor.offset() + PHASE_TYPE_STATUS);
    }

    @Override
    public void acknowledge() {
        doorbell.ring(cursor);
    }

    int type() {
        return word >>> 1 & 0xf;
    }

    boolean isFailure() {
        return code() != 0 || type() == TERMINAL;
    }

    /** Returns the count of finished WQEs, wrapped; in a failure, the slot where the failed WQE starts. */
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
