package dev.gda.ucx;

import java.util.function.LongSupplier;
import org.jspecify.annotations.Nullable;

/**
 * Gives out random keys, so that a stale or wrong one finds nothing. A key's low bits are its slot: keys are drawn
 * until one has a free slot, and slots that differ still differ once the table has doubled.
 */
final class KeyTable<T> {
    private record Entry<T>(long key, T value) {}

    private final LongSupplier random;
    private @Nullable Entry<T>[] entries = newEntries(16);
    private int size;

    KeyTable(LongSupplier random) {
        this.random = random;
    }

    /** Returns the value's key, which is never 0. */
    long add(T value) {
        if (2 * size >= entries.length) {
            grow();
        }
        long key;
        do {
            key = random.getAsLong();
        } while (key == 0 || entries[slotOf(key)] != null);
        entries[slotOf(key)] = new Entry<>(key, value);
        size++;
        return key;
    }

    @Nullable
    T get(long key) {
        Entry<T> entry = entries[slotOf(key)];
        return entry != null && entry.key() == key ? entry.value() : null;
    }

    void remove(long key) {
        if (get(key) != null) {
            entries[slotOf(key)] = null;
            size--;
        }
    }

    private void grow() {
        @Nullable Entry<T>[] old = entries;
        entries = newEntries(2 * old.length);
        for (Entry<T> entry : old) {
            if (entry != null) {
                entries[slotOf(entry.key())] = entry;
            }
        }
    }

    private int slotOf(long key) {
        return (int) key & (entries.length - 1);
    }

    @SuppressWarnings("unchecked")
    private static <T> @Nullable Entry<T>[] newEntries(int count) {
        return (Entry<T>[]) new Entry<?>[count];
    }
}
