package dev.gda.ucx;

import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;

/**
 * The layout of one active message, and the one that is being built. Its UCX header is a head and a list of records,
 * each followed by its data. One record may have its data in the UCX payload instead, which is sent from where it lies.
 * Numbers are in host order, as UCX's own are.
 */
final class Packet {
    // The head.
    static final long TO = 0; // the token of the receiving channel
    static final long FROM = 8; // and of the sending one
    static final long DEVICE = 16; // the sending engine's identity
    static final long DONE = 24; // how many of the receiver's requests have been carried out
    static final long MESSAGE_LIMIT = 32; // how many messages the receiver may have sent in all
    static final long SEQUENCE = 40;
    static final long STATE = 44;
    static final long WANTS_ANSWER = 45;
    static final int HEAD_BYTES = 48;

    // States. Each but the first is final, and says why the request after those done never will be.
    static final int OPEN = 0;
    static final int DENIED = 1;
    static final int INVALID = 2;
    static final int CLOSED = 3;
    static final int DEVICE_CLOSED = 4;

    // A record.
    static final long KIND = 0;
    static final long IN_PAYLOAD = 1;
    static final long KEY = 4;
    static final long ADDRESS = 8;
    static final long FIRST = 16;
    static final long SECOND = 24;
    static final int RECORD_BYTES = 32;

    // Kinds, with the meaning of the first and second operands.
    static final int PUT = 1; // the bytes that remain of the put; the bytes here
    static final int SEND = 2; // unused; the bytes here. The key is the immediate.
    static final int REPLY = 3; // the offset in the result; the bytes here. The address is the request's number.
    static final int GET = 4; // the bytes; unused
    static final int ADD = 5; // unused; the value
    static final int FETCH_ADD = 6;
    static final int SWAP = 7; // the expected value; the new one
    static final int FETCH_SWAP = 8;

    static final int INLINE_LIMIT = 128;

    /** The most gets and fetching atomics that may be unanswered on one channel. */
    static final int MAX_READS = 128;

    static final int MAX_HEADER_BYTES = 32 * 1024;

    /**
     * With its headers, just under three of the 64 KiB that the kernel hands down at once. A round size would leave a
     * sliver over, which costs as much to send and to pace as a whole one.
     */
    static final int MAX_PAYLOAD_BYTES = 190 * 1024;

    /** Up to here, a copy costs less than the send that it may save. */
    static final int COPY_LIMIT = 8 * 1024;

    private final MemorySegment header;
    private final long start;
    private long end;
    private long payload;
    private long payloadBytes;

    Packet(long headerBytes) {
        header = Arena.ofAuto().allocate(headerBytes, Long.BYTES);
        start = header.address();
    }

    static boolean carriesData(int kind) {
        return kind == PUT || kind == SEND || kind == REPLY;
    }

    static boolean isRead(int kind) {
        return kind == GET || kind == FETCH_ADD || kind == FETCH_SWAP;
    }

    void begin(long to, long from, long device) {
        Memory.setLong(start + TO, to);
        Memory.setLong(start + FROM, from);
        Memory.setLong(start + DEVICE, device);
        end = start + HEAD_BYTES;
        payload = start;
        payloadBytes = 0;
    }

    void finish(int sequence, int state, long done, long messageLimit, boolean wantsAnswer) {
        Memory.setInt(start + SEQUENCE, sequence);
        Memory.setByte(start + STATE, state);
        Memory.setLong(start + DONE, done);
        Memory.setLong(start + MESSAGE_LIMIT, messageLimit);
        Memory.setByte(start + WANTS_ANSWER, wantsAnswer ? 1 : 0);
    }

    boolean hasRoom(long dataBytes) {
        return end - start + RECORD_BYTES + dataBytes <= header.byteSize();
    }

    /** Adds a record for which there is room, and returns where its {@code dataBytes} go. */
    long add(int kind, int key, long address, long first, long second, long dataBytes) {
        Memory.setByte(end + KIND, kind);
        Memory.setByte(end + IN_PAYLOAD, 0);
        Memory.setInt(end + KEY, key);
        Memory.setLong(end + ADDRESS, address);
        Memory.setLong(end + FIRST, first);
        Memory.setLong(end + SECOND, second);
        long data = end + RECORD_BYTES;
        end = data + dataBytes;
        return data;
    }

    /** Adds a record with as much as fits of the bytes at {@code source}. Returns how many, or -1 if it is full. */
    long addData(int kind, int key, long address, long first, long source, long bytes) {
        if (bytes <= COPY_LIMIT && hasRoom(bytes)) {
            Memory.load(source, add(kind, key, address, first, bytes, bytes), bytes);
            return bytes;
        }
        if (bytes <= Long.BYTES || payloadBytes != 0 || !hasRoom(0)) {
            return -1;
        }
        payload = source;
        payloadBytes = Math.min(bytes, MAX_PAYLOAD_BYTES);
        long record = end;
        add(kind, key, address, first, payloadBytes, 0);
        Memory.setByte(record + IN_PAYLOAD, 1);
        return payloadBytes;
    }

    long header() {
        return start;
    }

    long headerBytes() {
        return end - start;
    }

    long payload() {
        return payload;
    }

    long payloadBytes() {
        return payloadBytes;
    }
}
