package dev.gda.gpu.driver;

import dev.gda.api.concurrent.Waiter;
import java.util.List;
import java.util.Queue;
import java.util.concurrent.ConcurrentLinkedQueue;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.locks.LockSupport;
import java.util.concurrent.locks.ReentrantReadWriteLock;
import java.util.function.BooleanSupplier;

/**
 * A context's streams, and the work that must wait until they are idle. Freeing memory waits for every running kernel,
 * and one of those may be waiting for the thread that frees: so frees are deferred. Thread-safe.
 */
public final class Streams {
    private static final long YIELD_NANOS = TimeUnit.MILLISECONDS.toNanos(20);
    private static final long LONGEST_SLEEP_NANOS = TimeUnit.MILLISECONDS.toNanos(1);

    private final DriverContext context;
    private final List<Stream> known = new CopyOnWriteArrayList<>();
    private final Queue<Runnable> deferred = new ConcurrentLinkedQueue<>();

    /** The driver deals hardware queues out in turn, so a much later stream could land on the queue of a live one. */
    private final Queue<Long> spare = new ConcurrentLinkedQueue<>();

    /** Held for reading to start or look at work, and for writing while all are known to be idle. */
    private final ReentrantReadWriteLock gate = new ReentrantReadWriteLock();

    Streams(DriverContext context) {
        this.context = context;
    }

    /** One stream, which may be looked at after its owner has closed it. */
    public final class Stream {
        public final long handle;
        private volatile boolean gone;

        /** Stands for the work that was left on a stream which has gone back to its owner. */
        private volatile long event;

        private Stream(long handle) {
            this.handle = handle;
        }

        /** Makes a call that starts work. */
        public int start(DriverCall call, long... arguments) {
            gate.readLock().lock();
            try {
                return context.status(call, arguments);
            } finally {
                gate.readLock().unlock();
            }
        }

        /** Returns 0 once all its work is done, {@link Constant#NOT_READY}, or an error. */
        public int status() {
            gate.readLock().lock();
            try {
                return gone
                        ? 0
                        : event != 0
                                ? context.status(DriverCall.EVENT_QUERY, event)
                                : context.status(DriverCall.STREAM_QUERY, handle);
            } finally {
                gate.readLock().unlock();
            }
        }

        public boolean isGone() {
            return gone;
        }

        public boolean isCapturing() {
            return !gone
                    && event == 0
                    && Driver.resultOr(0, out -> context.status(DriverCall.STREAM_IS_CAPTURING, handle, out)) != 0;
        }

        /** Querying a stream that is being captured would spoil the capture. One that has failed runs nothing. */
        public boolean isBusy() {
            gate.readLock().lock();
            try {
                return isCapturing() || status() == context.driver.value(Constant.NOT_READY);
            } finally {
                gate.readLock().unlock();
            }
        }

        /**
         * Waits until its work is done, or until {@code keepWaiting}, which is asked once the wait is long, says no. Returns the
         * last {@link #status}.
         */
        public int await(BooleanSupplier keepWaiting) {
            long start = System.nanoTime();
            int status;
            while ((status = status()) == context.driver.value(Constant.NOT_READY)) {
                long waited = System.nanoTime() - start;
                if (waited < YIELD_NANOS) {
                    Waiter.giveWay();
                } else if (keepWaiting.getAsBoolean()) {
                    LockSupport.parkNanos(Math.min(waited / 256, LONGEST_SLEEP_NANOS));
                } else {
                    break;
                }
            }
            return status;
        }

        public void destroy() {
            defer(() -> {
                gone = true;
                known.remove(this);
                spare.add(handle);
            });
        }

        /** For a stream of the caller's, which may be destroyed once this returns. */
        public void forget() {
            gate.writeLock().lock();
            try {
                if (isCapturing() || !isBusy()) {
                    gone = true;
                    known.remove(this);
                    return;
                }
                long last = context.result(DriverCall.EVENT_CREATE, 0);
                context.call(DriverCall.EVENT_RECORD, last, handle);
                event = last;
            } finally {
                gate.writeLock().unlock();
            }
            defer(() -> {
                gone = true;
                known.remove(this);
                context.status(DriverCall.EVENT_DESTROY, event);
            });
        }
    }

    public Stream create() {
        runDeferred();
        Long used = spare.poll();
        if (used != null) {
            return adopt(used);
        }
        return adopt(context.result(DriverCall.STREAM_CREATE, context.driver.value(Constant.NON_BLOCKING), 0));
    }

    public Stream adopt(long handle) {
        Stream stream = new Stream(handle);
        known.add(stream);
        return stream;
    }

    /** Runs {@code step} now if all streams are idle, and else at a later time when they are. */
    public void defer(Runnable step) {
        deferred.add(step);
        runDeferred();
    }

    public void runDeferred() {
        if (deferred.isEmpty() || !gate.writeLock().tryLock()) {
            return;
        }
        try {
            if (known.stream().noneMatch(Stream::isBusy)) {
                runAllDeferred();
            }
        } finally {
            gate.writeLock().unlock();
        }
    }

    public void close() {
        runAllDeferred();
        spare.forEach(handle -> context.status(DriverCall.STREAM_DESTROY, handle));
    }

    private void runAllDeferred() {
        for (Runnable step = deferred.poll(); step != null; step = deferred.poll()) {
            step.run();
        }
    }
}
