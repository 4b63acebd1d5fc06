package dev.gda.rdmacore;

import dev.gda.api.os.Threads;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.locks.LockSupport;
import org.jspecify.annotations.Nullable;

/**
 * Runs the checks of a device's registered files, on a thread that starts with the first. A NIC serves the pages that
 * it has pinned and asks nobody, so only polling can notice that a file has lost them. Thread-safe.
 */
final class FileWatcher implements AutoCloseable {
    private static final long PERIOD_NANOS = TimeUnit.MILLISECONDS.toNanos(1);

    /** With many files the period grows, so that the thread takes a twentieth of a core at most. */
    private static final int SLEEP_PER_WORK = 20;

    private final Set<Runnable> checks = ConcurrentHashMap.newKeySet();
    private @Nullable Thread thread;
    private volatile boolean closed;

    synchronized void add(Runnable check) {
        checks.add(check);
        if (thread == null) {
            thread = Threads.startDaemon("gda-rdma-files", this::watch);
        }
        LockSupport.unpark(thread);
    }

    /** The check may still run once more. */
    void remove(Runnable check) {
        checks.remove(check);
    }

    @Override
    public synchronized void close() {
        closed = true;
        if (thread != null) {
            LockSupport.unpark(thread);
            Threads.join(thread);
        }
    }

    private void watch() {
        while (!closed) {
            long start = System.nanoTime();
            checks.forEach(Runnable::run);
            long sleep = Math.max(PERIOD_NANOS, SLEEP_PER_WORK * (System.nanoTime() - start));
            // The cap is for a process that was stopped in the middle of the checks.
            LockSupport.parkNanos(checks.isEmpty() ? Long.MAX_VALUE : Math.min(sleep, TimeUnit.SECONDS.toNanos(1)));
        }
    }
}
