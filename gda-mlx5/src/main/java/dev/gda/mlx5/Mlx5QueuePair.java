package dev.gda.mlx5;

import static dev.gda.ring.Fields.BE32;
import static dev.gda.ring.Fields.BE64;
import static dev.gda.ring.Fields.HOST64;
import static dev.gda.ring.Fields.LE64;
import static dev.gda.ring.Fields.pair;
import static java.lang.foreign.ValueLayout.JAVA_BYTE;

import dev.gda.api.QueuePairOptions;
import dev.gda.api.Status;
import dev.gda.api.base.AbstractDevice;
import dev.gda.ring.Barriers;
import dev.gda.ring.Ring;
import dev.gda.ring.RingQueuePair;
import dev.gda.ring.Rings;
import dev.gda.ring.Unchecked;
import java.lang.foreign.MemorySegment;
import java.lang.invoke.MethodHandles;

/**
 * Writes a ConnectX send ring. A WQE starts on a 64-byte block and is a series of 16-byte segments, the control
 * segment first. Every field is big-endian. Blocks are reused uncleared, so reserved fields are stored too.
 */
final class Mlx5QueuePair extends RingQueuePair {
    static final String FAMILY = "mlx5";

    private static final MemorySegment MEMORY = Unchecked.memory(MethodHandles.lookup());

    private static final int BLOCK = 64;
    private static final int SEGMENT = 16;
    private static final int SEGMENTS_PER_BLOCK = BLOCK / SEGMENT;
    private static final int SEGMENT_COUNT_OFFSET = 7;
    private static final int INDEX_MASK = 0xffff;

    private static final int WRITE = 0x08;
    private static final int SEND_WITH_IMMEDIATE = 0x0b;
    private static final int READ = 0x10;
    private static final int COMPARE_SWAP = 0x11;
    private static final int FETCH_ADD = 0x12;

    private static final int WANTS_COMPLETION = 0x08;
    private static final int FENCE = 0x80;
    private static final int INLINE = 0x80000000;

    private final MemorySegment entries;
    private final long base;
    private final long record;
    private final long doorbell;
    private final Mlx5Completions completions;
    private final int number;
    private final long numberField;
    private final int blockMask;

    // Both count blocks, and wrap: the next to write, and the first of the oldest outstanding WQE.
    private int producer;
    private int oldest;

    /** The first 8 bytes of the latest WQE, which are also its doorbell. */
    private long lastControl;

    Mlx5QueuePair(AbstractDevice device, Rings rings, QueuePairOptions options) {
        super(FAMILY, device, rings, new Mlx5Receives(rings), options);
        Ring send = rings.send();
        requireShape(
                send.stride() == BLOCK && isPowerOfTwo(send) && send.depth() <= INDEX_MASK + 1,
                "a send ring must be a power of two of 64-byte blocks, 65536 at most");
        requireShape(
                rings.receive().stride() % SEGMENT == 0 && isPowerOfTwo(rings.receive()),
                "a receive ring must be a power of two of entries, made of 16-byte segments");
        requireShape(
                Mlx5Completions.canRead(rings.sendCompletions()) && Mlx5Completions.canRead(rings.receiveCompletions()),
                "completions must have 64 or 128 bytes");
        entries = send.entries();
        base = Unchecked.baseOf(entries, BLOCK);
        record = Unchecked.baseOf(send.record(), Integer.BYTES);
        doorbell = Unchecked.baseOf(send.doorbell(), Long.BYTES);
        completions = new Mlx5Completions(rings.sendCompletions());
        number = send.id();
        numberField = (long) number << 8;
        blockMask = send.depth() - 1;
        producer = (int) send.start();
        oldest = producer;
    }

    static int blocksOfInlineWrite(int bytes) {
        return blocks(2 + inlineSegments(bytes));
    }

    @Override
    @SuppressWarnings("RedundantOverride") // see the overridden method
    public void putLong(long value, long remoteAddress, int rkey, int options) {
        super.putLong(value, remoteAddress, rkey, options);
    }

    @Override
    protected void writePut(long localAddress, int lkey, long remoteAddress, int rkey, long bytes, int flags) {
        writeTransfer(WRITE, localAddress, lkey, remoteAddress, rkey, bytes, flags);
    }

    @Override
    protected void writeGet(long localAddress, int lkey, long remoteAddress, int rkey, long bytes, int flags) {
        writeTransfer(READ, localAddress, lkey, remoteAddress, rkey, bytes, flags);
    }

    @Override
    protected void writeInline(MemorySegment source, long offset, long remoteAddress, int rkey, int bytes, int flags) {
        long at = nextBlock();
        remoteSegment(at, remoteAddress, rkey);
        inlineSegment(at + 2 * SEGMENT, source, offset, bytes);
        finish(at, WRITE, 2 + inlineSegments(bytes), flags, 0);
    }

    @Override
    protected void writeLong(long value, long remoteAddress, int rkey, int flags) {
        long at = nextBlock();
        remoteSegment(at, remoteAddress, rkey);
        MEMORY.set(BE32, at + 2 * SEGMENT, INLINE | Long.BYTES);
        MEMORY.set(HOST64, at + 2 * SEGMENT + Integer.BYTES, value);
        finish(at, WRITE, 3, flags, 0);
    }

    @Override
    protected void writeAtomic(
            boolean swaps,
            long localAddress,
            int lkey,
            long remoteAddress,
            int rkey,
            long expected,
            long value,
            int flags) {
        long at = nextBlock();
        remoteSegment(at, remoteAddress, rkey);
        MEMORY.set(BE64, at + 2 * SEGMENT, value);
        MEMORY.set(BE64, at + 2 * SEGMENT + 8, expected);
        finish(
                at,
                swaps ? COMPARE_SWAP : FETCH_ADD,
                3 + pointerSegment(at + 3 * SEGMENT, localAddress, lkey, Long.BYTES),
                flags,
                0);
    }

