package dev.gda.sim.queue;

import static dev.gda.sim.queue.Fault.expect;
import static java.nio.ByteOrder.LITTLE_ENDIAN;

import dev.gda.api.Status;
import dev.gda.ring.Ring;
import dev.gda.sim.queue.Wqe.Kind;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.lang.foreign.ValueLayout;
import java.nio.ByteBuffer;
import java.util.Map;
import org.jspecify.annotations.Nullable;

/** The queues of a Broadcom Thor2 in variable mode: little-endian slots, an MSN table, epochs and a phase bit. */
public final class BnxtQueues extends Queues {
    public static final int INLINE_LIMIT = 96;

    private static final int SLOT = 16;
    private static final int HEADER_SLOTS = 2;
    private static final int USUAL_SLOTS = 3;
    private static final int DATA = HEADER_SLOTS * SLOT;
    private static final int RESERVED_SLOTS = 128 * USUAL_SLOTS + 1;
    private static final int SEND_WITH_IMMEDIATE = 0x01;
    private static final int WRITE = 0x04;
    private static final int READ = 0x06;
    private static final int COMPARE_SWAP = 0x08;
    private static final int FETCH_ADD = 0x0b;
    private static final int RECEIVE = 0x80;
    private static final int SIGNALLED = 0x01;
    private static final int FENCES = 0x06;
    private static final int INLINE = 0x10;
    private static final int ALL_FLAGS = 0x1f;

    private static final int INDEX_MASK = 0xffffff;
    private static final int EPOCH_SHIFT = 24;
    private static final long DOORBELL_VALID = 1L << 58;
    private static final long DOORBELL_SEND = 0;
    private static final long DOORBELL_RECEIVE = 1;
    private static final long DOORBELL_CONSUMED = 4;

    private static final int COMPLETION_BYTES = 32;
    private static final int PHASE_WORD = 24;
    private static final int TYPE_RECEIVED = 1;
    private static final short HAS_IMMEDIATE = 0x02;

    private static final ValueLayout.OfLong MSN_ENTRY = ValueLayout.JAVA_LONG.withOrder(LITTLE_ENDIAN);
    private static final int PSN_MASK = 0xffffff;

    // Neither is the usual value, so that software which does not ask for them is found out.
    private static final int PATH_MTU = 1024;
    private static final int PSN_OF_NEW_QUEUE = 0x123456;

    private final MemorySegment table;
    private final int tableEntries;
    private final int mtu;
    private final int firstPsn;
    private final long firstMsn;
    private long psn;

    public BnxtQueues(Arena arena, QueueConfig config) {
        this(
                arena,
                config,
                sendSlots(config.sizes().sendEntries()),
                PATH_MTU,
                config.start() == 0 ? PSN_OF_NEW_QUEUE : config.start(),
                config.start());
    }

    BnxtQueues(Arena arena, QueueConfig config, int slots, int mtu, long firstPsn, long firstMsn) {
        super(
                config,
                ring(arena, config, slots, SLOT, 0),
                ring(arena, config, config.sizes().receives() + 1, USUAL_SLOTS * SLOT, 0),
                sendCompletions(arena, config, slots),
                completions(arena, ring(arena, config, config.sizes().receives() + 1, COMPLETION_BYTES, 2), 0));
        this.tableEntries = RingMemory.powerOfTwoAbove(send.depth - 1) / 2;
        this.table = RingMemory.pages(arena, (long) tableEntries * Long.BYTES);
        this.mtu = mtu;
        this.firstPsn = (int) firstPsn & PSN_MASK;
        this.firstMsn = firstMsn;
        this.psn = this.firstPsn;
        send.fillWithStaleBytes();
    }

    @Override
    public Map<String, Long> properties() {
        return Map.of("requests.before", config.start());
    }

    @Override
    public MemorySegment table() {
        return table;
    }

    @Override
    public int pathMtu() {
        return mtu;
    }

    @Override
    public int firstPsn() {
        return firstPsn;
    }

