package dev.gda.shm.queue;

import dev.gda.api.concurrent.Waiter;
import dev.gda.api.os.Threads;
import java.util.Objects;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.concurrent.atomic.AtomicLong;
import java.util.concurrent.locks.LockSupport;
import org.jspecify.annotations.Nullable;

/**
 * A thread that takes parts of a long copy while the poster takes the others, since one core cannot use the memory's
 * bandwidth. The poster never waits for it to start. It serves one copy at a time, and comes with the first.
 * Thread-safe.
 */
public final class SplitCopier implements AutoCloseable {
    /** A shorter copy is over before a sleeping thread has woken. */
    static final long SHORTEST = 512 * 1024;

    private static final long LONGEST_PART = 1024 * 1024;
    private static final long STAY_AWAKE_NANOS = TimeUnit.MICROSECONDS.toNanos(50);

    private static final int IDLE = 0;
    private static final int OFFERED = 1;
    private static final int HELPING = 2;

    /** A copy made of units, such as bytes or pieces. */
    interface Work {
        /** Returns whether all of these went. */
        boolean copy(long first, long count);
    }

    private final boolean enabled;
    private final AtomicBoolean taken = new AtomicBoolean();
    private final AtomicLong claimed = new AtomicLong();

    /** Its changes order the plain fields below: the poster's before OFFERED, the helper's before IDLE. */
    private final AtomicInteger phase = new AtomicInteger();

    private @Nullable Work work;
    private long units;
    private long unitsPerPart;
    private boolean helperFailed;

    private volatile @Nullable Thread thread;
    private volatile boolean closed;

    public SplitCopier(boolean enabled) {
        this.enabled = enabled && Runtime.getRuntime().availableProcessors() > 1;
    }

    /** Returns whether all units went, which are {@code bytes} together. Nothing is written after it returns. */
    boolean copy(long units, long bytes, Work work) {
        if (!enabled || bytes < SHORTEST || !taken.compareAndSet(false, true)) {
            return work.copy(0, units);
        }
        try {
            this.work = work;
            this.units = units;
            this.unitsPerPart = Math.ceilDiv(units, Math.max(2, Math.ceilDiv(bytes, LONGEST_PART)));
            return share();
        } finally {
            this.work = null;
            taken.set(false);
        }
    }

    @Override
    public synchronized void close() {
        closed = true;
        Thread started = thread;
        if (started != null) {
            LockSupport.unpark(started);
            Threads.join(started);
        }
    }

    private boolean share() {
        if (thread == null) {
            start();
        }
        helperFailed = false;
        claimed.set(0);
        phase.set(OFFERED);
        LockSupport.unpark(thread);
        boolean whole;
        try {
            whole = copyParts(false);
        } finally {
            while (phase.compareAndExchange(OFFERED, IDLE) == HELPING) {
                Waiter.giveWay();
            }
        }
        return whole && !helperFailed;
    }

    private synchronized void start() {
        if (!closed) {
            thread = Threads.startDaemon("gda-shm-reader", this::run);
        }
    }

    private void run() {
        long lastOffer = System.nanoTime();
        while (!closed) {
            if (phase.get() == OFFERED && phase.compareAndSet(OFFERED, HELPING)) {
                try {
                    helperFailed = true;
                    helperFailed = !copyParts(true);
                } catch (RuntimeException memoryClosed) {
                    // The poster meets the same when it tries again.
                } finally {
                    phase.set(IDLE);
                }
                lastOffer = System.nanoTime();
            } else if (System.nanoTime() - lastOffer < STAY_AWAKE_NANOS) {
                Waiter.giveWay();
            } else {
                var _ = Thread.interrupted(); // or parking would return at once, for ever
                LockSupport.park();
            }
        }
    }

    /** The two work from opposite ends, so that a buffer's halves stay in their cores' caches from copy to copy. */
    private boolean copyParts(boolean backwards) {
        long parts = Math.ceilDiv(units, unitsPerPart);
        for (long done = 0; claimed.getAndIncrement() < parts; done++) {
            long first = unitsPerPart * (backwards ? parts - 1 - done : done);
            if (!Objects.requireNonNull(work).copy(first, Math.min(unitsPerPart, units - first))) {
                return false;
            }
        }
        return true;
    }
}
