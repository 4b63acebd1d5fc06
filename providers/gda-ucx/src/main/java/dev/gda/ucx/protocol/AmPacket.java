package dev.gda.ucx.protocol;

import dev.gda.api.base.LocalMemory;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;

/**
 * The layout of one packet, and the one that is being built. Its UCX header is a head, a list of records, and
 * then their data, in their order. Records may have their data in the UCX payload instead: one is sent from where it lies,
 * and several are gathered. Numbers are in host order, as UCX's own are.
 *
 * <p>Head and records are whole words, which both ends keep in an array and copy at once. An access to native memory for
 * each field would be most of the code that the JIT has to compile for this provider, and slow until it has.
 */
public final class AmPacket {
    // The words of the head.
    static final int TO = 0; // the token of the receiving queue pair
    static final int FROM = 1; // and of the sending one
    static final int DEVICE = 2; // the sending engine's identity
    static final int DONE = 3; // how many of the receiver's requests have been carried out
    static final int MESSAGE_LIMIT = 4; // how many messages the receiver may have sent in all
    static final int CONTROL = 5;
    static final int HEAD_WORDS = 6;
    public static final int HEAD_BYTES = HEAD_WORDS * Long.BYTES;

    // The control word has the packet's sequence number in its lower half, and above it these.
    static final int STATE_SHIFT = 32;
    static final long WANTS_ANSWER = 1L << 40;
    static final int WORDS_SHIFT = 48; // how many words the head and the records have

    // States. Each but the first is final, and says why the request after those done never will be.
    static final int OPEN = 0;
    static final int DENIED = 1;
    static final int INVALID = 2;
    public static final int CLOSED = 3;
    public static final int DEVICE_CLOSED = 4;

    // The words of a record.
    static final int TAG = 0; // the kind in the lowest byte, the flags, and the key in the upper half
    static final int ADDRESS = 1;
    static final int FIRST = 2;
    static final int SECOND = 3;
    static final int RECORD_WORDS = 4;
    public static final int RECORD_BYTES = RECORD_WORDS * Long.BYTES;

    // Flags of a record that carries data.
    static final int IN_PAYLOAD = 1 << 8;
    static final int IN_RECORD = 1 << 9; // it is 8 bytes, which take the place of their count

    // Kinds, with the meaning of the first and second operands.
    public static final int PUT = 1; // the bytes that remain of the put; the bytes here
    public static final int SEND = 2; // unused; the bytes here. The key is the immediate.
    static final int REPLY = 3; // the offset in the result; the bytes here. The address is the request's number.
    public static final int GET = 4; // the bytes; unused
    public static final int ADD = 5; // unused; the value
    public static final int FETCH_ADD = 6;
    public static final int SWAP = 7; // the expected value; the new one
    public static final int FETCH_SWAP = 8;
    static final int KIND_MASK = 0xff;

    public static final int INLINE_LIMIT = 128;

    /** The most gets and fetching atomics that may be unanswered on one queue pair. */
    static final int MAX_READS = 1024;

    public static final int MAX_HEADER_BYTES = 32 * 1024;

    /**
     * With its headers, just under four of the 64 KiB that the kernel hands down at once. A round size would leave a
     * sliver over, which costs as much to send and to pace as a whole one.
     */
    public static final int MAX_PAYLOAD_BYTES = 254 * 1024;

    /** Up to here, a copy costs less than the send that it may save. */
    static final int COPY_LIMIT = 8 * 1024;

    /** The same for joining others in the payload, which holds many more. */
    private static final int GATHER_LIMIT = 32 * 1024;

    private static final int PAGE = 4096;
    private static final int LEAD_BYTES = 64;

    // What addData returns in place of a count.
    static final long FULL = -1;
    static final long FAULT = -2;

    private final long capacity;
    private final long[] words;

    /** The header's data starts in the middle, and {@link #finish} puts the words just before it. */
    private final MemorySegment header;

    private final long data;
    private final CopyList gathering = CopyList.gathering();
    private MemorySegment gathered = MemorySegment.NULL;
    private boolean isGathered;
    private int wordCount;
    private long dataBytes;
    private long payload;
    private long payloadBytes;

    public AmPacket(long headerBytes) {
        capacity = headerBytes & -Long.BYTES;
        words = new long[(int) capacity / Long.BYTES];
        header = Arena.ofAuto().allocate(2 * capacity, Long.BYTES);
        data = header.address() + header.byteSize() / 2;
    }

    static boolean carriesData(int kind) {
        return kind == PUT || kind == SEND || kind == REPLY;
    }

    static boolean isRead(int kind) {
        return kind == GET || kind == FETCH_ADD || kind == FETCH_SWAP;
    }

    public void begin(long to, long from, long device) {
        words[TO] = to;
        words[FROM] = from;
        words[DEVICE] = device;
        gathering.clear(); // of a packet that an exception left half made
        wordCount = HEAD_WORDS;
        dataBytes = 0;
        payload = data;
        payloadBytes = 0;
        isGathered = false;
    }

