package dev.gda.gin.internal;

import dev.gda.job.endpoint.Endpoint;
import java.util.Arrays;
import java.util.concurrent.atomic.AtomicLongArray;
import java.util.concurrent.atomic.AtomicReferenceArray;
import org.jspecify.annotations.Nullable;

/** A context's counters, each of which steps when a put that names it has completed. Call it as an {@link Endpoint}. */
final class PutCounters {
    final AtomicLongArray values;

    private final int depth;
    private final AtomicReferenceArray<@Nullable Pending> byPeer;
    private volatile Pending[] all = {};

    PutCounters(int counters, int ranks, int depth) {
        this.values = new AtomicLongArray(counters);
        this.depth = depth;
        this.byPeer = new AtomicReferenceArray<>(ranks);
    }

    /** Has {@code counter} step once everything posted so far has completed. */
    void stepOnCompletion(Endpoint endpoint, int counter) {
        Pending known = byPeer.get(endpoint.peer);
        Pending pending = known != null ? known : add(endpoint);
        long mark = endpoint.mark();
        while (!pending.offer(mark, counter)) {
            if (!pending.step()) {
                endpoint.flush();
            }
        }
    }

    /** Steps the counters of the puts that have completed. */
    void poll() {
        for (Pending pending : all) {
            pending.step();
        }
    }

    private synchronized Pending add(Endpoint endpoint) {
        Pending pending = byPeer.get(endpoint.peer);
        if (pending == null) {
            pending = new Pending(endpoint);
            Pending[] more = Arrays.copyOf(all, all.length + 1);
            more[all.length] = pending;
            all = more;
            byPeer.set(endpoint.peer, pending);
        }
        return pending;
    }

    /** The puts to one peer whose counters have yet to step, oldest first. */
    private final class Pending {
        private static final long NONE = -1;

        private final Endpoint endpoint;
        private final long[] marks = new long[depth];
        private final int[] counters = new int[depth];
        private int oldest;
        private int count;

        Pending(Endpoint endpoint) {
            this.endpoint = endpoint;
        }

        synchronized boolean offer(long mark, int counter) {
            if (count == depth) {
                return false;
            }
            int slot = (oldest + count++) % depth;
            marks[slot] = mark;
            counters[slot] = counter;
            return true;
        }

        /** Returns whether any stepped. The endpoint is asked outside the monitor, since its errors may sleep. */
        boolean step() {
            boolean any = false;
            for (long mark = stepUpTo(NONE); mark != NONE && endpoint.hasCompleted(mark); mark = stepUpTo(mark)) {
                any = true;
            }
            return any;
        }

        /** Returns the oldest mark that is left. */
        private synchronized long stepUpTo(long completed) {
            for (; count > 0 && marks[oldest] <= completed; count--) {
                values.incrementAndGet(counters[oldest]);
                oldest = (oldest + 1) % depth;
            }
            return count == 0 ? NONE : marks[oldest];
        }
    }
}
