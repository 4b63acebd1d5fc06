package dev.gda.bnxt;

import static dev.gda.ring.Fields.HOST64;
import static dev.gda.ring.Fields.LE64;
import static dev.gda.ring.Fields.pair;

import dev.gda.api.QueuePairOptions;
import dev.gda.api.Status;
import dev.gda.api.base.AbstractDevice;
import dev.gda.ring.Barriers;
import dev.gda.ring.Cursor;
import dev.gda.ring.Ring;
import dev.gda.ring.RingQueuePair;
import dev.gda.ring.Rings;
import dev.gda.ring.Unchecked;
import java.lang.foreign.MemorySegment;
import java.lang.invoke.MethodHandles;
import java.util.List;

/**
 * Writes a Thor2 send ring in variable mode. A WQE is two 16-byte header slots and then a scatter entry or inline
 * data, and may straddle the ring's end. Each also gets an entry in the MSN table, from which the NIC retransmits.
 * Every field is little-endian.
 */
final class BnxtQueuePair extends RingQueuePair {
    static final String FAMILY = "bnxt";

    private static final MemorySegment MEMORY = Unchecked.memory(MethodHandles.lookup());

    /** A property of the rings: how many send WQEs finished before their start, not wrapped. */
    private static final String REQUESTS_BEFORE = "requests.before";

    static final int SLOT = BnxtReceives.SLOT;
    static final int WRITE = 0x04;
    static final int READ = 0x06;

    private static final int HEADER_SLOTS = 2;
    private static final int LONG_SLOTS = HEADER_SLOTS + 1;
    private static final int MAX_SLOTS = 1 << 16;

    private static final int SEND_WITH_IMMEDIATE = 0x01;
    private static final int COMPARE_SWAP = 0x08;
    private static final int FETCH_ADD = 0x0b;

    // These lie in the second byte of a WQE, above the opcode.
    private static final int WANTS_COMPLETION = 0x01 << 8;
    private static final int FENCE = 0x04 << 8;
    private static final int INLINE = 0x10 << 8;

    private static final long PSN_MASK = 0xffffff;
    private static final int NEXT_PSN_SHIFT = 24;
    private static final int START_SLOT_SHIFT = 48;

    private final MemorySegment entries;
    private final MemorySegment table;
    private final long base;
    private final long tableBase;
    private final long doorbell;
    private final BnxtCompletions completions;
    private final int depth;
    private final int tableSize;
    private final long requestsBefore;
    private final int counterPeriod;

    private int producer;
    private int tableIndex;
    private long nameAndEpoch;
    private long psn;
    private int mtuShift;

    BnxtQueuePair(AbstractDevice device, Rings rings, QueuePairOptions options) {
        super(FAMILY, device, rings, new BnxtReceives(rings), options);
        Ring send = rings.send();
        entries = send.entries();
        table = rings.table();
        depth = send.depth();
        tableSize = (int) (table.byteSize() / Long.BYTES);
        int requests = requestsInFlight(options);
        int longest =
                slotsOfInline(Math.max(MESSAGE_LIMIT, device.capabilities().inlineLimit()));
        requireShape(
                send.stride() == SLOT && depth <= MAX_SLOTS && depth >= longest,
                "a send ring must be at most 65536 16-byte slots, and hold a request");
        requireShape(tableSize >= requests, "the MSN table must have an entry for each outstanding request");
        requireShape(rings.receive().stride() >= BnxtReceives.ENTRY, "a receive entry must have three slots");
        requireShape(
                rings.sendCompletions().stride() == BnxtCompletions.ENTRY
                        && rings.receiveCompletions().stride() == BnxtCompletions.ENTRY,
                "completions must have 32 bytes");
        base = Unchecked.baseOf(entries, SLOT);
        tableBase = Unchecked.baseOf(table, Long.BYTES);
        doorbell = Unchecked.baseOf(send.doorbell(), Long.BYTES);
        completions = new BnxtCompletions(rings.sendCompletions());
        Cursor start = new Cursor(send);
        producer = start.slot();
        nameAndEpoch = BnxtDoorbell.nameOf(send, BnxtDoorbell.SEND) | (start.lap() == 0 ? 0 : BnxtDoorbell.EPOCH);
        requestsBefore = rings.properties().getOrDefault(REQUESTS_BEFORE, 0L);
        tableIndex = (int) (requestsBefore % tableSize);
        // Drivers disagree on whether the NIC's WQE counter wraps at the ring's slots or at its WQEs. A power
        // of two that divides both is right either way.
        int common = Integer.highestOneBit(requests) * 2;
        counterPeriod = depth % common == 0 ? common : depth;
    }