    @Override
    protected void writeSend(int immediate, MemorySegment payload, long offset, int bytes, int flags) {
        long at = nextBlock();
        inlineSegment(at + SEGMENT, payload, offset, bytes);
        finish(at, SEND_WITH_IMMEDIATE, 1 + inlineSegments(bytes), flags, immediate);
    }

    @Override
    protected void ring() {
        long register = doorbell;
        long control = lastControl;
        Barriers.storeRecord(MEMORY, record, producer & INDEX_MASK);
        // The register is write-combining memory: its store could pass the record's, and could linger in the CPU until
        // after another thread has rung.
        Barriers.flush();
        Barriers.storeDoorbell(MEMORY, register, control);
        Barriers.flush();
    }

    @Override
    protected void reap() {
        drain(completions);
    }

    @Override
    protected boolean complete() {
        int kind = completions.kind();
        int index = oldest + ((completions.index() - oldest) & INDEX_MASK);
        long request = requestStartingAt(index);
        if ((kind != Mlx5Completions.SEND_DONE && kind != Mlx5Completions.SEND_ERROR)
                || completions.queuePair() != number
                || request < 0) {
            failInconsistent("fits no outstanding request: " + completions);
        } else if (kind == Mlx5Completions.SEND_ERROR) {
            failRequest(request, completions.status(), completions.describeError());
        } else if (completions.carriesPayload() && !deliverPayload(index)) {
            failRequest(request, Status.LOCAL_PROTECTION, "its result came in the completion, and has nowhere to go");
        } else {
            oldest = index + blocks(segmentsAt(index));
            retire(request + 1);
        }
        return true;
    }

    /** Returns the number of the outstanding WQE whose first block has this index, or -1. */
    private long requestStartingAt(int index) {
        int distance = index - oldest;
        if (distance >= producer - oldest) {
            return -1;
        }
        if (producer - oldest == written() - completed()) {
            return completed() + distance; // all have one block
        }
        // The NIC never changes a WQE, so the ring itself remembers their sizes.
        long request = completed();
        int block = oldest;
        for (; block - oldest < distance; request++) {
            block += Math.max(1, blocks(segmentsAt(block))); // threads that race may leave a block unwritten
        }
        return block == index ? request : -1;
    }

    /** A read or an atomic ends with the pointer segment that says where its result belongs. */
    private boolean deliverPayload(int index) {
        int opcode = entries.get(JAVA_BYTE, offsetOf(index) + 3);
        int segments = segmentsAt(index);
        if (opcode < READ || segments < 3) {
            return true;
        }
        long pointer = offsetOf(index) + (segments - 1L) * SEGMENT;
        int bytes = opcode == READ ? completions.bytes() : Long.BYTES;
        return bytes >= 0
                && bytes <= Math.min(entries.get(BE32, pointer), completions.payloadRoom())
                && scatter(
                        completions.entries(),
                        completions.payloadOffset(),
                        bytes,
                        entries.get(BE64, pointer + 8),
                        entries.get(BE32, pointer + 4));
    }

    private void writeTransfer(
            int opcode, long localAddress, int lkey, long remoteAddress, int rkey, long bytes, int flags) {
        long at = nextBlock();
        remoteSegment(at, remoteAddress, rkey);
        finish(at, opcode, 2 + pointerSegment(at + 2 * SEGMENT, localAddress, lkey, bytes), flags, 0);
    }

    private void remoteSegment(long request, long address, int key) {
        MEMORY.set(BE64, request + SEGMENT, address);
        MEMORY.set(BE64, request + SEGMENT + 8, pair(key, 0));
    }

    /** Returns how many segments it wrote: none for 0 bytes, since a length of 0 would stand for 2 GiB. */
    private int pointerSegment(long at, long address, int key, long bytes) {
        if (bytes == 0) {
            return 0;
        }
        MEMORY.set(BE64, at, pair((int) bytes, key));
        MEMORY.set(BE64, at + 8, address);
        return 1;
    }

    private void inlineSegment(long at, MemorySegment source, long offset, int bytes) {
        if (bytes > 0) {
            MEMORY.set(BE32, at, INLINE | bytes);
            copyWrapping(source, offset, entries, at - base + Integer.BYTES, bytes);
        }
    }

    /** Writes the control segment, and only then counts the WQE. */
    private void finish(long at, int opcode, int segments, int flags, int immediate) {
        long control = Long.reverseBytes((long) (producer & INDEX_MASK) << 40 | (numberField + pair(opcode, segments)));
        int wanted = wqeFlags(flags, WANTS_COMPLETION, FENCE);
        MEMORY.set(LE64, at, control);
        MEMORY.set(BE64, at + 8, pair(wanted, immediate));
        lastControl = control;
        producer += blocks(segments);
    }

    private long nextBlock() {
        return Unchecked.address(base, offsetOf(producer));
    }

    private long offsetOf(int index) {
        return (long) (index & blockMask) * BLOCK;
    }

    private int segmentsAt(int index) {
        return entries.get(JAVA_BYTE, offsetOf(index) + SEGMENT_COUNT_OFFSET);
    }

    private static int inlineSegments(int bytes) {
        return bytes == 0 ? 0 : (Integer.BYTES + bytes + SEGMENT - 1) / SEGMENT;
    }

    private static int blocks(int segments) {
        return (segments + SEGMENTS_PER_BLOCK - 1) / SEGMENTS_PER_BLOCK;
    }
}
