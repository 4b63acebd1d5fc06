package dev.gda.shmem.memory;

import java.util.Map;
import java.util.TreeMap;

/** First fit over a range of offsets. Every PE runs one, and the same calls give the same offsets. Not thread-safe. */
public final class Allocator {
    public static final long FULL = -1;

    private final long size;
    private final TreeMap<Long, Long> holes = new TreeMap<>();

    public Allocator(long size) {
        this.size = size;
        holes.put(0L, size);
    }

    /** Returns where {@code bytes} fit, or {@link #FULL}. Nothing is taken. */
    public long find(long bytes, long alignment) {
        for (Map.Entry<Long, Long> hole : holes.entrySet()) {
            long start = (hole.getKey() + alignment - 1) & -alignment;
            if (bytes <= hole.getKey() + hole.getValue() - start) {
                return start;
            }
        }
        return FULL;
    }

    public void take(long start, long bytes) {
        Map.Entry<Long, Long> hole = holes.floorEntry(start);
        holes.remove(hole.getKey());
        addHole(hole.getKey(), start);
        addHole(start + bytes, hole.getKey() + hole.getValue());
    }

    public void release(long start, long bytes) {
        Map.Entry<Long, Long> before = holes.lowerEntry(start);
        Long after = holes.remove(start + bytes);
        boolean joinsBefore = before != null && before.getKey() + before.getValue() == start;
        addHole(before != null && joinsBefore ? before.getKey() : start, start + bytes + (after == null ? 0 : after));
    }

    /** Returns the end of the last block. */
    long top() {
        Map.Entry<Long, Long> last = holes.lastEntry();
        return last != null && last.getKey() + last.getValue() == size ? last.getKey() : size;
    }

    public long largestHole() {
        return holes.values().stream().mapToLong(Long::longValue).max().orElse(0);
    }

    private void addHole(long start, long end) {
        if (end > start) {
            holes.put(start, end - start);
        }
    }
}
