package dev.gda.sim.queue;

import static dev.gda.sim.queue.Fault.expect;
import static java.nio.ByteOrder.BIG_ENDIAN;

import dev.gda.api.Status;
import dev.gda.ring.Ring;
import dev.gda.sim.queue.Wqe.Kind;
import java.lang.foreign.Arena;
import java.lang.foreign.ValueLayout;
import java.nio.ByteBuffer;
import org.jspecify.annotations.Nullable;

/** The queues of an NVIDIA ConnectX: big-endian WQEs of several blocks, doorbell records, and an owner bit. */
public final class Mlx5Queues extends Queues {
    public static final int INLINE_LIMIT = 220;

    private static final int BLOCK = 64;
    private static final int SEGMENT = 16;
    private static final int MOST_SEGMENTS = 63;
    private static final int WRITE = 0x08;
    private static final int SEND_WITH_IMMEDIATE = 0x0b;
    private static final int READ = 0x10;
    private static final int COMPARE_SWAP = 0x11;
    private static final int FETCH_ADD = 0x12;
    private static final int SOLICITED = 0x02;
    private static final int SIGNALLED = 0x08;
    private static final int FENCE = 0x80;
    private static final long INLINE = 1L << 31;
    private static final long INDEX_MASK = 0xffff;
    private static final long CONSUMER_MASK = 0xffffff;

    private static final int COMPLETION_BYTES = 64;
    private static final int OWNER_WORD = 60;
    private static final int KIND_SENT = 0;
    private static final int KIND_RECEIVED = 3;
    private static final int KIND_SEND_ERROR = 13;
    private static final int KIND_RECEIVE_ERROR = 14;
    private static final byte NEVER_WRITTEN = (byte) 0xf0;

    private long lastDoorbell;

    public Mlx5Queues(Arena arena, QueueConfig config) {
        super(
                config,
                ring(arena, config, config.sizes().sendEntries() - 1, BLOCK, 0),
                ring(arena, config, config.sizes().receives(), SEGMENT, 0),
                completions(arena, ring(arena, config, config.sizes().requests(), COMPLETION_BYTES, 1)),
                completions(arena, ring(arena, config, config.sizes().receives(), COMPLETION_BYTES, 2)));
        send.fillWithStaleBytes();
        send.initialRecord(config.start() & INDEX_MASK);
        receive.initialRecord(config.start() & INDEX_MASK);
    }

    @Override
    Ring share(RingMemory ring) {
        return ring.share(ring.equals(send), true);
    }

    @Override
    int sendCapacity() {
        return send.depth;
    }

    @Override
    long progress(RingMemory ring, long known) throws Fault {
        return ring.equals(send)
                ? rungBeyond(known)
                : recordedBeyond(ring, known, ring.equals(receive) ? INDEX_MASK : CONSUMER_MASK);
    }

    @Override
    void decode(Wqe request, long available) throws Fault {
        int segments = u8(send.read(request.position, 1), 7);
        request.entries = blocks(segments);
        requireAnnounced(request, available);
        ByteBuffer entry = send.read(request.position, request.entries).limit(segments * SEGMENT);
        decodeControl(request, entry);
        int next = SEGMENT;
        if (request.kind != Kind.SEND) {
            requireSegment(entry, next, "remote address");
            request.remoteAddress = entry.getLong(next);
            request.rkey = entry.getInt(next + 8);
            expect(u32(entry, next + 12), 0, "the end of the remote address segment");
            next += SEGMENT;
        }
        if (request.kind.isAtomic()) {
            requireSegment(entry, next + SEGMENT, "result");
            request.operand = entry.getLong(next);
            request.expected = entry.getLong(next + 8);
            next += SEGMENT;
        }
        if (next < entry.limit()) {
            decodeData(request, entry, next);
        }
    }

    @Override
    Sge decodeReceive(long position) {
        return pointer(receive.read(position, 1), 0);
    }

    @Override
    void report(Wqe request, @Nullable Status error, boolean first) {
        int kind = error == null ? KIND_SENT : KIND_SEND_ERROR;
        ByteBuffer entry = completion(sendCompletions, kind, request.position, error);
        entry.put(56, (byte) request.opcode);
        if (error == null && request.kind.fetches()) {
            entry.putInt(44, (int) request.length);
        }
        sendCompletions.write(entry);
    }

    @Override
    ByteBuffer encodeReceive(long position, long length, int immediate, @Nullable Status error) {
        return completion(receiveCompletions, error == null ? KIND_RECEIVED : KIND_RECEIVE_ERROR, position, error)
                .putInt(36, immediate)
                .putInt(44, (int) length);
    }

