package dev.gda.gpu.driver;

import java.util.Map;
import java.util.NavigableMap;
import java.util.TreeMap;
import java.util.concurrent.atomic.AtomicInteger;
import org.jspecify.annotations.Nullable;

/** The GPU memory that this library has allocated. Each is freed when the last of its holders lets go. Thread-safe. */
public final class Allocations {
    private record Allocation(long end, Runnable free, AtomicInteger holders) {}

    private final NavigableMap<Long, Allocation> byStart = new TreeMap<>();

    /** Returns what ends the first hold. Call that once. */
    public synchronized Runnable add(long address, long bytes, Runnable free) {
        byStart.put(address, new Allocation(address + bytes, free, new AtomicInteger()));
        return hold(address);
    }

    /** Keeps the memory round an address until the result is run, once. It does nothing for another library's memory. */
    public synchronized Runnable hold(long address) {
        Map.Entry<Long, Allocation> found = find(address);
        if (found == null) {
            return () -> {};
        }
        found.getValue().holders.incrementAndGet();
        return () -> {
            if (release(found.getKey(), found.getValue())) {
                found.getValue().free.run();
            }
        };
    }

    synchronized boolean contains(long address) {
        return find(address) != null;
    }

    private Map.@Nullable Entry<Long, Allocation> find(long address) {
        Map.Entry<Long, Allocation> found = byStart.floorEntry(address);
        return found != null && address < found.getValue().end ? found : null;
    }

    private synchronized boolean release(long start, Allocation allocation) {
        return allocation.holders.decrementAndGet() == 0 && byStart.remove(start) != null;
    }
}
