package dev.gda.shm.control;

import dev.gda.api.GdaException;
import dev.gda.api.os.Libc;
import dev.gda.api.os.Pipe;
import dev.gda.api.os.Poll;
import dev.gda.api.os.Threads;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import org.jspecify.annotations.Nullable;

/**
 * Notices the death of peers, by sleeping on pipes whose writing ends only they hold. A process has one such thread, for
 * as long as it has a live peer in another. Thread-safe.
 */
public final class PeerMonitor {
    private static final int F_DUPFD_CLOEXEC = 1030;
    private static final int NONE = -1;

    static final Lifeline NEVER_CUT = new Lifeline(NONE);

    private static final Map<Integer, Lifeline> WATCHED = new HashMap<>();

    /** Wakes the thread; null if there is none. */
    private static @Nullable Pipe wake;

    private PeerMonitor() {}

    /** Watches a copy of the descriptor. */
    static synchronized Lifeline watch(int reader) {
        if (wake == null) {
            Pipe pipe = Pipe.open();
            Threads.startDaemon("gda-shm-monitor", () -> run(pipe));
            wake = pipe;
        }
        int copy = Libc.call("fcntl", reader, F_DUPFD_CLOEXEC, 0);
        if (copy < 0) {
            throw new GdaException("Cannot watch a peer: " + Libc.describe(copy) + ". Raise 'ulimit -n'.");
        }
        Lifeline line = new Lifeline(copy);
        WATCHED.put(copy, line);
        wake.signal();
        return line;
    }

    static synchronized void forget(Lifeline line) {
        if (WATCHED.remove(line.descriptor, line)) {
            Libc.call("close", line.descriptor);
            Objects.requireNonNull(wake).signal();
        }
    }

    private static void run(Pipe pipe) {
        for (List<Integer> watched = survivors(); !watched.isEmpty(); watched = survivors()) {
            watched.add(pipe.reader());
            Poll.readable(watched, Poll.FOR_EVER);
            pipe.drain();
        }
        pipe.close();
    }

    /** Polls again under the lock, since a number may have been closed and reused during the sleep. */
    private static synchronized List<Integer> survivors() {
        for (int hungUp : Poll.readable(List.copyOf(WATCHED.keySet()), 0)) {
            Objects.requireNonNull(WATCHED.remove(hungUp)).cut = true;
            Libc.call("close", hungUp);
        }
        if (WATCHED.isEmpty()) {
            wake = null;
        }
        return new ArrayList<>(WATCHED.keySet());
    }

    /** One peer's sign of life. */
    public static final class Lifeline {
        private final int descriptor;
        private volatile boolean cut;

        private Lifeline(int descriptor) {
            this.descriptor = descriptor;
        }

        /** Tells whether the peer's process has died, or has closed its device. */
        public boolean isCut() {
            return cut;
        }
    }
}
