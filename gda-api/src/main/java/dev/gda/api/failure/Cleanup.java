package dev.gda.api.failure;

import org.jspecify.annotations.Nullable;

/** Runs every step of a tear-down even if some throw, and then throws the first failure. For one thread. */
public final class Cleanup {
    private @Nullable RuntimeException first;

    /** Starts a tear-down. */
    public Cleanup() {}

    /** Undoes a set-up that has failed, and returns the failure to throw. */
    public static RuntimeException after(RuntimeException failure, Runnable undo) {
        Cleanup cleanup = new Cleanup();
        cleanup.first = failure;
        cleanup.run(undo);
        return failure;
    }

    /** Runs a step now, and keeps its failure. */
    public Cleanup run(Runnable step) {
        try {
            step.run();
        } catch (RuntimeException e) {
            if (first == null) {
                first = e;
            } else if (!first.equals(e)) { // two steps may throw one stored failure, which cannot suppress itself
                first.addSuppressed(e);
            }
        }
        return this;
    }

    /** Throws the first failure, with the others suppressed in it. */
    public void finish() {
        if (first != null) {
            throw first;
        }
    }
}
