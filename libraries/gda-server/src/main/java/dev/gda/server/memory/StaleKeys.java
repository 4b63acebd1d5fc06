package dev.gda.server.memory;

import dev.gda.api.Device;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.function.BooleanSupplier;

/**
 * The addresses of a node's withdrawn buffers to which peers or posts still have a NIC's keys. Its driver may give a
 * freed key to the next registration, so such a key would reach whatever is registered there next. Thread-safe.
 */
final class StaleKeys {
    private final Set<Range> ranges = ConcurrentHashMap.newKeySet();

    /** The software providers never use a key twice. */
    static boolean mayReuseKeys(Device device) {
        return device.pciAddress() != null;
    }

    /** Call it before the addresses can have another use. Returns what undoes it. */
    Runnable add(Range range) {
        ranges.add(range);
        return () -> ranges.remove(range);
    }

    /** Tells whether a stale key covers any of these bytes, and sees that it is asked back. */
    boolean reach(long start, long bytes) {
        ranges.removeIf(range -> !range.isHeld.getAsBoolean());
        boolean found = false;
        for (Range range : ranges) {
            if (range.start < start + bytes && start < range.start + range.bytes) {
                found = true;
                if (!range.recalled.getAndSet(true)) {
                    range.recall.run();
                }
            }
        }
        return found;
    }

    /** Where a buffer is registered. Neither function may wait for a lock. */
    record Range(long start, long bytes, BooleanSupplier isHeld, Runnable recall, AtomicBoolean recalled) {}
}
