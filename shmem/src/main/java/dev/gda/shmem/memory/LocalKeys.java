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

    private volatile List<Range> ranges = List.of();
    private volatile boolean hasFiles;

    public synchronized void add(Range range) {
        List<Range> next = new ArrayList<>(ranges);
        next.removeIf(other -> !other.isAlive());
        next.add(range);
        next.sort(Comparator.comparingLong(Range::start));
        publish(next);
    }

    /** Returns whether it was there. */
    public synchronized boolean remove(Range range) {
        List<Range> next = new ArrayList<>(ranges);
        boolean found = next.remove(range);
        publish(next);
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
        Range range = low > 0 ? sorted.get(low - 1) : null;
        return range != null && address < range.end() && range.isAlive() ? range : null;
    }

    private void publish(List<Range> next) {
        ranges = next;
        hasFiles = next.stream().anyMatch(range -> range.file != null);
    }
}
