package dev.gda.api.concurrent;

import static dev.gda.api.QueuePair.MESSAGE_LIMIT;

import dev.gda.api.MessageHandler;
import java.lang.foreign.MemorySegment;

/**
 * A bounded queue of a queue pair's messages, for a provider that receives in software. One thread at a time offers,
 * and one thread at a time delivers; any thread may read the counts. Neither allocates.
 */
public final class MessageQueue {
    private final int capacity;
    private final int[] immediates;
    private final byte[] lengths;
    private final MemorySegment payloads;
    private final MemorySegment readOnly;

    // The store to each count publishes its slot: filled for the first, free again for the second.
    private volatile long added;
    private volatile long taken;

    /** Makes a queue with room for this many messages. */
    public MessageQueue(int capacity) {
        this.capacity = capacity;
        immediates = new int[capacity];
        lengths = new byte[capacity];
        // Backed by longs, so that a handler may read aligned words.
        payloads = MemorySegment.ofArray(new long[capacity * MESSAGE_LIMIT / Long.BYTES]);
        readOnly = payloads.asReadOnly();
    }

    /** Returns how many messages can wait. */
    public int capacity() {
        return capacity;
    }

    /** Returns how many messages have been accepted in all. */
    public long added() {
        return added;
    }

    /** Returns how many messages have been delivered in all. */
    public long taken() {
        return taken;
    }

    /** Tells whether no message waits. */
    public boolean isEmpty() {
        return taken == added;
    }

    /** Copies a message in. Returns false if there is no room, or if it is longer than a message may be. */
    public boolean offer(int immediate, MemorySegment payload, long offset, long bytes) {
        long count = added;
        if (bytes > MESSAGE_LIMIT || count - taken == capacity) {
            return false;
        }
        int slot = (int) (count % capacity);
        MemorySegment.copy(payload, offset, payloads, (long) slot * MESSAGE_LIMIT, bytes);
        immediates[slot] = immediate;
        lengths[slot] = (byte) bytes;
        added = count + 1;
        return true;
    }

    /** Hands over up to {@code limit} messages, and returns how many. One whose handler throws counts as delivered. */
    public int deliver(int limit, MessageHandler handler) {
        int count = 0;
        for (; count < limit && !isEmpty(); count++) {
            long next = taken;
            int slot = (int) (next % capacity);
            try {
                handler.onMessage(immediates[slot], readOnly, (long) slot * MESSAGE_LIMIT, lengths[slot]);
            } finally {
                taken = next + 1;
            }
        }
        return count;
    }
}
