package dev.gda.proxy.ring;

import static java.lang.foreign.ValueLayout.JAVA_INT;
import static java.lang.foreign.ValueLayout.JAVA_LONG;

import dev.gda.proxy.layout.RingLayout;
import java.lang.foreign.MemorySegment;
import java.lang.invoke.VarHandle;

/** Memory in the form of {@link RingLayout}. Its sizes are kept here, since producers can overwrite the ring's own. */
public final class RingBuffer {
    private static final VarHandle WORD = JAVA_LONG.varHandle().withInvokeExactBehavior();

    public final MemorySegment memory;
    public final long firstSlot;
    public final int slots;
    public final int queuePairs;
    public final int counters;
    private final long countersOffset;
    private final long commandsOffset;

    /** The memory is zeroed, and holds {@link #bytes}. */
    public RingBuffer(MemorySegment memory, int slots, int queuePairs, int counters) {
        this.memory = memory;
        this.slots = slots;
        this.queuePairs = queuePairs;
        this.counters = counters;
        this.countersOffset = RingLayout.countersOffset(queuePairs);
        this.commandsOffset = RingLayout.commandsOffset(queuePairs, counters);
        this.firstSlot = memory.asSlice(commandsOffset, slots * RingLayout.COMMAND_BYTES, RingLayout.COMMAND_BYTES)
                .address();
        memory.set(JAVA_INT, RingLayout.RING_MAGIC, RingLayout.MAGIC);
        memory.set(JAVA_INT, RingLayout.RING_VERSION, RingLayout.VERSION);
        memory.set(JAVA_INT, RingLayout.RING_SLOTS, slots);
        memory.set(JAVA_INT, RingLayout.RING_QUEUE_PAIRS, queuePairs);
        memory.set(JAVA_INT, RingLayout.RING_COUNTERS, counters);
        memory.set(JAVA_LONG, RingLayout.RING_COUNTERS_OFFSET, countersOffset);
        memory.set(JAVA_LONG, RingLayout.RING_COMMANDS_OFFSET, commandsOffset);
    }

    public static long bytes(int slots, int queuePairs, int counters) {
        return RingLayout.commandsOffset(queuePairs, counters) + slots * RingLayout.COMMAND_BYTES;
    }

    public long slot(long sequence) {
        return commandsOffset + ((sequence - 1) & (slots - 1)) * RingLayout.COMMAND_BYTES;
    }

    public long counter(int index) {
        return countersOffset + (long) index * Long.BYTES;
    }

    public long get(long offset) {
        return memory.get(JAVA_LONG, offset);
    }

    public void set(long offset, long value) {
        memory.set(JAVA_LONG, offset, value);
    }

    public long acquire(long offset) {
        return (long) WORD.getAcquire(memory, offset);
    }

    public void release(long offset, long value) {
        WORD.setRelease(memory, offset, value);
    }

    /** Writes the fields that all commands have, and returns the slot. */
    public long write(long sequence, long header, long remoteAddress, int remoteKey, int localKey) {
        long slot = slot(sequence);
        set(slot + RingLayout.HEADER, header);
        set(slot + RingLayout.REMOTE_ADDRESS, remoteAddress);
        set(slot + RingLayout.REMOTE_KEY, Integer.toUnsignedLong(remoteKey) | (long) localKey << Integer.SIZE);
        return slot;
    }

    public void writeTransfer(long slot, long localAddress, long bytes) {
        set(slot + RingLayout.LOCAL_ADDRESS, localAddress);
        set(slot + RingLayout.LENGTH, bytes);
    }

    public void writeAtomic(long slot, long localAddress, long compare, long operand) {
        set(slot + RingLayout.LOCAL_ADDRESS, localAddress);
        set(slot + RingLayout.OPERAND, operand);
        set(slot + RingLayout.COMPARE, compare);
    }

    public void writeInline(long slot, MemorySegment source, long offset, int bytes) {
        MemorySegment.copy(source, offset, memory, slot + RingLayout.INLINE, bytes);
    }

    /** Proxy thread only. */
    public void reportError(long word) {
        if (get(RingLayout.RING_ERROR) == 0) {
            release(RingLayout.RING_ERROR, word);
        }
    }
}
