package dev.gda.shmem.aggregate;

import dev.gda.shmem.Context;
import dev.gda.shmem.SignalOp;
import dev.gda.shmem.core.WordWaits;
import java.lang.foreign.MemorySegment;

/** An aggregator's symmetric block, and the context on which it writes to the other PEs' copies. */
record Mailboxes(MemorySegment block, Context context, WordWaits waits) {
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
