package dev.gda.server.control;

import java.util.ArrayDeque;
import java.util.Queue;
import java.util.concurrent.Executor;
import org.jspecify.annotations.Nullable;
import org.slf4j.LoggerFactory;

/** Runs tasks one at a time and in order, on another executor's threads. Thread-safe. */
public final class SerialExecutor implements Executor {
    private final Executor threads;
    private final Queue<Runnable> tasks = new ArrayDeque<>();
    private boolean running;

    public SerialExecutor(Executor threads) {
        this.threads = threads;
    }

    @Override
    public synchronized void execute(Runnable task) {
        tasks.add(task);
        if (!running) {
            threads.execute(this::drain);
            running = true;
        }
    }

    private void drain() {
        for (Runnable task; (task = next()) != null; ) {
            try {
                task.run();
            } catch (RuntimeException | Error e) {
                LoggerFactory.getLogger(SerialExecutor.class).warn("A connection's background work failed", e);
            }
        }
    }

    private synchronized @Nullable Runnable next() {
        running = !tasks.isEmpty();
        return tasks.poll();
    }
}