    @Override
    Ring share(RingMemory ring) {
        return ring.share(true, false);
    }

    @Override
    int sendCapacity() {
        return send.depth - RESERVED_SLOTS;
    }

    @Override
    long progress(RingMemory ring, long known) throws Fault {
        long doorbell = ring.doorbell(LITTLE_ENDIAN);
        if (doorbell == 0) {
            return 0;
        }
        long type = ring.equals(send) ? DOORBELL_SEND : ring.equals(receive) ? DOORBELL_RECEIVE : DOORBELL_CONSUMED;
        long fixed = type << 60 | DOORBELL_VALID | (long) ring.id << 32;
        expect(doorbell >>> (EPOCH_SHIFT + 1) << (EPOCH_SHIFT + 1), fixed, "the doorbell's type and queue number");
        long index = doorbell & INDEX_MASK;
        if (index >= ring.depth) {
            throw Fault.malformed("the doorbell's index " + index + " is not wrapped to a ring of " + ring.depth);
        }
        long epoch = (doorbell >>> EPOCH_SHIFT) & 1;
        return Math.floorMod(epoch * ring.depth + index - known, 2L * ring.depth);
    }

    @Override
    void decode(Wqe request, long available) throws Fault {
        int slots = u8(send.read(request.position, 1), 2);
        if (slots < HEADER_SLOTS) {
            throw Fault.malformed("the request's size is " + slots + " slots, less than its header");
        }
        request.entries = slots;
        requireAnnounced(request, available);
        ByteBuffer entry = send.read(request.position, slots);
        int flags = u8(entry, 1);
        expect(flags, flags & ALL_FLAGS, "the request's flags");
        expect(u8(entry, 3), 0, "byte 3 of the request");
        request.signalled = (flags & SIGNALLED) != 0;
        request.fenced = (flags & FENCES) != 0;
        decodeHeader(request, entry);
        if ((flags & INLINE) != 0) {
            request.inline = bytes(entry, DATA, request.length);
            expect(slots, HEADER_SLOTS + Math.ceilDiv(request.length, SLOT), "the inline request's size");
        } else if (slots > HEADER_SLOTS || request.length != 0) {
            expect(slots, USUAL_SLOTS, "the size of a request with one scatter entry");
            request.local = scatterEntry(entry);
            expect(request.local.length(), request.length, "the scatter entry's length");
        }
        checkRetransmitEntry(request);
    }

    @Override
    Sge decodeReceive(long position) throws Fault {
        ByteBuffer entry = receive.read(position, 1);
        expect(u32(entry, 0), USUAL_SLOTS << 16 | RECEIVE, "the receive's size, flags and opcode");
        expect(u32(entry, 8), receive.slot(position), "the receive's index");
        return scatterEntry(entry);
    }

    /** Success counts WQEs, a failure names a slot, and flushing the rest is left to software. */
    @Override
    void report(Wqe request, @Nullable Status error, boolean first) {
        if (first) {
            int index = send.slot(error == null ? request.number + 1 : request.position);
            sendCompletions.write(completion(sendCompletions.memory, sendCompletions.produced(), 0)
                    .putInt(8, index)
                    .put(25, (byte) (error == null ? 0 : sendStatus(error))));
        }
    }

    @Override
    ByteBuffer encodeReceive(long position, long length, int immediate, @Nullable Status error) {
        return completion(receiveCompletions.memory, receiveCompletions.produced(), TYPE_RECEIVED)
                .putInt(0, (int) length)
                .putInt(4, immediate)
                .put(25, (byte) (error == null ? 0 : receiveStatus(error)))
                .putShort(26, error == null ? HAS_IMMEDIATE : 0)
                .putInt(28, receive.slot(position));
    }

