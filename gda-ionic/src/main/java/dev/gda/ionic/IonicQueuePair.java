package dev.gda.ionic;

import static dev.gda.ionic.IonicWqe.DATA;
import static dev.gda.ionic.IonicWqe.HEADER;
import static dev.gda.ionic.IonicWqe.INDEX;
import static dev.gda.ionic.IonicWqe.KEY_AND_LENGTH;
import static dev.gda.ionic.IonicWqe.ONE_SCATTER_ENTRY;
import static dev.gda.ionic.IonicWqe.REMOTE_ADDRESS;
import static dev.gda.ionic.IonicWqe.scatterEntry;
import static dev.gda.ring.Fields.BE32;
import static dev.gda.ring.Fields.BE64;
import static dev.gda.ring.Fields.HOST64;
import static dev.gda.ring.Fields.LE64;
import static dev.gda.ring.Fields.pair;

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
import java.util.List;

/**
 * Writes a Pollara send ring: one WQE to a slot, coloured by lap. Every field but the slot's index is big-endian.
 */
final class IonicQueuePair extends RingQueuePair {
    static final String FAMILY = "ionic";

    private static final MemorySegment MEMORY = Unchecked.memory(MethodHandles.lookup());

    /** A property of the rings: the firmware's RDMA version, 1 or 2, which selects the opcodes. */
    static final String FIRMWARE = "firmware";

    private static final int FENCE = 0x01;
    private static final int INLINE = 0x04;
    private static final int WANTS_COMPLETION = 0x08;
    private static final int COLOUR = 0x10;

    private static final int ATOMIC_VALUE = 28;
    private static final int ATOMIC_EXPECTED = 36;
    private static final int ATOMIC_LKEY = 44;
    private static final int ATOMIC_RESULT = 48;

    private static final int MIN_STRIDE = 64;
    private static final int MAX_DEPTH = 1 << 16;
    private static final int MSN_MASK = 0xffffff;
    private static final long NO_FAILURE = Long.MAX_VALUE;

    private final MemorySegment entries;
    private final long base;
    private final long doorbell;
    private final IonicCompletions completions;
    private final int number;
    private final int mask;
    private final int stride;
    private final int start;

    // The two firmware versions use the same opcodes for different things.
    private final boolean firstVersion;
    private final int write;
    private final int fetchAdd;
    private final int compareSwap;

    /** Counts slots, and wraps. */
    private int producer;

    /** That of the producer's lap. */
    private int colour;

    // A local failure that is reported once the WQEs before it have been.
    private long failedRequest = NO_FAILURE;
    private int failedCode;

    IonicQueuePair(AbstractDevice device, Rings rings, QueuePairOptions options) {
        super(FAMILY, device, rings, new IonicReceives(rings), options);
        Ring send = rings.send();
        stride = send.stride();
        requireShape(isPowerOfTwo(send) && send.depth() <= MAX_DEPTH, "a send ring must be a power of two of slots");
        requireShape(
                stride % MIN_STRIDE == 0
                        && stride
                                >= Math.max(
                                        MIN_STRIDE, DATA + device.capabilities().inlineLimit()),
                "a send slot must have 64 bytes or more, and room for the inline data");
        requireShape(rings.receive().stride() >= DATA + 16, "a receive slot must have room for a scatter entry");
        requireShape(
                rings.sendCompletions().stride() == IonicCompletions.ENTRY
                        && rings.receiveCompletions().stride() == IonicCompletions.ENTRY,
                "completions must have 32 bytes");
        entries = send.entries();
        base = Unchecked.baseOf(entries, MIN_STRIDE);
        doorbell = Unchecked.baseOf(send.doorbell(), Long.BYTES);
        completions = new IonicCompletions(rings.sendCompletions());
        number = send.id();
        mask = send.depth() - 1;
        start = (int) send.start();
        producer = start;
        colour = (start & send.depth()) == 0 ? COLOUR : 0;
        firstVersion = rings.properties().getOrDefault(FIRMWARE, 2L) == 1;
        write = firstVersion ? 0x04 : 0x21;
        fetchAdd = firstVersion ? 0x07 : 0x05;
        compareSwap = firstVersion ? 0x06 : 0x04;
    }

