package dev.gda.api.base;

import dev.gda.api.Access;
import dev.gda.api.Device;
import dev.gda.api.Region;
import dev.gda.api.os.Arenas;
import java.lang.foreign.MemorySegment;
import java.lang.foreign.ValueLayout;
import java.util.concurrent.atomic.AtomicLong;

/**
 * Registered words where atomics leave the old value. Slot 0 takes the values that nobody wants; each waiting thread
 * claims one of the others. A slot given up by an interrupted wait can be reused at once, because results arrive in
 * posting order.
 */
final class ResultSlots implements AutoCloseable {
    static final int DISCARD = 0;
    static final int NONE_FREE = Long.SIZE;

    private final MemorySegment words = Arenas.allocate(Long.SIZE * Long.BYTES, Long.BYTES);
    private final AtomicLong claimed = new AtomicLong(1L << DISCARD);
    private final Region region;
    private final int key;

    ResultSlots(Device device) {
        region = device.register(words, Access.NONE);
        key = region.key();
    }

    /** Returns a free slot, or {@link #NONE_FREE}. A caller that is alone on the queue pair needs no claim. */
    int claim(boolean shared) {
        if (!shared) {
            return DISCARD + 1;
        }
        while (true) {
            long taken = claimed.get();
            int slot = Long.numberOfTrailingZeros(~taken);
            if (slot == NONE_FREE || claimed.compareAndSet(taken, taken | 1L << slot)) {
                return slot;
            }
        }
    }

    void free(int slot, boolean shared) {
        if (shared) {
            claimed.addAndGet(-(1L << slot));
        }
    }

    long address(int slot) {
        return words.address() + (long) slot * Long.BYTES;
    }

    int key() {
        return key;
    }

    long value(int slot) {
        return words.getAtIndex(ValueLayout.JAVA_LONG, slot);
    }

    @Override
    public void close() {
        region.close();
    }
}
