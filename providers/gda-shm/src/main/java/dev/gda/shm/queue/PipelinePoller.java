package dev.gda.shm.queue;

import dev.gda.api.GdaException;
import dev.gda.api.concurrent.Waiter;
import dev.gda.api.os.Threads;
import java.util.Arrays;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.locks.LockSupport;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/**
 * The one thread of a process that watches GPU copies, so that what lies behind them goes on though its poster never
 * polls. It runs while there are pipelines, and sleeps while they are idle. Thread-safe.
 */
final class PipelinePoller {
    static final PipelinePoller INSTANCE = new PipelinePoller();

    private static final long YIELD_NANOS = TimeUnit.MILLISECONDS.toNanos(2);
    private static final long SLEEP_NANOS = TimeUnit.MICROSECONDS.toNanos(100);

    /** Neither call waits. */
    interface Polled {
        boolean isBusy();

        /** Returns whether anything happened. */
        boolean poll();
    }

    private volatile Polled[] pipelines = {};
    private volatile @Nullable Thread thread;
    private volatile boolean sleeping;

    private PipelinePoller() {}

    /** Returns false if no thread can be started. */
    synchronized boolean tryAdd(Polled pipeline) {
        if (thread == null) {
            try {
                thread = Threads.startDaemon("gda-shm-gpu", this::run);
            } catch (GdaException atALimit) {
                return false;
            }
        }
        pipelines = Stream.concat(Arrays.stream(pipelines), Stream.of(pipeline)).toArray(Polled[]::new);
        return true;
    }

    synchronized void remove(Polled pipeline) {
        pipelines = Arrays.stream(pipelines)
                .filter(other -> !other.equals(pipeline))
                .toArray(Polled[]::new);
        LockSupport.unpark(thread);
    }

    /** Call it after a volatile write that makes a pipeline busy. The thread looks after it raises its flag. */
    void wake() {
        if (sleeping) {
            LockSupport.unpark(thread);
        }
    }

    private void run() {
        for (long lastWork = System.nanoTime(); pipelines.length > 0 || !tryRetire(); ) {
            boolean worked = false;
            for (Polled pipeline : pipelines) {
                worked |= pipeline.poll();
            }
            if (worked) {
                lastWork = System.nanoTime();
            } else if (System.nanoTime() - lastWork < YIELD_NANOS) {
                Waiter.giveWay();
            } else if (anyIsBusy()) {
                LockSupport.parkNanos(SLEEP_NANOS);
            } else {
                sleeping = true;
                if (!anyIsBusy()) {
                    LockSupport.park();
                }
                sleeping = false;
                lastWork = System.nanoTime();
            }
        }
    }

    private boolean anyIsBusy() {
        for (Polled pipeline : pipelines) {
            if (pipeline.isBusy()) {
                return true;
            }
        }
        return false;
    }

    private synchronized boolean tryRetire() {
        thread = pipelines.length == 0 ? null : thread;
        return thread == null;
    }
}
