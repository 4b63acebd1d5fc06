package dev.gda.proxy.ring;

import static java.lang.foreign.ValueLayout.JAVA_LONG;

import dev.gda.api.os.Libc;
import dev.gda.proxy.layout.RingLayout;
import java.lang.foreign.MemorySegment;

/**
 * Words of a ring's slots by address, for the commonest command: a segment's own checks would cost more than the rest of
 * it. Any number maps to a slot of the ring, and only those that its memory outlives come here: the proxy thread, which
 * closing a ring waits for, and a {@link ProxyQueuePair}, whose ring lasts until it is unreachable.
 */
public final class SlotWords {
    private static final long SLOT_ADDRESSES = (1L << 60) - RingLayout.COMMAND_BYTES;

    /** All of memory. Being constant, it costs nothing. */
    private static final MemorySegment MEMORY = Libc.memoryAt(0, Long.MAX_VALUE);

    private SlotWords() {}

    /** Takes {@link RingBuffer#firstSlot} and the number of slots. The last mask shows the JIT that no check can fail. */
    public static long of(long firstSlot, int slots, long sequence) {
        return (firstSlot + ((sequence - 1) & (slots - 1)) * RingLayout.COMMAND_BYTES) & SLOT_ADDRESSES;
    }

    public static long get(long slot, long field) {
        return MEMORY.get(JAVA_LONG, slot + field);
    }

    public static void set(long slot, long field, long value) {
        MEMORY.set(JAVA_LONG, slot + field, value);
    }
}
