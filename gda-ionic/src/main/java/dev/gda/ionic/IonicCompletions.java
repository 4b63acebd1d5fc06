package dev.gda.ionic;

import static dev.gda.ring.Fields.BE32;
import static dev.gda.ring.Fields.LE32;

import dev.gda.api.Status;
import dev.gda.ring.Barriers;
import dev.gda.ring.CqeReader;
import dev.gda.ring.Ring;

/** Reads a Pollara completion queue. */
final class IonicCompletions extends CqeReader {
    static final int ENTRY = 32;

    static final int RECEIVE = 1;
    static final int BY_MSN = 2;
    static final int BY_SLOT = 3;

    static final int FLUSHED = 4;

    private static final int MSN = 4;
    private static final int RECEIVE_KIND = 8;
    private static final int SLOT = 16;
    private static final int IMMEDIATE = 20;
    private static final int CODE_OR_BYTES = 24;
    private static final int NUMBER_TYPE_COLOUR = 28;

    private static final int SEND_WITH_IMMEDIATE = 2;
    private static final int WRITE_WITH_IMMEDIATE = 3;

    private final IonicDoorbell doorbell;
    private int word;

    IonicCompletions(Ring ring) {
        super(ring);
        doorbell = new IonicDoorbell(ring);
    }

    static Status statusOf(int code) {
        return switch (code) {
            case 1 -> Status.LOCAL_LENGTH;
            case 2 -> Status.LOCAL_OPERATION;
            case 3 -> Status.LOCAL_PROTECTION;
            case FLUSHED -> Status.FLUSHED;
            case 5 -> Status.MEMORY_MANAGEMENT;
            case 6 -> Status.BAD_RESPONSE;
            case 7 -> Status.LOCAL_ACCESS;
            case 8 -> Status.REMOTE_INVALID_REQUEST;
            case 9 -> Status.REMOTE_ACCESS;
            case 10 -> Status.REMOTE_OPERATION;
            case 11 -> Status.RETRIES_EXCEEDED;
            case 12 -> Status.RECEIVER_NOT_READY;
            default -> Status.GENERAL;
        };
    }

    static String describe(int code) {
        return "ionic status " + Integer.toUnsignedString(code);
    }

    /** The colour is 1 on the first lap. */
    @Override
    public boolean ready() {
        reload();
        return (word & 1) != cursor.lap();
    }

    void reload() {
        word = ordered(NUMBER_TYPE_COLOUR);
    }

    @Override
    public void acknowledge() {
        doorbell.ring(cursor.slot());
    }

    boolean isError() {
        return (word & 2) != 0;
    }

    int type() {
        return word >>> 5 & 7;
    }

    int queuePair() {
        return word >>> 8;
    }

    /** Returns how many WQEs have finished since the queue pair began, wrapped. */
    int msn() {
        return ordered(MSN);
    }

    int slot() {
        return entries.get(LE32, cursor.offset() + SLOT);
    }

    /** Returns an error's status, or else a receive's length. */
    int code() {
        return ordered(CODE_OR_BYTES);
    }

    int immediate() {
        boolean present = receiveKind() == SEND_WITH_IMMEDIATE || cameFromWrite();
        return present ? entries.get(BE32, cursor.offset() + IMMEDIATE) : 0;
    }

    boolean cameFromWrite() {
        return receiveKind() == WRITE_WITH_IMMEDIATE;
    }

    @Override
    public String toString() {
        return "type " + type() + ", MSN " + Integer.toUnsignedString(msn()) + ", slot " + (slot() & 0xffff);
    }

    private int receiveKind() {
        return entries.get(BE32, cursor.offset() + RECEIVE_KIND) >>> 24 & 0x1f;
    }

    /** A collapsed entry changes under the reader, so the order of these loads matters. */
    private int ordered(int field) {
        return Integer.reverseBytes(Barriers.loadOwnerWord(entries, cursor.offset() + field));
    }
}