    /** The firmware's version, for ionic.h. */
    @Override
    protected List<Long> kernelParameters() {
        return List.of(firstVersion ? 1L : 2L);
    }

    @Override
    @SuppressWarnings("RedundantOverride") // see the overridden method
    public void putLong(long value, long remoteAddress, int rkey, int options) {
        super.putLong(value, remoteAddress, rkey, options);
    }

    @Override
    protected void writePut(long localAddress, int lkey, long remoteAddress, int rkey, long bytes, int flags) {
        writeTransfer(write, localAddress, lkey, remoteAddress, rkey, bytes, flags);
    }

    @Override
    protected void writeGet(long localAddress, int lkey, long remoteAddress, int rkey, long bytes, int flags) {
        writeTransfer(firstVersion ? 0x03 : 0x02, localAddress, lkey, remoteAddress, rkey, bytes, flags);
    }

    @Override
    protected void writeInline(MemorySegment source, long offset, long remoteAddress, int rkey, int bytes, int flags) {
        long at = nextSlot();
        MemorySegment.copy(source, offset, entries, at - base + DATA, bytes);
        remote(at, remoteAddress, rkey, bytes);
        finish(at, write, INLINE, flags, 0);
    }

    @Override
    protected void writeLong(long value, long remoteAddress, int rkey, int flags) {
        // Fields first, since the JIT must reload each after a store by address.
        long at = nextSlot();
        int slot = producer & mask;
        long header = advance(write, INLINE, flags, 0);
        MEMORY.set(HOST64, at + DATA, value);
        remote(at, remoteAddress, rkey, Long.BYTES);
        publish(at, slot, header);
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
        long at = nextSlot();
        remote(at, remoteAddress, rkey, 0);
        MEMORY.set(BE64, at + ATOMIC_VALUE, value);
        MEMORY.set(BE64, at + ATOMIC_EXPECTED, expected);
        if (firstVersion) {
            MEMORY.set(BE32, at + ATOMIC_LKEY, 0);
            scatterEntry(MEMORY, at + ATOMIC_RESULT, localAddress, lkey, Long.BYTES);
        } else {
            MEMORY.set(BE32, at + ATOMIC_LKEY, lkey);
            MEMORY.set(BE64, at + ATOMIC_RESULT, localAddress);
        }
        finish(at, swaps ? compareSwap : fetchAdd, ONE_SCATTER_ENTRY, flags, 0);
    }

    @Override
    protected void writeSend(int immediate, MemorySegment payload, long offset, int bytes, int flags) {
        long at = nextSlot();
        MemorySegment.copy(payload, offset, entries, at - base + DATA, bytes);
        remote(at, 0, 0, bytes);
        finish(at, firstVersion ? 0x02 : 0x60, bytes == 0 ? 0 : INLINE, flags, immediate);
    }

    @Override
    protected void ring() {
        long value = IonicDoorbell.of(number, producer & mask);
        Barriers.toDevice();
        Barriers.storeDoorbell(MEMORY, doorbell, value);
    }

    @Override
    protected void reap() {
        drain(completions);
    }

    @Override
    protected boolean complete() {
        if (completions.queuePair() != number) {
            return true;
        }
        int type = completions.type();
        long request =
                type == IonicCompletions.BY_SLOT ? requestAt(completions.slot()) : requestAt(completions.msn() - 1);
        if (type == IonicCompletions.BY_SLOT && !completions.isError()) {
            return true; // it says that the NIC has read the WQE, not that the peer has it
        }
        if (type == IonicCompletions.BY_SLOT && completions.code() == IonicCompletions.FLUSHED) {
            flushed();
        } else if (request >= written() || (type != IonicCompletions.BY_SLOT && type != IonicCompletions.BY_MSN)) {
            failInconsistent("fits no outstanding request: " + completions);
            return false;
        } else if (type == IonicCompletions.BY_SLOT) {
            failedLocally(request, completions.code());
        } else if (completions.isError()) {
            retire(Math.min(request, failedRequest));
            fail(request, completions.code());
        } else {
            retire(Math.min(request + 1, failedRequest));
            reportLocalFailure();
        }
        return true;
    }

