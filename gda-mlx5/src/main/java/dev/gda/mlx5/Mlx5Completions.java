package dev.gda.mlx5;

import static dev.gda.ring.Fields.BE32;

import dev.gda.api.Status;
import dev.gda.ring.Barriers;
import dev.gda.ring.CqeReader;
import dev.gda.ring.Ring;
import java.lang.foreign.MemorySegment;

/** Reads a ConnectX completion queue. */
final class Mlx5Completions extends CqeReader {
    static final int SEND_DONE = 0;
    static final int RECEIVED_WRITE = 1;
    static final int RECEIVED_SEND = 2;
    static final int RECEIVED_SEND_WITH_IMMEDIATE = 3;
    static final int SEND_ERROR = 13;
    static final int RECEIVE_ERROR = 14;
    private static final int NEVER_WRITTEN = 15;

    // The fields take the last 64 bytes of an entry.
    private static final int FIELDS = 64;
    private static final int IMMEDIATE = 36;
    private static final int BYTES = 44;
    private static final int SYNDROMES = 52;
    private static final int QUEUE_PAIR = 56;
    private static final int INDEX_AND_OWNER = 60;

    private static final int PAYLOAD_IN_FIELDS = 0x04;
    private static final int PAYLOAD_BEFORE_FIELDS = 0x08;
    private static final int LOW_24_BITS = 0xffffff;

    private final MemorySegment record;
    private final int lead;
    private long fields;
    private int indexAndOwner;

    Mlx5Completions(Ring ring) {
        super(ring);
        record = ring.record();
        lead = ring.stride() - FIELDS;
    }

    static boolean canRead(Ring ring) {
        return ring.stride() == FIELDS || ring.stride() == 2 * FIELDS;
    }

    @Override
    public boolean ready() {
        fields = cursor.offset() + lead;
        indexAndOwner = Integer.reverseBytes(Barriers.loadOwnerWord(entries, fields + INDEX_AND_OWNER));
        return kind() != NEVER_WRITTEN && (indexAndOwner & 1) == cursor.lap();
    }

    @Override
    public void acknowledge() {
        Barriers.storeRecord(record, 0, (int) cursor.count() & LOW_24_BITS);
    }

    int kind() {
        return indexAndOwner >>> 4 & 0xf;
    }

    /** Returns the low 16 bits of the index at which the finished WQE starts. */
    int index() {
        return indexAndOwner >>> 16;
    }

    int queuePair() {
        return entries.get(BE32, fields + QUEUE_PAIR) & LOW_24_BITS;
    }

    int immediate() {
        return entries.get(BE32, fields + IMMEDIATE);
    }

    int bytes() {
        return entries.get(BE32, fields + BYTES);
    }

    /** Tells whether the NIC left the data here, for the reader to copy, instead of in the WQE's buffer. */
    boolean carriesPayload() {
        return (indexAndOwner & (PAYLOAD_IN_FIELDS | PAYLOAD_BEFORE_FIELDS)) != 0;
    }

    MemorySegment entries() {
        return entries;
    }

    long payloadOffset() {
        return (indexAndOwner & PAYLOAD_IN_FIELDS) != 0 ? fields : fields - lead;
    }

    int payloadRoom() {
        return (indexAndOwner & PAYLOAD_IN_FIELDS) != 0 ? FIELDS / 2 : lead;
    }

    Status status() {
        return switch (entries.get(BE32, fields + SYNDROMES) & 0xff) {
            case 0x01 -> Status.LOCAL_LENGTH;
            case 0x02 -> Status.LOCAL_OPERATION;
            case 0x04 -> Status.LOCAL_PROTECTION;
            case 0x05 -> Status.FLUSHED;
            case 0x06 -> Status.MEMORY_MANAGEMENT;
            case 0x10 -> Status.BAD_RESPONSE;
            case 0x11 -> Status.LOCAL_ACCESS;
            case 0x12 -> Status.REMOTE_INVALID_REQUEST;
            case 0x13 -> Status.REMOTE_ACCESS;
            case 0x14 -> Status.REMOTE_OPERATION;
            case 0x15 -> Status.RETRIES_EXCEEDED;
            case 0x16 -> Status.RECEIVER_NOT_READY;
            case 0x22 -> Status.REMOTE_ABORT;
            default -> Status.GENERAL;
        };
    }

    String describeError() {
        int syndromes = entries.get(BE32, fields + SYNDROMES);
        return "mlx5 syndrome 0x%02x, vendor code 0x%02x".formatted(syndromes & 0xff, syndromes >>> 8 & 0xff);
    }

    @Override
    public String toString() {
        return "kind " + kind() + ", queue pair " + queuePair() + ", index " + index();
    }
}
