package dev.gda.shmem.memory;

import dev.gda.api.os.FileBacking;
import dev.gda.job.fabric.LocalRegions;
import java.lang.foreign.MemorySegment;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.List;
import org.jspecify.annotations.Nullable;

/** Finds the registration that covers a local address. Thread-safe; look-ups take no lock. */
public final class LocalKeys {
    /**
     * One registered range.
     *
     * @param memory what was registered
     * @param registered its keys
     * @param file what is behind it, if that is a file, which may shrink
     */
    public record Range(
            MemorySegment memory,
            LocalRegions registered,
            @Nullable FileBacking file) {
        Range(MemorySegment memory, LocalRegions registered) {
            this(memory, registered, null);
        }

        long start() {
            return memory.address();
        }

        public long end() {
            return memory.address() + memory.byteSize();
        }

        /** Other memory may lie at the address of one whose arena has closed. */
        boolean isAlive() {
            return memory.scope().isAlive();
        }
    }

    /** A range, and the furthest end of it and of all that start before it. */
    private record Entry(Range range, long reach) {}

    private final List<Range> ranges = new ArrayList<>();
    private volatile Entry[] sorted = {};
    private volatile boolean hasFiles;

    public synchronized void add(Range range) {
        ranges.removeIf(other -> !other.isAlive());
        ranges.add(range);
        ranges.sort(Comparator.comparingLong(Range::start));
        publish();
    }

    /** Returns whether it was there. */
    public synchronized boolean remove(Range range) {
        boolean found = ranges.remove(range);
        publish();
        return found;
    }

    public boolean hasFiles() {
        return hasFiles;
    }

    /** Returns the registered file that a local offset lies in, if there is one. */
    public @Nullable FileBacking fileAt(MemorySegment local, long offset) {
        Range range = hasFiles && local.isNative() ? find(local.address() + offset) : null;
        return range == null ? null : range.file;
    }

    /** Returns a range that holds {@code address}, if there is one. Ranges may overlap. */
    public @Nullable Range find(long address) {
        Entry[] entries = sorted;
        int low = 0;
        int high = entries.length;
        while (low < high) {
            int middle = (low + high) >>> 1;
            if (entries[middle].range.start() <= address) {
                low = middle + 1;
            } else {
                high = middle;
            }
        }
        for (int i = low - 1; i >= 0 && address < entries[i].reach; i--) {
            Range range = entries[i].range;
            if (address < range.end() && range.isAlive()) {
                return range;
            }
        }
        return null;
    }

    private void publish() {
        Entry[] entries = new Entry[ranges.size()];
        long reach = 0;
        for (int i = 0; i < entries.length; i++) {
            reach = Math.max(reach, ranges.get(i).end());
            entries[i] = new Entry(ranges.get(i), reach);
        }
        sorted = entries;
        hasFiles = ranges.stream().anyMatch(range -> range.file != null);
    }
}
