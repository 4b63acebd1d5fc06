package dev.gda.shmem.transport;

import dev.gda.api.GdaException;
import dev.gda.api.GdaTimeoutException;
import dev.gda.api.Post;
import dev.gda.api.QueuePair;
import dev.gda.api.QueuePairOptions;
import dev.gda.api.base.SendQueue;
import dev.gda.api.failure.Cleanup;
import dev.gda.job.fabric.Fabric;
import dev.gda.job.fabric.Path;
import dev.gda.job.fabric.Route;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.locks.LockSupport;
import org.jspecify.annotations.Nullable;

/** One channel's queue pairs to one PE, connected on first use. */
final class Lane {
    private static final long GRACE_NANOS = TimeUnit.SECONDS.toNanos(10);
    private static final long GRACE_POLL_NANOS = TimeUnit.MICROSECONDS.toNanos(50);

    final int pe;
    final Path dataPath;
    final Path atomicPath;

    /** Whether data and atomics go different ways, so that only completing one orders it before the other. */
    final boolean split;

    /** Whether the channel lists this lane as having posts that may not have completed. */
    boolean active;

    private final Fabric fabric;
    private @Nullable QueuePair data;
    private @Nullable QueuePair atomics;
    private boolean atomicsInFlight;
    private boolean sourceLent;
    private boolean destLent;
    private int nextOptions;

    Lane(Fabric fabric, int pe) {
        Route route = fabric.route(pe);
        this.fabric = fabric;
        this.pe = pe;
        this.dataPath = route.data();
        this.atomicPath = route.atomics();
        this.split = route.mapped() || pe == fabric.group().rank() || !dataPath.equals(atomicPath);
    }

    QueuePair data() {
        if (data == null) {
            data = fabric.connect(pe, dataPath, QueuePairOptions.DEFAULT);
        }
        return data;
    }

    QueuePair atomics() {
        if (atomics == null) {
            atomics = split ? fabric.connect(pe, atomicPath, QueuePairOptions.DEFAULT) : data();
        }
        return atomics;
    }

    /** Returns the options of the next post. */
    int options() {
        int options = nextOptions;
        nextOptions = Post.DEFAULT;
        return options;
    }

    /** Tells whether a put's source is free again without a round trip. */
    boolean readsSourcesEarly() {
        return data() instanceof SendQueue queue && queue.readsSourcesEarly();
    }

    /** Notes that a blocking put is reading the caller's memory. */
    void lendSource() {
        sourceLent = true;
    }

    /** Waits until lent memory is the caller's again. */
    void reclaimSource() {
        if (sourceLent) {
            if (data() instanceof SendQueue queue) {
                queue.awaitSources();
            } else {
                quietData();
            }
            sourceLent = false; // only now: the memory may be another thread's, and this one may be interrupted
        }
    }

    /** Notes that a blocking get is writing to the caller's memory, until {@link #quietData} returns. */
    void lendDest() {
        destLent = true;
    }

    /**
     * Ends the use of lent memory by gets whose call has thrown. A get cannot be called back, so unless it lands soon,
     * the queue pair must be stopped.
     */
    void reclaimDest(RuntimeException cause) {
        QueuePair gets = data;
        if (destLent && gets != null) {
            destLent = false;
            if (cause instanceof GdaTimeoutException || !comesToRest(gets)) {
                gets.abort(new GdaException(
                        "This context gave up a get from PE " + pe + ", and dropped the connection so that the get"
                                + " could not land later. Use a new context.",
                        cause));
            }
        }
    }

    void postedAtomic() {
        atomicsInFlight = true;
    }

    /** A queue pair keeps everything behind a put by itself; only an atomic can be overtaken. */
    void fence() {
        if (split) {
            quiet();
        } else if (atomicsInFlight) {
            atomicsInFlight = false;
            nextOptions = Post.FENCE;
        }
    }

    /** Starts what {@link #quiet} will wait for, so that the round trips to several PEs overlap. */
    void hasten() {
        hasten(data);
        if (split) {
            hasten(atomics);
        }
    }

    /** Any thread may ask; the answer may lag. */
    boolean hasFailed() {
        return hasFailed(data) || hasFailed(atomics);
    }

    void quietData() {
        if (data != null) {
            data.quiet();
            destLent = false;
        }
    }

    void quiet() {
        quietData();
        if (split && atomics != null) {
            atomics.quiet();
        }
        atomicsInFlight = false;
        nextOptions = Post.DEFAULT;
    }

    void close() {
        QueuePair puts = data;
        QueuePair updates = atomics;
        Cleanup cleanup = new Cleanup();
        if (puts != null) {
            cleanup.run(() -> fabric.disconnect(puts));
        }
        if (split && updates != null) {
            cleanup.run(() -> fabric.disconnect(updates));
        }
        cleanup.finish();
    }

    /** Waits for a while, through interrupts, until the queue pair is idle or has ended. */
    private static boolean comesToRest(QueuePair queuePair) {
        boolean interrupted = false;
        try {
            long mark = queuePair.mark(Post.DEFAULT);
            for (long start = System.nanoTime(); !queuePair.hasCompleted(mark, Post.DEFAULT); ) {
                if (System.nanoTime() - start > GRACE_NANOS) {
                    return false;
                }
                interrupted |= Thread.interrupted();
                LockSupport.parkNanos(GRACE_POLL_NANOS);
            }
            return true;
        } catch (GdaException | IllegalStateException ended) {
            return true;
        } finally {
            if (interrupted) {
                Thread.currentThread().interrupt();
            }
        }
    }

    private static void hasten(@Nullable QueuePair queuePair) {
        if (queuePair != null) {
            queuePair.hasCompleted(queuePair.mark(Post.DEFAULT), Post.DEFAULT);
        }
    }

    private static boolean hasFailed(@Nullable QueuePair queuePair) {
        return queuePair != null && queuePair.counters().failed();
    }
}
