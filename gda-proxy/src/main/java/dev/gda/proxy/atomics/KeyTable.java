package dev.gda.proxy.atomics;

import java.util.ArrayList;
import java.util.List;
import org.jspecify.annotations.Nullable;

/** A table that seldom changes, and whose look-ups neither lock nor allocate. Of equal keys the newest wins. */
public final class KeyTable<T> {
    private record Entry<T>(long key, T value) {}

    private volatile List<Entry<T>> sorted = List.of();

    public synchronized void add(long key, T value) {
        List<Entry<T>> next = new ArrayList<>(sorted);
        next.add(firstNotBelow(next, key), new Entry<>(key, value));
        sorted = next;
    }

    @SuppressWarnings("ReferenceEquality") // two imports of one region are equal, and each is removed by itself
    public synchronized void remove(T value) {
        List<Entry<T>> next = new ArrayList<>(sorted);
        next.removeIf(entry -> entry.value() == value);
        sorted = next;
    }

    public @Nullable T find(long key) {
        List<Entry<T>> entries = sorted;
        int index = firstNotBelow(entries, key);
        return index < entries.size() && entries.get(index).key() == key
                ? entries.get(index).value()
                : null;
    }

    private int firstNotBelow(List<Entry<T>> entries, long key) {
        int low = 0;
        int high = entries.size();
        while (low < high) {
            int middle = (low + high) >>> 1;
            if (entries.get(middle).key() < key) {
                low = middle + 1;
            } else {
                high = middle;
            }
        }
        return low;
    }
}
