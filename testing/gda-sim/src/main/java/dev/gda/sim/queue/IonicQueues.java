package dev.gda.sim.queue;

import static dev.gda.sim.queue.Fault.expect;
import static java.nio.ByteOrder.BIG_ENDIAN;
import static java.nio.ByteOrder.LITTLE_ENDIAN;

import dev.gda.api.Status;
import dev.gda.ring.Ring;
import dev.gda.sim.queue.Wqe.Kind;
import java.lang.foreign.Arena;
import java.lang.foreign.ValueLayout;
import java.nio.ByteBuffer;
import java.util.Map;
import org.jspecify.annotations.Nullable;

/** The queues of an AMD Pensando NIC: one slot a WQE, a colour in both directions, and CQEs by MSN. */
public final class IonicQueues extends Queues {
    public static final int INLINE_LIMIT = 32;

    private static final int SLOT = 64;
    private static final int LEAST_SLOTS = 64;
    private static final int DATA = 32;
    private static final int FENCE = 0x01;
    private static final int INLINE = 0x04;
    private static final int SIGNALLED = 0x08;
    private static final int COLOUR = 0x10;
    private static final int ALL_FLAGS = 0x1f;
    private static final Map<Integer, Kind> VERSION_1 =
            Map.of(0x04, Kind.WRITE, 0x03, Kind.READ, 0x07, Kind.FETCH_ADD, 0x06, Kind.COMPARE_SWAP, 0x02, Kind.SEND);
    private static final Map<Integer, Kind> VERSION_2 =
            Map.of(0x21, Kind.WRITE, 0x02, Kind.READ, 0x05, Kind.FETCH_ADD, 0x04, Kind.COMPARE_SWAP, 0x60, Kind.SEND);

    private static final int COMPLETION_BYTES = 32;
    private static final int COMPLETION_SLACK = 100;
    private static final int COLOUR_WORD = 28;
    private static final int ERROR = 0x02;
    private static final int TYPE_RECEIVED = 1;
    private static final int TYPE_BY_MSN = 2;
    private static final int TYPE_BY_INDEX = 3;
    private static final int SEND_WITH_IMMEDIATE = 2;
    private static final int MSN_MASK = 0xffffff;

    private long msnReported;

    public IonicQueues(Arena arena, QueueConfig config) {
        super(
                config,
                slots(
                        arena,
                        config,
                        Math.max(
                                config.sizes().sendEntries() - 1, config.sizes().requests())),
                slots(arena, config, config.sizes().receives()),
                completions(
                        arena,
                        config,
                        config.collapsed() ? 1 : depthFor(config.sizes().requests()),
                        1),
                completions(arena, config, depthFor(config.sizes().receives()), 2));
        msnReported = config.start();
        send.fillWithStaleBytes();
        for (long position = send.start; position < send.start + send.depth; position++) {
            // Every slot has the colour of the lap before.
            send.entry(position).set(ValueLayout.JAVA_BYTE, 11, (byte) (send.parity(position) * COLOUR));
        }
    }

    @Override
    public Map<String, Long> properties() {
        return Map.of("firmware", (long) config.firmware());
    }

    @Override
    Ring share(RingMemory ring) {
        return ring.share(true, false);
    }

    @Override
    int sendCapacity() {
        return send.depth - 1;
    }

    @Override
    long progress(RingMemory ring, long known) throws Fault {
        long doorbell = ring.doorbell(LITTLE_ENDIAN);
        if (doorbell == 0) {
            return 0;
        }
        expect(doorbell & ~0xffffL, (long) ring.id << 24, "the doorbell's queue number");
        long index = doorbell & 0xffff;
        expect(index, ring.slot(index), "the doorbell's index, which must be wrapped,");
        return (index - known) & (ring.depth - 1);
    }

    @Override
    void decode(Wqe request, long available) throws Fault {
        ByteBuffer entry = send.read(request.position, 1);
        int flags = Short.toUnsignedInt(entry.getShort(10));
        expect(flags & COLOUR, send.parity(request.position) == 0 ? COLOUR : 0, "the request's colour");
        expect(flags, flags & ALL_FLAGS, "the request's flags");
        expect(slotIn(send, entry), send.slot(request.position), "the request's slot index");
        request.opcode = u8(entry, 8);
        Kind kind = (config.firmware() == 1 ? VERSION_1 : VERSION_2).get(request.opcode);
        if (kind == null) {
            throw unknownOpcode(request.opcode);
        }
        request.kind = kind;
        request.signalled = (flags & SIGNALLED) != 0;
        request.fenced = (flags & FENCE) != 0;
        request.immediate = entry.getInt(12);
        request.remoteAddress = entry.getLong(16);
        request.rkey = entry.getInt(24);
        int pieces = u8(entry, 9);
        if ((flags & INLINE) != 0) {
            expect(pieces, 0, "an inline request's scatter count");
            request.length = u32(entry, 28);
            request.inline = bytes(entry, DATA, request.length);
        } else if (kind.isAtomic()) {
            expect(pieces, 1, "an atomic's scatter count");
            decodeAtomic(request, entry);
        } else if (pieces != 0 || u32(entry, 28) != 0) {
            expect(pieces, 1, "the request's scatter count");
            request.length = u32(entry, 28);
            request.local = scatterEntry(entry, DATA);
            expect(request.local.length(), request.length, "the scatter entry's length");
        }
    }

