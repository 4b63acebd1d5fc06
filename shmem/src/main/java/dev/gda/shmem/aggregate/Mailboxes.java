package dev.gda.shmem.aggregate;

import dev.gda.shmem.Context;
import dev.gda.shmem.SignalOp;
import dev.gda.shmem.core.WordWaits;
import java.lang.foreign.MemorySegment;
import java.util.concurrent.atomic.AtomicLong;

/**
 * An aggregator's symmetric block, and the context on which it writes to the other PEs' copies.
 *
 * @param roomAside the bytes of Java heap that this PE's aggregators may still take for messages that they set aside
 */
record Mailboxes(MemorySegment block, Context context, WordWaits waits, AtomicLong roomAside) {
    boolean hasReached(long word, long count) {
        return waits.peek(block, word, Long.BYTES) >= count;
    }

    void send(MemorySegment message, int bytes, long to, long word, long count, int pe) {
        context.putSignal(block, to, message, 0, bytes, block, word, count, SignalOp.SET, pe);
    }

    void set(long word, long count, int pe) {
        context.signal(block, word, count, SignalOp.SET, pe);
    }
}
