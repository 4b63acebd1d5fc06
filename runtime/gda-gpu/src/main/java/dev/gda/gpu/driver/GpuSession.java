package dev.gda.gpu.driver;

import dev.gda.api.failure.Cleanup;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.atomic.AtomicBoolean;

/** One user's hold on a context, and all that was made through it. Thread-safe. */
public final class GpuSession {
    public final SharedContext context;

    private final Set<Runnable> closers = ConcurrentHashMap.newKeySet();
    private final Set<Runnable> firstClosers = ConcurrentHashMap.newKeySet();
    private final AtomicBoolean closed = new AtomicBoolean();

    /** Takes the caller's hold over. */
    public GpuSession(SharedContext context) {
        this.context = context;
    }

    public void requireOpen() {
        if (closed.get()) {
            throw new IllegalStateException(this + " is closed");
        }
    }

    /** Returns a step that runs {@code close} once, and that closing this runs too. */
    public Runnable closing(Runnable close) {
        return once(closers, close);
    }

    /** As {@link #closing}, for a {@code close} that may throw, having changed nothing. It can then be repeated. */
    public Runnable closingFirst(Runnable close) {
        return once(firstClosers, close);
    }

    public void close() {
        firstClosers.forEach(Runnable::run);
        if (!closed.getAndSet(true)) {
            Cleanup cleanup = new Cleanup();
            closers.forEach(cleanup::run);
            cleanup.run(context::release).finish();
        }
    }

    @Override
    public String toString() {
        return "GPU " + context.device;
    }

    private static Runnable once(Set<Runnable> open, Runnable close) {
        Runnable once = new Runnable() {
            @Override
            public synchronized void run() {
                if (open.contains(this)) {
                    close.run();
                    open.remove(this);
                }
            }
        };
        open.add(once);
        return once;
    }
}