    private static void decodeHeader(Wqe request, ByteBuffer entry) throws Fault {
        request.opcode = u8(entry, 0);
        request.kind = switch (request.opcode) {
            case SEND_WITH_IMMEDIATE -> Kind.SEND;
            case WRITE -> Kind.WRITE;
            case READ -> Kind.READ;
            case COMPARE_SWAP -> Kind.COMPARE_SWAP;
            case FETCH_ADD -> Kind.FETCH_ADD;
            default -> throw unknownOpcode(request.opcode);
        };
        if (request.kind.isAtomic()) {
            request.rkey = entry.getInt(4);
            request.remoteAddress = entry.getLong(8);
            request.operand = entry.getLong(16);
            request.expected = entry.getLong(24);
            request.length = Long.BYTES;
        } else {
            request.immediate = entry.getInt(4);
            request.length = u32(entry, 8);
            expect(u32(entry, 12), 0, "the word after the request's length");
            request.remoteAddress = entry.getLong(16);
            request.rkey = entry.getInt(24);
        }
    }

    private static Sge scatterEntry(ByteBuffer entry) {
        return new Sge(entry.getLong(DATA), entry.getInt(DATA + 8), u32(entry, DATA + 12));
    }

    /** A real NIC looks at the table only when it has lost a packet. This one looks every time. */
    private void checkRetransmitEntry(Wqe request) throws Fault {
        long index = (firstMsn + request.number - send.start) % tableEntries;
        send.refreshBehind(table, index * Long.BYTES, Long.BYTES);
        long entry = table.getAtIndex(MSN_ENTRY, index);
        long next = (psn + Math.max(1, Math.ceilDiv(request.length, mtu))) & PSN_MASK;
        expect(entry & PSN_MASK, psn, "the first PSN in the request's MSN entry");
        expect((entry >>> 24) & PSN_MASK, next, "the next PSN in the request's MSN entry");
        expect(entry >>> 48, send.slot(request.position), "the start slot in the request's MSN entry");
        psn = next;
    }

    private static ByteBuffer completion(RingMemory ring, long position, int type) {
        return ring.blankEntry().put(24, (byte) (type << 1 | (ring.parity(position) ^ 1)));
    }

    private static int sendStatus(Status error) {
        return switch (error) {
            case BAD_RESPONSE -> 1;
            case LOCAL_LENGTH -> 2;
            case LOCAL_OPERATION -> 3;
            case LOCAL_PROTECTION -> 4;
            case MEMORY_MANAGEMENT -> 5;
            case REMOTE_INVALID_REQUEST -> 6;
            case REMOTE_ACCESS -> 7;
            case REMOTE_OPERATION -> 8;
            case RECEIVER_NOT_READY -> 9;
            case RETRIES_EXCEEDED -> 10;
            case FLUSHED -> 11;
            case LOCAL_ACCESS, REMOTE_ABORT, GENERAL -> 0x7f;
        };
    }

    private static int receiveStatus(Status error) {
        return switch (error) {
            case LOCAL_LENGTH -> 2;
            case LOCAL_PROTECTION -> 3;
            case FLUSHED -> 7;
            default -> 4;
        };
    }

    /** Three slots for each of a power of two of WQEs, and at least 256 of those. */
    private static int sendSlots(int least) {
        return USUAL_SLOTS * Math.max(256, RingMemory.powerOfTwoAbove(Math.ceilDiv(least, USUAL_SLOTS) - 1));
    }

    private static RingMemory ring(Arena arena, QueueConfig config, int depth, int stride, int idOffset) {
        return new RingMemory(arena, LITTLE_ENDIAN, depth, stride, config.number() + idOffset, config.start());
    }

    private static CompletionRing sendCompletions(Arena arena, QueueConfig config, int slots) {
        int depth = config.collapsed() ? 1 : config.sizes().requests() + 1;
        int done = (int) (config.start() % slots);
        return completions(arena, ring(arena, config, depth, COMPLETION_BYTES, 1), done);
    }

    private static CompletionRing completions(Arena arena, RingMemory memory, int done) {
        return new CompletionRing(
                arena,
                memory,
                PHASE_WORD,
                position -> completion(memory, position, 0).putInt(8, done));
    }
}
