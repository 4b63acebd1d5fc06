package dev.gda.shm;

import java.util.concurrent.ThreadLocalRandom;
import org.jspecify.annotations.Nullable;

/**
 * Finds a region by its key without a lock. Keys count up from a random start, so a closed region's key does not come
 * back for four billion more, and another table's key is unlikely to fit.
 */
final class KeyTable<T extends Extent> {
    private volatile @Nullable Extent[] slots = new Extent[16];
    private int next = ThreadLocalRandom.current().nextInt();
    private int count;

    synchronized void add(T extent) {
        @Nullable Extent[] table = slots;
        if (++count > table.length / 2) {
            table = doubled(table);
        }
        do {
            next++;
        } while (next == 0 || table[next & (table.length - 1)] != null);
        extent.key = next;
        table[next & (table.length - 1)] = extent;
        slots = table;
    }

    synchronized void remove(T extent) {
        @Nullable Extent[] table = slots;
        table[extent.key & (table.length - 1)] = null;
        count--;
        slots = table;
    }

    @SuppressWarnings("unchecked")
    @Nullable
    T find(int key) {
        @Nullable Extent[] table = slots;
        Extent extent = table[key & (table.length - 1)];
        return extent != null && extent.key == key ? (T) extent : null;
    }

    /** Keys that differ in their low bits still do with one bit more. */
    private static @Nullable Extent[] doubled(@Nullable Extent[] table) {
        @Nullable Extent[] larger = new Extent[table.length * 2];
        for (Extent extent : table) {
            if (extent != null) {
                larger[extent.key & (larger.length - 1)] = extent;
            }
        }
        return larger;
    }
}
