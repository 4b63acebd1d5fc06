package dev.gda.api.concurrent;

import java.util.concurrent.locks.ReadWriteLock;
import java.util.concurrent.locks.ReentrantReadWriteLock;
import java.util.function.Supplier;

/** Lets any number of threads use something at once, and has its end wait for them. Thread-safe. */
public final class Lifetime {
    private final ReadWriteLock lock = new ReentrantReadWriteLock();
    private final String whenEnded;
    private volatile boolean ended;

    /** A use after the end throws {@link IllegalStateException} with this message. */
    public Lifetime(String whenEnded) {
        this.whenEnded = whenEnded;
    }

    /** Throws if it has ended. That may happen right afterwards. */
    public void requireNotEnded() {
        if (ended) {
            throw new IllegalStateException(whenEnded);
        }
    }

    /** Runs a use, which the end waits for, and returns its result. */
    public <T> T get(Supplier<T> use) {
        lock.readLock().lock();
        try {
            requireNotEnded();
            return use.get();
        } finally {
            lock.readLock().unlock();
        }
    }

    /** As {@link #get}, with no result. */
    public void run(Runnable use) {
        var _ = get(() -> {
            use.run();
            return this;
        });
    }

    /** Waits for the uses under way, and returns whether this call was the first. */
    public boolean end() {
        lock.writeLock().lock();
        try {
            boolean first = !ended;
            ended = true;
            return first;
        } finally {
            lock.writeLock().unlock();
        }
    }
}