    static int slotsOfInline(int bytes) {
        return HEADER_SLOTS + (bytes + SLOT - 1) / SLOT;
    }

    @Override
    protected void onConnected(Rings rings) {
        psn = rings.firstPsn() & PSN_MASK;
        mtuShift = Integer.numberOfTrailingZeros(rings.pathMtu());
    }

    /** In the order in which bnxt.h reads them. */
    @Override
    protected List<Long> kernelParameters() {
        return List.of(requestsBefore, (long) counterPeriod, 1L << mtuShift, psn);
    }

    @Override
    @SuppressWarnings("RedundantOverride") // see the overridden method
    public void putLong(long value, long remoteAddress, int rkey, int options) {
        super.putLong(value, remoteAddress, rkey, options);
    }

    @Override
    protected void writePut(long localAddress, int lkey, long remoteAddress, int rkey, long bytes, int flags) {
        scatterEntry(localAddress, lkey, bytes);
        writeTransfer(WRITE, HEADER_SLOTS + 1, remoteAddress, rkey, bytes, flags);
    }

    @Override
    protected void writeGet(long localAddress, int lkey, long remoteAddress, int rkey, long bytes, int flags) {
        scatterEntry(localAddress, lkey, bytes);
        writeTransfer(READ, HEADER_SLOTS + 1, remoteAddress, rkey, bytes, flags);
    }

    @Override
    protected void writeInline(MemorySegment source, long offset, long remoteAddress, int rkey, int bytes, int flags) {
        copyWrapping(source, offset, entries, offsetOf(HEADER_SLOTS), bytes);
        writeTransfer(WRITE | INLINE, slotsOfInline(bytes), remoteAddress, rkey, bytes, flags);
    }

    /** Unrolled for a WQE with which neither the ring nor the table wraps. */
    @Override
    protected void writeLong(long value, long remoteAddress, int rkey, int flags) {
        int first = producer;
        int index = tableIndex;
        if (first + LONG_SLOTS >= depth || index + 1 >= tableSize) {
            writeLongWrapping(value, remoteAddress, rkey, flags);
            return;
        }
        long entry = nextTableEntry(first, 1);
        producer = first + LONG_SLOTS;
        tableIndex = index + 1;
        long at = Unchecked.address(base, (long) first * SLOT);
        // Before the stores, since the JIT must reload every field after a store by address.
        long inTable = tableAddress(index);
        MEMORY.set(LE64, at, header(WRITE | INLINE, LONG_SLOTS, flags));
        MEMORY.set(LE64, at + 8, Long.BYTES);
        MEMORY.set(LE64, at + SLOT, remoteAddress);
        MEMORY.set(LE64, at + SLOT + 8, pair(0, rkey));
        MEMORY.set(HOST64, at + 2 * SLOT, value);
        MEMORY.set(LE64, inTable, entry);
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
        header(swaps ? COMPARE_SWAP : FETCH_ADD, HEADER_SLOTS + 1, flags, rkey, remoteAddress);
        slot(1, value, expected);
        scatterEntry(localAddress, lkey, Long.BYTES);
        finish(HEADER_SLOTS + 1, 1);
    }

    @Override
    protected void writeSend(int immediate, MemorySegment payload, long offset, int bytes, int flags) {
        copyWrapping(payload, offset, entries, offsetOf(HEADER_SLOTS), bytes);
        header(SEND_WITH_IMMEDIATE | (bytes == 0 ? 0 : INLINE), slotsOfInline(bytes), flags, immediate, bytes);
        slot(1, 0, 0);
        finish(slotsOfInline(bytes), packets(bytes));
    }

    /** Writes the header slots of a write or a read whose other slots are in place. */
    void writeTransfer(int opcode, int slots, long remoteAddress, int rkey, long bytes, int flags) {
        header(opcode, slots, flags, 0, bytes);
        slot(1, remoteAddress, pair(0, rkey));
        finish(slots, packets(bytes));
    }

