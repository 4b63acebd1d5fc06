package dev.gda.ucx;

import dev.gda.api.MessageHandler;
import dev.gda.api.QueuePair;
import java.lang.foreign.MemorySegment;

/** Messages that have arrived. The holder of the engine's lock adds them, and one other thread takes them. */
final class Inbox {
    private final int depth;
    private final int[] immediates;
    private final byte[] lengths;
    private final MemorySegment payloads;
    private final MemorySegment readOnly;
    private volatile long added;
    private volatile long taken;

    Inbox(int depth) {
        this.depth = depth;
        immediates = new int[depth];
        lengths = new byte[depth];
        // Backed by longs, so that a handler may read aligned words.
        payloads = MemorySegment.ofArray(new long[depth * QueuePair.MESSAGE_LIMIT / Long.BYTES]);
        readOnly = payloads.asReadOnly();
    }

    int depth() {
        return depth;
    }

    long added() {
        return added;
    }

    boolean isEmpty() {
        return taken == added;
    }

    /** Returns how many messages may have been added in all. */
    long limit() {
        return taken + depth;
    }

    /** Returns false if the message is too long or there is no room. */
    boolean add(int immediate, long data, long bytes) {
        long count = added;
        if (bytes > QueuePair.MESSAGE_LIMIT || count == limit()) {
            return false;
        }
        int slot = (int) (count % depth);
        immediates[slot] = immediate;
        lengths[slot] = (byte) bytes;
        Memory.read(data, payloads, (long) slot * QueuePair.MESSAGE_LIMIT, bytes);
        added = count + 1;
        return true;
    }

    int deliver(int limit, MessageHandler handler) {
        int count = 0;
        for (; count < limit && !isEmpty(); count++) {
            long next = taken;
            int slot = (int) (next % depth);
            try {
                handler.onMessage(immediates[slot], readOnly, (long) slot * QueuePair.MESSAGE_LIMIT, lengths[slot]);
            } finally {
                taken = next + 1;
            }
        }
        return count;
    }
}
