package dev.gda.shmem.memory;

import dev.gda.job.fabric.LocalRegions;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.List;
import org.jspecify.annotations.Nullable;

/** Finds the registration that covers a local address. Thread-safe; look-ups take no lock. */
public final class LocalKeys {
    /**
     * One registered range.
     *
     * @param start the first address
     * @param end the address after the last
     * @param registered its keys
     * @param writable whether a get may land in it
     */
    public record Range(long start, long end, LocalRegions registered, boolean writable) {}

    private volatile List<Range> ranges = List.of();

    public synchronized void add(Range range) {
        List<Range> next = new ArrayList<>(ranges);
        next.add(range);
        next.sort(Comparator.comparingLong(Range::start));
        ranges = next;
    }

    public synchronized void remove(Range range) {
        List<Range> next = new ArrayList<>(ranges);
        next.remove(range);
        ranges = next;
    }

    /** Returns a range that holds {@code address}. Where ranges overlap it may miss one, which only costs a copy. */
    public @Nullable Range find(long address) {
        List<Range> sorted = ranges;
        int low = 0;
        int high = sorted.size();
        while (low < high) {
            int middle = (low + high) >>> 1;
            if (sorted.get(middle).start() <= address) {
                low = middle + 1;
            } else {
                high = middle;
            }
        }
        return low > 0 && address < sorted.get(low - 1).end() ? sorted.get(low - 1) : null;
    }
}
