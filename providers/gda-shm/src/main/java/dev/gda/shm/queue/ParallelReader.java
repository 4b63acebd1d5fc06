package dev.gda.shm.queue;

import dev.gda.api.concurrent.Waiter;
import dev.gda.api.os.KernelCopy;
import dev.gda.api.os.Libc;
import dev.gda.api.os.Threads;
import java.lang.foreign.MemorySegment;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.concurrent.atomic.AtomicLong;
import java.util.concurrent.locks.LockSupport;
import org.jspecify.annotations.Nullable;

/**
 * A thread that takes pieces of a long read while the poster takes the others, since one core cannot use the memory's
 * bandwidth. The poster never waits for it to start. It serves one read at a time, and comes with the first.
 * Thread-safe.
 */
public final class ParallelReader implements AutoCloseable {
    /** A shorter read is over before a sleeping thread has woken. */
    private static final long SHORTEST = 512 * 1024;

    private static final long LONGEST_PIECE = 1024 * 1024;
    private static final long STAY_AWAKE_NANOS = TimeUnit.MICROSECONDS.toNanos(50);

    private static final MemorySegment ADDRESS_SPACE = Libc.memoryAt(0, Long.MAX_VALUE);

    private static final int IDLE = 0;
    private static final int OFFERED = 1;
    private static final int HELPING = 2;

    private final boolean enabled;
    private final AtomicBoolean taken = new AtomicBoolean();
    private final AtomicLong claimed = new AtomicLong();

    /** Its changes order the plain fields below: the poster's before OFFERED, the helper's before IDLE. */
    private final AtomicInteger phase = new AtomicInteger();

    private boolean isFile;
    private int source;
    private long from;
    private long to;
    private long bytes;
    private boolean helperFailed;

    private volatile @Nullable Thread thread;
    private volatile boolean closed;

    public ParallelReader(boolean enabled) {
        this.enabled = enabled && Runtime.getRuntime().availableProcessors() > 1;
    }

    /**
     * Has the kernel read to an address that the caller holds, and returns whether all came. Nothing is written after it
     * returns.
     *
     * @param source a descriptor with {@code from} as the offset, or else a process id with it as the address
     */
    boolean read(boolean isFile, int source, long from, long to, long bytes) {
        if (!enabled || bytes < SHORTEST || !taken.compareAndSet(false, true)) {
            return readAlone(isFile, source, from, to, bytes);
        }
        try {
            this.isFile = isFile;
            this.source = source;
            this.from = from;
            this.to = to;
            this.bytes = bytes;
            return share();
        } finally {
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
            whole = readPieces(false);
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
                    helperFailed = !readPieces(true);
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

    /** The two work from opposite ends, so that a buffer's halves stay in their cores' caches from read to read. */
    private boolean readPieces(boolean backwards) {
        long piece = Math.min(Math.ceilDiv(bytes, 2), LONGEST_PIECE);
        long pieces = Math.ceilDiv(bytes, piece);
        for (long done = 0; claimed.getAndIncrement() < pieces; done++) {
            long at = piece * (backwards ? pieces - 1 - done : done);
            long length = Math.min(piece, bytes - at);
            if (!readAlone(isFile, source, from + at, to + at, length)) {
                return false;
            }
        }
        return true;
    }

    private static boolean readAlone(boolean isFile, int source, long from, long to, long bytes) {
        return isFile
                ? KernelCopy.fromFile(source, from, ADDRESS_SPACE, to, bytes)
                : KernelCopy.fromProcess(source, from, ADDRESS_SPACE, to, bytes);
    }
}
