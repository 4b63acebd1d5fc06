package dev.gda.api.failure;

import java.util.ArrayDeque;
import java.util.Deque;
import java.util.function.Consumer;
import org.jspecify.annotations.Nullable;

/** Resources that are released in the opposite order to that in which they were acquired. Thread-safe. */
public final class ResourceStack implements AutoCloseable {
    private final Deque<Runnable> releases = new ArrayDeque<>();

    /** Makes an empty stack. */
    public ResourceStack() {}

    /** Adds a step that runs before all that were added earlier. */
    public synchronized void add(Runnable release) {
        releases.push(release);
    }

    /** Adds the step that releases {@code resource}, and returns the resource. */
    public <T> T add(T resource, Consumer<? super T> release) {
        add(() -> release.accept(resource));
        return resource;
    }

    /** Undoes a set-up that has failed, and returns the failure to throw. */
    public RuntimeException closeAfter(RuntimeException failure) {
        return Cleanup.after(failure, this::close);
    }

    /** Runs each step once, even if some throw, and then throws the first failure. */
    @Override
    public void close() {
        Cleanup cleanup = new Cleanup();
        // Not under the lock: a step may close what holds this stack.
        for (Runnable step = pop(); step != null; step = pop()) {
            cleanup.run(step);
        }
        cleanup.finish();
    }

    private synchronized @Nullable Runnable pop() {
        return releases.poll();
    }
}
