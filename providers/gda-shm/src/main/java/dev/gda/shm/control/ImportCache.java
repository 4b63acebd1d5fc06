package dev.gda.shm.control;

import dev.gda.api.failure.Failures;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.locks.ReentrantLock;
import java.util.function.Consumer;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;

/**
 * What this process has mapped or opened of its peers' files, each once however many devices import it. Ranks that are
 * threads would otherwise need a mapping for each pair of them. Thread-safe.
 */
public final class ImportCache<T> {
    private final Map<List<?>, Entry> entries = new ConcurrentHashMap<>();
    private final Consumer<T> close;

    public ImportCache(Consumer<T> close) {
        this.close = close;
    }

    /**
     * Returns the entry of this key, with one more holder. Opening it holds up only others who want the same. Keep records out of
     * the key: their generated {@code equals} is linked at first use, which slows every start.
     */
    public Entry hold(List<?> key, Supplier<T> open) {
        while (true) {
            Entry entry = entries.computeIfAbsent(key, Entry::new);
            if (entry.tryHold(open)) {
                return entry;
            }
        }
    }

    /** One mapping or file. */
    public final class Entry {
        private final List<?> key;
        private final ReentrantLock lock = new ReentrantLock();
        private @Nullable T value;
        private int holders;

        private Entry(List<?> key) {
            this.key = key;
        }

        public T value() {
            return Objects.requireNonNull(value);
        }

        /** The last holder closes the value. If that throws, it is still a holder. */
        public void drop() {
            lock.lock();
            try {
                if (holders == 1) {
                    close.accept(value());
                }
                holders--;
            } finally {
                unlock();
            }
        }

        private boolean tryHold(Supplier<T> open) {
            try {
                if (!lock.tryLock()) {
                    lock.lockInterruptibly();
                }
            } catch (InterruptedException e) {
                Thread.currentThread().interrupt();
                throw Failures.interrupted("another thread to import the same memory");
            }
            try {
                if (!equals(entries.get(key))) {
                    return false; // its last holder has just gone
                } else if (value == null) {
                    value = open.get();
                }
                holders++;
                return true;
            } finally {
                unlock();
            }
        }

        private void unlock() {
            if (holders == 0) {
                entries.remove(key, this);
            }
            lock.unlock();
        }
    }
}
