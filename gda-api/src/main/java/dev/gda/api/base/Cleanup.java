package dev.gda.api.base;

import org.jspecify.annotations.Nullable;

/** Runs every step of a tear-down even if some throw, and then throws the first failure. */
public final class Cleanup {
    private @Nullable RuntimeException first;

    public Cleanup run(Runnable step) {
        try {
            step.run();
        } catch (RuntimeException e) {
            if (first == null) {
                first = e;
            } else {
                first.addSuppressed(e);
            }
        }
        return this;
    }

    public void finish() {
        if (first != null) {
            throw first;
        }
    }
}