    /** The register holds the start of the last WQE. The record alone starts nothing, but must not lag behind. */
    private long rungBeyond(long known) throws Fault {
        long doorbell = send.doorbell(BIG_ENDIAN);
        if (doorbell == lastDoorbell) {
            return 0;
        }
        lastDoorbell = doorbell;
        expect((doorbell >>> 8) & 0xffffff, send.id, "the doorbell's queue pair number");
        long last = ((doorbell >>> 40) - known) & INDEX_MASK;
        long more = last + blocks((int) doorbell & 0xff);
        if (more <= send.depth) {
            expect(doorbell, send.read(known + last, 1).getLong(0), "the doorbell, which must copy the last request,");
            long recorded = recordedBeyond(send, known, INDEX_MASK);
            if (recorded < more || recorded > send.depth) {
                throw Fault.malformed("the doorbell record is " + Fault.hex(send.record())
                        + ", but the doorbell announces blocks up to " + Fault.hex((known + more) & INDEX_MASK));
            }
        }
        return more;
    }

    private static long recordedBeyond(RingMemory ring, long known, long mask) throws Fault {
        long record = Integer.toUnsignedLong(ring.record());
        expect(record, record & mask, "a doorbell record");
        return (record - known) & mask;
    }

    private void decodeControl(Wqe request, ByteBuffer entry) throws Fault {
        request.opcode = u8(entry, 3);
        request.kind = switch (request.opcode) {
            case WRITE -> Kind.WRITE;
            case READ -> Kind.READ;
            case FETCH_ADD -> Kind.FETCH_ADD;
            case COMPARE_SWAP -> Kind.COMPARE_SWAP;
            case SEND_WITH_IMMEDIATE -> Kind.SEND;
            default -> throw unknownOpcode(request.opcode);
        };
        expect(u32(entry, 0) >>> 8, request.position & INDEX_MASK, "the request's opcode modifier and index");
        expect(u32(entry, 4) >>> 8, send.id, "the request's queue pair number");
        long flags = u32(entry, 8);
        expect(flags, flags & (SOLICITED | SIGNALLED | FENCE), "the request's signature and flags");
        request.signalled = (flags & SIGNALLED) != 0;
        request.fenced = (flags & FENCE) != 0;
        request.immediate = entry.getInt(12);
    }

    private static void decodeData(Wqe request, ByteBuffer entry, int offset) throws Fault {
        long count = u32(entry, offset);
        long end = (long) offset + SEGMENT;
        if ((count & INLINE) == 0) {
            request.local = pointer(entry, offset);
            request.length = request.local.length();
        } else {
            request.length = count - INLINE;
            request.inline = bytes(entry, offset + Integer.BYTES, request.length);
            end = offset + Integer.BYTES + request.length;
        }
        expect(entry.limit() / SEGMENT, Math.ceilDiv(end, SEGMENT), "the request's segment count");
    }

    private static Sge pointer(ByteBuffer entry, int offset) {
        long length = u32(entry, offset);
        return new Sge(entry.getLong(offset + 8), entry.getInt(offset + 4), length == 0 ? 1L << 31 : length);
    }

    private static void requireSegment(ByteBuffer entry, int offset, String name) throws Fault {
        if (offset >= entry.limit()) {
            throw Fault.malformed("the request's segment count leaves out its " + name);
        }
    }

    private static int blocks(int segments) throws Fault {
        if (segments < 1 || segments > MOST_SEGMENTS) {
            throw Fault.malformed("the request's segment count is " + segments + ", not 1 to " + MOST_SEGMENTS);
        }
        return Math.ceilDiv(segments * SEGMENT, BLOCK);
    }

    private ByteBuffer completion(CompletionRing ring, int kind, long index, @Nullable Status error) {
        return ring.memory
                .blankEntry()
                .put(55, (byte) (error == null ? 0 : syndrome(error)))
                .putInt(56, send.id)
                .putShort(60, (short) index)
                .put(63, (byte) (kind << 4 | ring.memory.parity(ring.produced())));
    }

    private static int syndrome(Status error) {
        return switch (error) {
            case LOCAL_LENGTH -> 0x01;
            case LOCAL_OPERATION -> 0x02;
            case LOCAL_PROTECTION -> 0x04;
            case FLUSHED -> 0x05;
            case MEMORY_MANAGEMENT -> 0x06;
            case BAD_RESPONSE -> 0x10;
            case LOCAL_ACCESS -> 0x11;
            case REMOTE_INVALID_REQUEST -> 0x12;
            case REMOTE_ACCESS -> 0x13;
            case REMOTE_OPERATION -> 0x14;
            case RETRIES_EXCEEDED -> 0x15;
            case RECEIVER_NOT_READY -> 0x16;
            case REMOTE_ABORT -> 0x22;
            case GENERAL -> 0x7f;
        };
    }

    private static RingMemory ring(Arena arena, QueueConfig config, int above, int stride, int idOffset) {
        return new RingMemory(
                arena,
                BIG_ENDIAN,
                RingMemory.powerOfTwoAbove(above),
                stride,
                config.number() + idOffset,
                config.start());
    }

    private static CompletionRing completions(Arena arena, RingMemory memory) {
        for (int slot = 0; slot < memory.depth; slot++) {
            memory.entry(slot).set(ValueLayout.JAVA_BYTE, 63, NEVER_WRITTEN);
        }
        memory.initialRecord(memory.start & CONSUMER_MASK);
        return new CompletionRing(
                arena, memory, OWNER_WORD, position -> memory.blankEntry().put(63, (byte) memory.parity(position)));
    }
}
