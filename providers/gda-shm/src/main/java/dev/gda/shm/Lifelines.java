package dev.gda.shm;

import dev.gda.api.GdaException;
import dev.gda.api.os.Libc;
import dev.gda.api.os.Pipe;
import dev.gda.api.os.Poll;
import dev.gda.api.os.Threads;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import org.jspecify.annotations.Nullable;

/**
 * Notices the death of peers, by sleeping on pipes whose writing ends only they hold. The thread starts with the first
 * peer in another process. Thread-safe.
 */
final class Lifelines implements AutoCloseable {
    private static final int F_DUPFD_CLOEXEC = 1030;
    private static final int NONE = -1;

    private final Map<Integer, Line> lines = new HashMap<>();
    private @Nullable Pipe wake;
    private @Nullable Thread thread;
    private boolean closed;

    /** Returns a line that is never cut. */
    Line unwatched() {
        return new Line(NONE);
    }

    /** Watches a copy of the descriptor. */
    synchronized Line watch(int reader) {
        if (wake == null) {
            Pipe pipe = Pipe.open();
            wake = pipe;
            thread = Threads.startDaemon("gda-shm-lifelines", () -> run(pipe));
        }
        int copy = Libc.call("fcntl", reader, F_DUPFD_CLOEXEC, 0);
        if (copy < 0) {
            throw new GdaException("Cannot watch a peer: " + Libc.describe(copy) + ". Raise 'ulimit -n'.");
        }
        Line line = new Line(copy);
        lines.put(copy, line);
        wake.signal();
        return line;
    }

    synchronized void forget(Line line) {
        if (lines.remove(line.descriptor, line)) {
            Libc.call("close", line.descriptor);
            if (wake != null) {
                wake.signal();
            }
        }
    }

    @Override
    public void close() {
        Thread watcher;
        Pipe pipe;
        synchronized (this) {
            closed = true;
            watcher = thread;
            pipe = wake;
        }
        if (watcher != null && pipe != null) {
            pipe.signal();
            Threads.join(watcher);
            pipe.close();
        }
    }

    private void run(Pipe pipe) {
        while (true) {
            List<Integer> watched;
            synchronized (this) {
                if (closed) {
                    return;
                }
                // Looked at again under the lock: a number may have been closed and reused during the sleep.
                watched = new ArrayList<>(lines.keySet());
                for (Integer hungUp : Poll.readable(watched, 0)) {
                    watched.remove(/* element */ hungUp);
                    Line line = lines.remove(hungUp);
                    if (line != null) {
                        line.cut = true;
                        Libc.call("close", hungUp);
                    }
                }
            }
            watched.add(pipe.reader());
            Poll.readable(watched, Poll.FOR_EVER);
            pipe.drain();
        }
    }

    /** One peer's sign of life. */
    static final class Line {
        private final int descriptor;
        private volatile boolean cut;

        private Line(int descriptor) {
            this.descriptor = descriptor;
        }

        /** Tells whether the peer's process has died, or has closed its device. */
        boolean isCut() {
            return cut;
        }
    }
}