    public void finish(int sequence, int state, long done, long messageLimit, boolean wantsAnswer) {
        words[DONE] = done;
        words[MESSAGE_LIMIT] = messageLimit;
        words[CONTROL] = Integer.toUnsignedLong(sequence)
                | (long) state << STATE_SHIFT
                | (wantsAnswer ? WANTS_ANSWER : 0)
                | (long) wordCount << WORDS_SHIFT;
        RawMemory.writeWords(words, header(), wordCount);
        gathering.run();
    }

    boolean hasRoom(long bytes) {
        return headerBytes() + RECORD_BYTES + bytes <= capacity;
    }

    /** Adds a record for which there is room. Its kind may have flags. */
    void add(int kind, int key, long address, long first, long second) {
        int at = wordCount;
        words[at + TAG] = (long) key << Integer.SIZE | kind;
        words[at + ADDRESS] = address;
        words[at + FIRST] = first;
        words[at + SECOND] = second;
        wordCount = at + RECORD_WORDS;
    }

    /** Adds the data of the last record, for which there is room. */
    void addInline(byte[] source, int offset, int bytes) {
        RawMemory.writeBytes(source, offset, data + dataBytes, bytes);
        dataBytes += bytes;
    }

    /**
     * Adds a record with as much as fits of the bytes at {@code source} in a region. Returns how many, {@link #FULL}, or
     * {@link #FAULT} if the region is a file that ends too early; the last two add nothing.
     */
    long addData(int kind, int key, long address, long first, LocalMemory region, long source, long bytes) {
        if (!hasRoom(0)) {
            return FULL;
        }
        if (RawMemory.isWord(source, bytes) && !region.mayShrink()) {
            add(kind | IN_RECORD, key, address, first, RawMemory.loadWord(source));
            return bytes;
        }
        // Half of the header is kept for the records of gathered data.
        boolean mayGather = bytes > Long.BYTES && bytes <= GATHER_LIMIT && (isGathered || payloadBytes <= GATHER_LIMIT);
        boolean isShort = bytes <= (isGathered ? INLINE_LIMIT : COPY_LIMIT);
        long copied = isShort ? bytes : LEAD_BYTES;
        if ((isShort || (payloadBytes == 0 && copiesSlowly(source)))
                && hasRoom(copied + (mayGather ? capacity / 2 : 0))) {
            if (!RawMemory.load(region, source, data + dataBytes, copied)) {
                return FAULT;
            }
            dataBytes += copied;
            add(kind, key, address, first, copied);
            return copied;
        }
        if (bytes <= Long.BYTES || (payloadBytes > 0 && !mayGather)) {
            return FULL;
        }
        // Gathered data fills the packet, and may go on in the next. The header counts, since it may be long then.
        long room = MAX_PAYLOAD_BYTES - (payloadBytes == 0 ? 0 : payloadBytes + headerBytes());
        long piece = Math.min(bytes, room & -Long.BYTES);
        if (piece < Math.min(bytes, PAGE)) {
            return FULL;
        }
        // UCX's own copy from a file that has shrunk would raise SIGBUS.
        if (payloadBytes == 0 && !region.mayShrink()) {
            payload = source;
            isGathered = false;
        } else if (!gather(region, source, piece)) {
            return FAULT;
        }
        payloadBytes += piece;
        add(kind | IN_PAYLOAD, key, address, first, piece);
        return piece;
    }

    public long header() {
        return data - (long) wordCount * Long.BYTES;
    }

    public long headerBytes() {
        return (long) wordCount * Long.BYTES + dataBytes;
    }

    public long payload() {
        return payload;
    }

    public long payloadBytes() {
        return payloadBytes;
    }

    /**
     * The kernel copies with a string instruction, which AMD's Zen 3 runs at a sixteenth of its speed if the target is 1 to
     * 31 bytes further into its page than the source. A socket's buffer mostly starts a page, and UCX puts 13 bytes before
     * the payload, so that befalls a payload which starts a page. The first bytes of such data go in the header.
     */
    private static boolean copiesSlowly(long source) {
        return ((source + LEAD_BYTES / 2) & (PAGE - 1)) < LEAD_BYTES;
    }

    private boolean gather(LocalMemory region, long source, long bytes) {
        if (!isGathered) {
            if (gathered.byteSize() == 0) {
                gathered = Arena.ofAuto()
                        .allocate(PAGE / 2 + MAX_PAYLOAD_BYTES, PAGE)
                        .asSlice(PAGE / 2); // see copiesSlowly
            }
            RawMemory.copy(payload, gathered.address(), payloadBytes);
            payload = gathered.address();
            isGathered = true;
        }
        if (region.mayShrink()) {
            return RawMemory.load(region, source, payload + payloadBytes, bytes);
        }
        gathering.add(source, payload + payloadBytes, bytes);
        return true;
    }
}