    /** The NIC keeps overwriting the one entry, so its MSN counts only between two looks that show no error. */
    @Override
    protected void completeCollapsed() {
        completions.reload();
        boolean hasMsn = completions.type() == IonicCompletions.BY_MSN;
        int msn = completions.msn();
        completions.reload();
        if (completions.isError()) {
            failCollapsed();
        } else if (hasMsn) {
            long finished = completed() + ((msn - start - (int) completed()) & MSN_MASK);
            if (finished <= written()) {
                retire(finished);
            }
        }
    }

    private void failCollapsed() {
        int code = completions.code();
        boolean byMsn = completions.type() == IonicCompletions.BY_MSN;
        long request = requestAt(byMsn ? completions.msn() - 1 : completions.slot());
        // A flush may have overwritten the failure that caused it, perhaps just now, so it says nothing of earlier
        // WQEs.
        if (code == IonicCompletions.FLUSHED || completions.code() != code || request >= written()) {
            request = completed();
        } else if (byMsn) {
            retire(request);
        }
        fail(request, code);
    }

    /** Such a failure can be reported ahead of earlier WQEs that are still on the wire. */
    private void failedLocally(long request, int code) {
        if (request < failedRequest) {
            failedRequest = request;
            failedCode = code;
        }
        reportLocalFailure();
    }

    private void reportLocalFailure() {
        if (failedRequest != NO_FAILURE) {
            for (long request = completed(); request < failedRequest; request++) {
                if ((entries.get(BE32, offsetOf(start + (int) request) + HEADER) & WANTS_COMPLETION) != 0) {
                    return; // its CQE is still to come
                }
            }
            fail(failedRequest, failedCode);
        }
    }

    private void flushed() {
        fail(completed(), IonicCompletions.FLUSHED);
    }

    private void fail(long request, int code) {
        if (failedRequest != NO_FAILURE && (failedRequest <= request || code == IonicCompletions.FLUSHED)) {
            request = failedRequest;
            code = failedCode;
        }
        Status status = IonicCompletions.statusOf(code);
        failUnordered(request, status, IonicCompletions.describe(code));
    }

    /** Returns the first WQE, from the oldest outstanding one on, that lies in this slot. */
    private long requestAt(int slot) {
        return completed() + ((slot - start - (int) completed()) & mask);
    }

    private void writeTransfer(
            int opcode, long localAddress, int lkey, long remoteAddress, int rkey, long bytes, int flags) {
        long at = nextSlot();
        remote(at, remoteAddress, rkey, bytes);
        scatterEntry(MEMORY, at + DATA, localAddress, lkey, bytes);
        finish(at, opcode, bytes == 0 ? 0 : ONE_SCATTER_ENTRY, flags, 0);
    }

    private void remote(long at, long address, int key, long bytes) {
        MEMORY.set(BE64, at + REMOTE_ADDRESS, address);
        MEMORY.set(BE64, at + KEY_AND_LENGTH, pair(key, (int) bytes));
    }

    /** Writes the header, and counts the WQE. */
    private void finish(long at, int opcode, int form, int flags, int immediate) {
        int slot = producer & mask;
        publish(at, slot, advance(opcode, form, flags, immediate));
    }

    /** Counts the WQE, and returns its header. */
    private long advance(int opcode, int form, int flags, int immediate) {
        int wanted = wqeFlags(flags, WANTS_COMPLETION, FENCE);
        long header = pair(opcode << 24 | form | wanted | colour, immediate);
        if ((++producer & mask) == 0) {
            colour ^= COLOUR;
        }
        return header;
    }

    private static void publish(long at, int slot, long header) {
        MEMORY.set(LE64, at + INDEX, slot);
        // A NIC that reads ahead may take the colour to mean that the rest of the slot is there.
        Barriers.toDevice();
        MEMORY.set(BE64, at + HEADER, header);
    }

    private long nextSlot() {
        return Unchecked.address(base, offsetOf(producer));
    }

    private long offsetOf(int index) {
        return (long) (index & mask) * stride;
    }
}
