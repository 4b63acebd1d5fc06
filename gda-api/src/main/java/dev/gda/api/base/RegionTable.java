package dev.gda.api.base;

import java.security.SecureRandom;
import org.jspecify.annotations.Nullable;

/**
 * Finds a region by its lkey, or by its owner and rkey. Thread-safe; a look-up neither locks nor allocates. Where one
 * key has several values, as when a region is imported twice, the newest is found.
 *
 * @param <T> what is kept for each region
 */
public final class RegionTable<T> {
    /** The owner of keys that need none, such as a device's own. */
    public static final long LOCAL = 0;

    private static final long GOLDEN_RATIO = 0x9e3779b97f4a7c15L;
    private static final SecureRandom RANDOM = new SecureRandom();

    /** Chains never change, so a reader that races with a writer sees the old chain or the new one. */
    private record Node<T>(
            long owner, long key, T value, @Nullable Node<T> next) {}

    private volatile @Nullable Node<T>[] buckets = newBuckets(16);
    private int size;

    /** Makes an empty table. */
    public RegionTable() {}

    /** Returns a key that is not 0 and not in use. It is random, so that a stale or guessed key finds nothing. */
    public synchronized int unusedKey(long owner) {
        while (true) {
            int key = RANDOM.nextInt();
            if (key != 0 && buckets[index(owner, key, buckets.length)] == null) {
                return key;
            }
        }
    }

    /** Adds a value under an {@link #unusedKey}, and returns that. */
    public synchronized int add(long owner, T value) {
        int key = unusedKey(owner);
        add(owner, key, value);
        return key;
    }

    /** Adds a value under a key that the caller has, such as a NIC's. */
    public synchronized void add(long owner, long key, T value) {
        @Nullable Node<T>[] table = buckets;
        if (++size > table.length / 2) {
            table = newBuckets(2 * table.length);
            for (Node<T> chain : buckets) {
                insertOldestFirst(table, chain);
            }
        }
        insert(table, owner, key, value);
        buckets = table; // publishes the node
    }

    /** Removes this very value, if the key has it. */
    public synchronized void remove(long owner, long key, T value) {
        @Nullable Node<T>[] table = buckets;
        int index = index(owner, key, table.length);
        table[index] = without(table[index], owner, key, value);
        buckets = table;
    }

    /** Looks among the {@link #LOCAL} keys. */
    public @Nullable T find(long key) {
        return find(LOCAL, key);
    }

    /** Returns the newest value of this key, if it has any. */
    public @Nullable T find(long owner, long key) {
        @Nullable Node<T>[] table = buckets;
        Node<T> node = table[index(owner, key, table.length)];
        while (node != null && (node.key != key || node.owner != owner)) {
            node = node.next;
        }
        return node == null ? null : node.value;
    }

    /** Returns the number of values. */
    public synchronized int size() {
        return size;
    }

    @SuppressWarnings("ReferenceEquality") // two imports of one region are equal, and each is removed by itself
    private @Nullable Node<T> without(@Nullable Node<T> chain, long owner, long key, T value) {
        Node<T> reversed = null;
        for (Node<T> node = chain; node != null; node = node.next) {
            if (node.value == value && node.key == key && node.owner == owner) {
                Node<T> rest = node.next;
                for (; reversed != null; reversed = reversed.next) {
                    rest = new Node<>(reversed.owner, reversed.key, reversed.value, rest);
                }
                size--;
                return rest;
            }
            reversed = new Node<>(node.owner, node.key, node.value, reversed);
        }
        return chain;
    }

    private static <T> void insertOldestFirst(@Nullable Node<T>[] table, @Nullable Node<T> chain) {
        Node<T> reversed = null;
        for (; chain != null; chain = chain.next) {
            reversed = new Node<>(chain.owner, chain.key, chain.value, reversed);
        }
        for (; reversed != null; reversed = reversed.next) {
            insert(table, reversed.owner, reversed.key, reversed.value);
        }
    }

    private static <T> void insert(@Nullable Node<T>[] table, long owner, long key, T value) {
        int index = index(owner, key, table.length);
        table[index] = new Node<>(owner, key, value, table[index]);
    }

    /** A NIC's keys often differ only in their upper bits, so they are mixed. */
    private static int index(long owner, long key, int length) {
        return (int) (((owner ^ key) * GOLDEN_RATIO) >>> Integer.SIZE) & (length - 1);
    }

    @SuppressWarnings("unchecked")
    private static <T> @Nullable Node<T>[] newBuckets(int count) {
        return (Node<T>[]) new Node<?>[count];
    }
}
