package dev.gda.ucx.protocol;

import dev.gda.api.base.LocalMemory;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;

/**
 * The layout of one active message, and the one that is being built. Its UCX header is a head and a list of records,
 * each followed by its data. Records may have their data in the UCX payload instead, in their order: one is sent from
 * where it lies, and several are gathered. Numbers are in host order, as UCX's own are.
 */
public final class AmPacket {
    // The head.
    public static final long TO = 0; // the token of the receiving queue pair
    public static final long FROM = 8; // and of the sending one
    public static final long DEVICE = 16; // the sending engine's identity
    static final long DONE = 24; // how many of the receiver's requests have been carried out
    static final long MESSAGE_LIMIT = 32; // how many messages the receiver may have sent in all
    static final long SEQUENCE = 40;
    public static final long STATE = 44;
    static final long WANTS_ANSWER = 45;
    public static final int HEAD_BYTES = 48;

    // States. Each but the first is final, and says why the request after those done never will be.
    static final int OPEN = 0;
    static final int DENIED = 1;
    static final int INVALID = 2;
    public static final int CLOSED = 3;
    public static final int DEVICE_CLOSED = 4;

    // A record.
    static final long KIND = 0;
    static final long IN_PAYLOAD = 1;
    static final long KEY = 4;
    static final long ADDRESS = 8;
    static final long FIRST = 16;
    static final long SECOND = 24;
    public static final int RECORD_BYTES = 32;

    // Kinds, with the meaning of the first and second operands.
    public static final int PUT = 1; // the bytes that remain of the put; the bytes here
    public static final int SEND = 2; // unused; the bytes here. The key is the immediate.
    static final int REPLY = 3; // the offset in the result; the bytes here. The address is the request's number.
    public static final int GET = 4; // the bytes; unused
    public static final int ADD = 5; // unused; the value
    public static final int FETCH_ADD = 6;
    public static final int SWAP = 7; // the expected value; the new one
    public static final int FETCH_SWAP = 8;

    public static final int INLINE_LIMIT = 128;

    /** The most gets and fetching atomics that may be unanswered on one queue pair. */
    static final int MAX_READS = 1024;

    public static final int MAX_HEADER_BYTES = 32 * 1024;

    /**
     * With its headers, just under three of the 64 KiB that the kernel hands down at once. A round size would leave a
     * sliver over, which costs as much to send and to pace as a whole one.
     */
    public static final int MAX_PAYLOAD_BYTES = 190 * 1024;

    /** Up to here, a copy costs less than the send that it may save. */
    static final int COPY_LIMIT = 8 * 1024;

    /** The same for joining others in the payload, which holds many more. */
    private static final int GATHER_LIMIT = 32 * 1024;

    // What addData returns in place of a count.
    static final long FULL = -1;
    static final long FAULT = -2;

    private final MemorySegment header;
    private final long start;
    private MemorySegment gathered = MemorySegment.NULL;
    private long end;
    private long payload;
    private long payloadBytes;

    public AmPacket(long headerBytes) {
        header = Arena.ofAuto().allocate(headerBytes, Long.BYTES);
        start = header.address();
    }

    static boolean carriesData(int kind) {
        return kind == PUT || kind == SEND || kind == REPLY;
    }

    static boolean isRead(int kind) {
        return kind == GET || kind == FETCH_ADD || kind == FETCH_SWAP;
    }

    public void begin(long to, long from, long device) {
        RawMemory.setLong(start + TO, to);
        RawMemory.setLong(start + FROM, from);
        RawMemory.setLong(start + DEVICE, device);
        end = start + HEAD_BYTES;
        payload = start;
        payloadBytes = 0;
    }

    public void finish(int sequence, int state, long done, long messageLimit, boolean wantsAnswer) {
        RawMemory.setInt(start + SEQUENCE, sequence);
        RawMemory.setByte(start + STATE, state);
        RawMemory.setLong(start + DONE, done);
        RawMemory.setLong(start + MESSAGE_LIMIT, messageLimit);
        RawMemory.setByte(start + WANTS_ANSWER, wantsAnswer ? 1 : 0);
    }

    boolean hasRoom(long dataBytes) {
        return end - start + RECORD_BYTES + dataBytes <= header.byteSize();
    }

    /** Adds a record for which there is room, and returns where its {@code dataBytes} go. */
    long add(int kind, int key, long address, long first, long second, long dataBytes) {
        RawMemory.setByte(end + KIND, kind);
        RawMemory.setByte(end + IN_PAYLOAD, 0);
        RawMemory.setInt(end + KEY, key);
        RawMemory.setLong(end + ADDRESS, address);
        RawMemory.setLong(end + FIRST, first);
        RawMemory.setLong(end + SECOND, second);
        long data = end + RECORD_BYTES;
        end = data + dataBytes;
        return data;
    }

    /**
     * Adds a record with as much as fits of the bytes at {@code source} in a region. Returns how many, {@link #FULL}, or
     * {@link #FAULT} if the region is a file that ends too early; the last two add nothing.
     */
    long addData(int kind, int key, long address, long first, LocalMemory region, long source, long bytes) {
        // Half of the header is kept for the records of gathered data.
        boolean mayGather =
                bytes > Long.BYTES && bytes <= GATHER_LIMIT && (isGathered() || payloadBytes <= GATHER_LIMIT);
        if (bytes <= COPY_LIMIT && hasRoom(bytes + (mayGather ? header.byteSize() / 2 : 0))) {
            if (!RawMemory.load(region, source, end + RECORD_BYTES, bytes)) {
                return FAULT;
            }
            add(kind, key, address, first, bytes, bytes);
            return bytes;
        }
        long piece = Math.min(bytes, MAX_PAYLOAD_BYTES);
        if (bytes <= Long.BYTES || !hasRoom(0) || payloadBytes + piece > (mayGather ? MAX_PAYLOAD_BYTES : piece)) {
            return FULL;
        }
        // UCX's own copy from a file that has shrunk would raise SIGBUS.
        if (payloadBytes == 0 && !region.mayShrink()) {
            payload = source;
        } else if (!gather(region, source, piece)) {
            return FAULT;
        }
        payloadBytes += piece;
        long record = end;
        add(kind, key, address, first, piece, 0);
        RawMemory.setByte(record + IN_PAYLOAD, 1);
        return piece;
    }

    public long header() {
        return start;
    }

    public long headerBytes() {
        return end - start;
    }

    public long payload() {
        return payload;
    }

    public long payloadBytes() {
        return payloadBytes;
    }

    private boolean isGathered() {
        return payload == gathered.address();
    }

    private boolean gather(LocalMemory region, long source, long bytes) {
        if (gathered.byteSize() == 0) {
            gathered = Arena.ofAuto().allocate(MAX_PAYLOAD_BYTES, Long.BYTES);
        }
        if (!isGathered()) {
            RawMemory.copy(payload, gathered.address(), payloadBytes);
            payload = gathered.address();
        }
        return RawMemory.load(region, source, payload + payloadBytes, bytes);
    }
}
