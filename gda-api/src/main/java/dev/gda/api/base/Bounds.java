package dev.gda.api.base;

import org.jspecify.annotations.Nullable;

/**
 * Where a device's regions, or its imports, begin and end. Only transfers over the largest message look here, so it is
 * a plain list, newest first, which they walk without locking or allocating. Thread-safe.
 */
final class Bounds {
    private final Entry head = new Entry(0, 0, 0, 0);

    /** {@code owner} is the {@link AbstractDevice#instance()} whose memory it is. */
    synchronized Entry add(long owner, int key, long start, long size) {
        Entry entry = new Entry(owner, key, start, size);
        link(entry, head.next);
        link(head, entry);
        return entry;
    }

    /** Call it once for an entry. That keeps its link onwards, for whoever is just passing it. */
    synchronized void remove(Entry entry) {
        link(entry.previous, entry.next);
    }

    /** Tells whether a range starts in the region of this key, and runs off its end. */
    boolean isOverrun(long owner, int key, long address, long bytes) {
        for (Entry entry = head.next; entry != null; entry = entry.next) {
            if (entry.key == key && entry.owner == owner) {
                long offset = address - entry.start;
                return address >= entry.start && offset < entry.size && bytes > entry.size - offset;
            }
        }
        return false;
    }

    private static void link(Entry first, @Nullable Entry second) {
        first.next = second;
        if (second != null) {
            second.previous = first;
        }
    }

    static final class Entry {
        private final long owner;
        private final int key;
        private final long start;
        private final long size;
        private Entry previous = this;
        private volatile @Nullable Entry next;

        private Entry(long owner, int key, long start, long size) {
            this.owner = owner;
            this.key = key;
            this.start = start;
            this.size = size;
        }
    }
}
