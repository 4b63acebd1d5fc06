package dev.gda.api.base;

import java.security.SecureRandom;
import java.util.ArrayDeque;
import java.util.Deque;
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

    /** Adds a value under a new key that is not 0, and returns that. It is random, so a stale or guessed one fails. */
    public synchronized int add(long owner, T value) {
        int key;
        do {
            key = RANDOM.nextInt();
        } while (key == 0 || buckets[index(owner, key, buckets.length)] != null);
        add(owner, key, value);
        return key;
    }

    /** Adds a value under a key that the caller has, such as a NIC's. */
    public synchronized void add(long owner, long key, T value) {
        @Nullable Node<T>[] table = buckets;
        if (++size > table.length / 2) {
            table = newBuckets(2 * table.length);
            for (Node<T> chain : buckets) {
                for (Node<T> node : oldestFirst(chain)) {
                    insert(table, node.owner, node.key, node.value);
                }
            }
        }
        insert(table, owner, key, value);
        buckets = table; // publishes the node
    }

    /** Removes this very value, if the key has it. */
    @SuppressWarnings("ReferenceEquality") // two imports of one region are equal, and each is removed by itself
    public synchronized void remove(long owner, long key, T value) {
        @Nullable Node<T>[] table = buckets;
        int index = index(owner, key, table.length);
        Node<T> kept = null;
        for (Node<T> node : oldestFirst(table[index])) {
            if (node.value == value && node.key == key && node.owner == owner) {
                size--;
            } else {
                kept = new Node<>(node.owner, node.key, node.value, kept);
            }
        }
        table[index] = kept;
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

    private static <T> Deque<Node<T>> oldestFirst(@Nullable Node<T> chain) {
        Deque<Node<T>> nodes = new ArrayDeque<>();
        for (Node<T> node = chain; node != null; node = node.next) {
            nodes.push(node);
        }
        return nodes;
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
