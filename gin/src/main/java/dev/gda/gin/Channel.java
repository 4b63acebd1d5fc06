package dev.gda.gin;

import static java.lang.foreign.ValueLayout.JAVA_LONG_UNALIGNED;

import dev.gda.api.Post;
import dev.gda.api.QueuePair;
import dev.gda.api.base.SendQueue;
import dev.gda.api.failure.Cleanup;
import dev.gda.job.fabric.Fabric;
import dev.gda.job.fabric.Route;
import java.lang.foreign.MemorySegment;
import java.util.concurrent.atomic.AtomicLongArray;
import org.jspecify.annotations.Nullable;

/** One context's queue pairs to one peer: one for data and, where atomics take another path, one for signals. */
final class Channel {
    final Route route;
    private final Fabric fabric;
    private final int peer;
    private final boolean separateAtomics;
    private final ContextOptions options;
    private final AtomicLongArray counters;

    /** {@link Post#THREAD_SAFE} or nothing. */
    private final int locking;

    private final MemorySegment value = MemorySegment.ofArray(new long[1]);
    private final Object connecting = new Object();
    private volatile @Nullable QueuePair data;
    private volatile @Nullable QueuePair atomics;

    // The puts whose counters have yet to step, oldest first. Guarded by this.
    private final long[] marks;
    private final int[] counterOfMark;
    private int oldest;
    private int pending;

    Channel(Fabric fabric, int peer, ContextOptions options, AtomicLongArray counters) {
        this.fabric = fabric;
        this.peer = peer;
        this.route = fabric.route(peer);
        this.separateAtomics = !route.atomics().equals(route.data());
        this.options = options;
        this.counters = counters;
        this.locking = options.threadSafe() ? Post.THREAD_SAFE : Post.DEFAULT;
        this.marks = new long[options.depth()];
        this.counterOfMark = new int[options.depth()];
    }

    QueuePair data() {
        QueuePair known = data;
        return known != null ? known : connectData();
    }

    QueuePair atomics() {
        QueuePair known = atomics;
        return known != null ? known : connectAtomics();
    }

    void putValue(long bits, int bytes, long address, int key, int post) {
        QueuePair queuePair = data();
        if (bytes == Long.BYTES) {
            queuePair.putLong(bits, address, key, post | locking);
        } else if (locking == Post.DEFAULT) {
            value.set(JAVA_LONG_UNALIGNED, 0, bits);
            queuePair.putInline(value, 0, address, key, bytes, post);
        } else {
            putSharedValue(queuePair, bits, bytes, address, key, post);
        }
    }

    /** Posts a signal, behind the puts before it unless it {@code needsNoOrder}. */
    void signal(long address, int key, long add, boolean needsNoOrder, int post) {
        QueuePair signals = atomics();
        QueuePair puts = data;
        if (puts != null && separateAtomics && !needsNoOrder) {
            puts.quiet(locking); // nothing orders two queue pairs
        }
        signals.atomicAdd(address, key, add, post | locking);
    }

    /** Has {@code counter} step once everything posted so far has completed. */
    void count(int counter) {
        QueuePair queuePair = data();
        long mark = queuePair.mark(locking);
        while (!remember(mark, counter)) {
            queuePair.quiet(locking);
            stepCounters();
        }
    }

    synchronized void stepCounters() {
        for (; pending > 0 && data().hasCompleted(marks[oldest], locking); pending--) {
            counters.incrementAndGet(counterOfMark[oldest]);
            oldest = (oldest + 1) % marks.length;
        }
    }

    long mark() {
        QueuePair puts = data;
        return puts == null ? 0 : puts.mark(locking);
    }

    boolean hasCompleted(long mark) {
        QueuePair puts = data;
        if (puts == null && mark > 0) {
            throw new IllegalArgumentException(mark + " is not a ticket for rank " + peer);
        }
        return puts == null || puts.hasCompleted(mark, locking);
    }

    int outstanding() {
        QueuePair puts = data;
        return puts == null ? 0 : options.depth() - puts.freeSlots(locking);
    }

    /** Starts what is deferred, and tells whether nothing is outstanding. Throws if something has failed. */
    boolean isIdle() {
        QueuePair signals = atomics;
        boolean putsDone = hasCompleted(mark());
        return (signals == null || !separateAtomics || signals.hasCompleted(signals.mark(locking), locking))
                && putsDone;
    }

    void flush() {
        QueuePair puts = data;
        if (puts != null) {
            puts.quiet(locking);
            stepCounters();
        }
    }

    void quiet() {
        flush();
        QueuePair signals = atomics;
        if (signals != null && separateAtomics) {
            signals.quiet(locking);
        }
    }

    /** As {@link #quiet}, for a thread that closes the context while another may still be posting. */
    void quietBeforeClose() {
        shareAndQuiet(data);
        if (separateAtomics) {
            shareAndQuiet(atomics);
        }
    }

    void ringDoorbell() {
        QueuePair puts = data;
        QueuePair signals = atomics;
        if (puts != null) {
            puts.ringDoorbell(locking);
        }
        if (signals != null && separateAtomics) {
            signals.ringDoorbell(locking);
        }
    }

    void disconnect() {
        QueuePair puts = data;
        QueuePair signals = atomics;
        Cleanup cleanup = new Cleanup();
        if (puts != null) {
            cleanup.run(() -> fabric.disconnect(puts));
        }
        if (signals != null && separateAtomics) {
            cleanup.run(() -> fabric.disconnect(signals));
        }
        cleanup.finish();
    }

    private void shareAndQuiet(@Nullable QueuePair queuePair) {
        if (queuePair instanceof SendQueue queue) {
            queue.share();
        }
        if (queuePair != null) {
            queuePair.quiet(locking);
        }
    }

    /** The scratch word is shared, and no lock may be held while waiting for room. */
    private void putSharedValue(QueuePair queuePair, long bits, int bytes, long address, int key, int post) {
        while (true) {
            synchronized (value) {
                value.set(JAVA_LONG_UNALIGNED, 0, bits);
                if (queuePair.tryPutInline(value, 0, address, key, bytes, post | locking, 0)) {
                    return;
                }
            }
            queuePair.quiet(locking);
        }
    }

    private synchronized boolean remember(long mark, int counter) {
        if (pending == marks.length) {
            stepCounters();
        }
        if (pending == marks.length) {
            return false;
        }
        int slot = (oldest + pending++) % marks.length;
        marks[slot] = mark;
        counterOfMark[slot] = counter;
        return true;
    }

    private QueuePair connectData() {
        synchronized (connecting) {
            QueuePair made = data;
            if (made == null) {
                made = fabric.connect(peer, route.data(), options.queuePairs());
                data = made;
            }
            return made;
        }
    }

    private QueuePair connectAtomics() {
        synchronized (connecting) {
            QueuePair made = atomics;
            if (made == null) {
                made = separateAtomics ? fabric.connect(peer, route.atomics(), options.queuePairs()) : data();
                atomics = made;
            }
            return made;
        }
    }
}