    @Override
    Sge decodeReceive(long position) throws Fault {
        ByteBuffer entry = receive.read(position, 1);
        expect(slotIn(receive, entry), receive.slot(position), "the receive's slot index");
        expect(u32(entry, 8), 1 << 16, "the receive's opcode, scatter count and flags");
        Sge buffer = scatterEntry(entry, DATA);
        expect(u32(entry, 12), buffer.length(), "the receive's total length");
        return buffer;
    }

    /** What the NIC finds wrong by itself names a slot, the rest an MSN. Flushing later WQEs is left to software. */
    @Override
    void report(Wqe request, @Nullable Status error, boolean first) {
        if (!first) {
            return;
        }
        if (error == null || !isLocal(error) || sendCompletions.isCollapsed()) {
            reportMsn(request.number + 1, error);
            return;
        }
        if (msnReported < request.number && hasRoomForTwo()) {
            reportMsn(request.number, null);
        }
        ByteBuffer entry = completion(sendCompletions, TYPE_BY_INDEX, error);
        sendCompletions.write(entry.putLong(16, Long.reverseBytes(send.slot(request.position))));
    }

    @Override
    ByteBuffer encodeReceive(long position, long length, int immediate, @Nullable Status error) {
        ByteBuffer entry = completion(receiveCompletions, TYPE_RECEIVED, error)
                .putLong(0, Long.reverseBytes(receive.slot(position)))
                .putInt(8, SEND_WITH_IMMEDIATE << 24)
                .putInt(20, immediate);
        return error == null ? entry.putInt(24, (int) length) : entry;
    }

    private boolean hasRoomForTwo() {
        return sendCompletions.produced() - sendCompletions.consumed() + 2 <= sendCompletions.memory.depth;
    }

    private void reportMsn(long msn, @Nullable Status error) {
        msnReported = msn;
        sendCompletions.write(completion(sendCompletions, TYPE_BY_MSN, error).putInt(4, (int) msn & MSN_MASK));
    }

    private void decodeAtomic(Wqe request, ByteBuffer entry) {
        request.operand = entry.getLong(28);
        request.expected = entry.getLong(36);
        request.local = config.firmware() == 1
                ? scatterEntry(entry, 48)
                : new Sge(entry.getLong(48), entry.getInt(44), Long.BYTES);
        request.length = request.local.length();
    }

    private static Sge scatterEntry(ByteBuffer entry, int offset) {
        return new Sge(entry.getLong(offset), entry.getInt(offset + 12), u32(entry, offset + 8));
    }

    /** The one little-endian field. Software may leave it unwrapped. */
    private static long slotIn(RingMemory ring, ByteBuffer entry) {
        return Long.reverseBytes(entry.getLong(0)) & (ring.depth - 1);
    }

    private ByteBuffer completion(CompletionRing ring, int type, @Nullable Status error) {
        int word = colourWord(ring.memory, ring.produced(), send.id, type);
        return ring.memory
                .blankEntry()
                .putInt(24, error == null ? 0 : status(error))
                .putInt(COLOUR_WORD, error == null ? word : word | ERROR);
    }

    private static int colourWord(RingMemory ring, long position, int number, int type) {
        return number << 8 | type << 5 | (ring.parity(position) ^ 1);
    }

    private static boolean isLocal(Status error) {
        return switch (error) {
            case LOCAL_LENGTH, LOCAL_OPERATION, LOCAL_PROTECTION, MEMORY_MANAGEMENT, FLUSHED -> true;
            default -> false;
        };
    }

    private static int status(Status error) {
        return switch (error) {
            case LOCAL_LENGTH -> 1;
            case LOCAL_OPERATION -> 2;
            case LOCAL_PROTECTION -> 3;
            case FLUSHED -> 4;
            case MEMORY_MANAGEMENT -> 5;
            case BAD_RESPONSE -> 6;
            case LOCAL_ACCESS -> 7;
            case REMOTE_INVALID_REQUEST -> 8;
            case REMOTE_ACCESS -> 9;
            case REMOTE_OPERATION -> 10;
            case RETRIES_EXCEEDED -> 11;
            case RECEIVER_NOT_READY -> 12;
            case REMOTE_ABORT, GENERAL -> 13;
        };
    }

    private static int depthFor(int completions) {
        return RingMemory.powerOfTwoAbove(completions + COMPLETION_SLACK);
    }

    private static RingMemory slots(Arena arena, QueueConfig config, int above) {
        int depth = Math.max(LEAST_SLOTS, RingMemory.powerOfTwoAbove(above));
        return new RingMemory(arena, BIG_ENDIAN, depth, SLOT, config.number(), config.start());
    }

    private static CompletionRing completions(Arena arena, QueueConfig config, int depth, int idOffset) {
        RingMemory memory =
                new RingMemory(arena, BIG_ENDIAN, depth, COMPLETION_BYTES, config.number() + idOffset, config.start());
        return new CompletionRing(
                arena,
                memory,
                COLOUR_WORD,
                position -> memory.blankEntry()
                        .putInt(4, (int) (position + 1) & MSN_MASK)
                        .putInt(COLOUR_WORD, colourWord(memory, position, config.number(), TYPE_BY_MSN)));
    }
}