    @Override
    protected void ring() {
        long value = nameAndEpoch | producer;
        Barriers.toDevice(); // see BnxtDoorbell
        Barriers.storeDoorbell(MEMORY, doorbell, value);
    }

    @Override
    protected void reap() {
        drain(completions);
    }

    @Override
    protected boolean complete() {
        long finished = finishedUpTo(completions.counter());
        if (completions.isFailure()) {
            fail();
        } else if (completions.type() != BnxtCompletions.SEND || finished == completed() || finished > written()) {
            failInconsistent("fits no outstanding request: " + completions);
        } else {
            retire(finished);
        }
        return true;
    }

    /** The NIC keeps overwriting the one entry. The status is read last, since a failure's counter means a slot. */
    @Override
    protected void completeCollapsed() {
        long finished = finishedUpTo(completions.counter());
        completions.reload();
        if (completions.isFailure()) {
            fail();
        } else if (finished <= written()) {
            retire(finished);
        }
    }

    private long finishedUpTo(int counter) {
        return completed() + Math.floorMod(counter - requestsBefore - completed(), counterPeriod);
    }

    private void fail() {
        Status status = completions.sendStatus();
        // A flush may have overwritten the failure that caused it, so it says nothing of earlier WQEs.
        long request = status == Status.FLUSHED ? completed() : requestStartingAt(completions.counter());
        failRequest(request, status, completions.describeError());
    }

    /** Looks a slot up in the MSN table. If no outstanding WQE starts there, the oldest takes the blame. */
    private long requestStartingAt(int slot) {
        for (long request = completed(); request < written(); request++) {
            if (table.getAtIndex(LE64, (requestsBefore + request) % tableSize) >>> START_SLOT_SHIFT == slot) {
                return request;
            }
        }
        return completed();
    }

    private void writeLongWrapping(long value, long remoteAddress, int rkey, int flags) {
        MEMORY.set(HOST64, addressOf(HEADER_SLOTS), value);
        writeTransfer(WRITE | INLINE, LONG_SLOTS, remoteAddress, rkey, Long.BYTES, flags);
    }

    private void header(int opcode, int slots, int flags, int keyOrImmediate, long lengthOrAddress) {
        slot(0, pair(keyOrImmediate, header(opcode, slots, flags)), lengthOrAddress);
    }

    private static int header(int opcode, int slots, int flags) {
        int wanted = wqeFlags(flags, WANTS_COMPLETION, FENCE);
        return slots << 16 | wanted | opcode;
    }

    private void scatterEntry(long address, int key, long bytes) {
        slot(HEADER_SLOTS, address, pair((int) bytes, key));
    }

    private void slot(int ofRequest, long first, long second) {
        long at = addressOf(ofRequest);
        MEMORY.set(LE64, at, first);
        MEMORY.set(LE64, at + 8, second);
    }

    /** Enters the WQE in the MSN table, and counts it. No index is ever stored out of range, even in a race. */
    private void finish(int slots, long packets) {
        int first = producer;
        int index = tableIndex;
        tableIndex = index + 1 == tableSize ? 0 : index + 1;
        if (first + slots < depth) {
            producer = first + slots;
        } else {
            producer = first + slots - depth;
            nameAndEpoch ^= BnxtDoorbell.EPOCH;
        }
        MEMORY.set(LE64, tableAddress(index), nextTableEntry(first, packets));
    }

    /** Takes sequence numbers for a WQE, and returns its entry. */
    private long nextTableEntry(int firstSlot, long packets) {
        long firstPsn = psn;
        long nextPsn = (firstPsn + packets) & PSN_MASK;
        psn = nextPsn;
        return (long) firstSlot << START_SLOT_SHIFT | nextPsn << NEXT_PSN_SHIFT | firstPsn;
    }

    private long tableAddress(int index) {
        return Unchecked.address(tableBase, (long) index * Long.BYTES);
    }

    private long packets(long bytes) {
        return bytes == 0 ? 1 : ((bytes - 1) >> mtuShift) + 1;
    }

    private long addressOf(int slotOfRequest) {
        return Unchecked.address(base, offsetOf(slotOfRequest));
    }

    private long offsetOf(int slotOfRequest) {
        int slot = producer + slotOfRequest;
        return (long) (slot < depth ? slot : slot - depth) * SLOT;
    }
}
