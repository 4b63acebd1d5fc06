package dev.gda.proxy;

import dev.gda.api.MessageHandler;
import dev.gda.api.QueuePair;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;

/** The user's messages, on their way from the proxy thread to the one thread that receives. */
final class Inbox {
    private final MemorySegment payloads;
    private final int[] immediates;
    private final int[] lengths;
    private volatile long added;
    private volatile long consumed;

    Inbox(int capacity) {
        payloads = Arena.ofAuto().allocate((long) capacity * QueuePair.MESSAGE_LIMIT, Long.BYTES);
        immediates = new int[capacity];
        lengths = new int[capacity];
    }

    long consumed() {
        return consumed;
    }

    /** Returns false if it is full. */
    boolean offer(int immediate, MemorySegment buffer, long offset, int bytes) {
        long number = added;
        if (number - consumed == immediates.length) {
            return false;
        }
        int slot = (int) (number % immediates.length);
        MemorySegment.copy(buffer, offset, payloads, (long) slot * QueuePair.MESSAGE_LIMIT, bytes);
        immediates[slot] = immediate;
        lengths[slot] = bytes;
        added = number + 1;
        return true;
    }

    int deliver(int limit, MessageHandler handler) {
        int delivered = 0;
        for (long number = consumed; delivered < limit && number < added; number++) {
            int slot = (int) (number % immediates.length);
            delivered++;
            try {
                handler.onMessage(immediates[slot], payloads, (long) slot * QueuePair.MESSAGE_LIMIT, lengths[slot]);
            } finally {
                consumed = number + 1;
            }
        }
        return delivered;
    }
}
