package dev.gda.gin.internal;

import dev.gda.api.PeerFailedException;
import dev.gda.job.check.CheckedContext;
import dev.gda.job.check.CheckedMemory;
import dev.gda.job.check.Checker;
import dev.gda.job.check.LibraryRules;
import dev.gda.job.fabric.Fabric;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import org.jspecify.annotations.Nullable;

/** One rank's windows and contexts, as the check knows them. Thread-safe. */
public final class CheckedWindows {
    private static final LibraryRules RULES =
            new LibraryRules(false, "flush()", "barrier()", (_, _, old, add, _) -> old + add);

    final Checker checker;
    final Fabric fabric;
    final Set<CheckedContext> contexts = ConcurrentHashMap.newKeySet();

    private final Map<WindowMemory, CheckedMemory> windows = new ConcurrentHashMap<>();

    public CheckedWindows(Checker checker, Fabric fabric) {
        this.checker = checker;
        this.fabric = fabric;
        fabric.beforeClose(() -> {
            contexts.forEach(CheckedContext::close);
            windows.values().forEach(CheckedMemory::close);
        });
    }

    /** Collective. */
    public CheckedMemory add(WindowMemory window, String name) {
        CheckedMemory memory = checker.expose(fabric, name, window.loadable, window.isCallersHostMemory(), RULES);
        windows.put(window, memory);
        return memory;
    }

    /** Completes the operations of all contexts, and runs a window's {@code close}. */
    public void close(WindowMemory window, Runnable close) {
        if (!window.isReleased()) {
            contexts.forEach(this::complete);
        }
        close.run();
        if (window.isReleased()) {
            remove(window);
        }
    }

    /** Leaves a window that kernels use too to the provider, whose atomics are the only ones that exclude theirs. */
    public void exempt(WindowMemory window) {
        try (var _ = windows.remove(window)) {
            contexts.forEach(this::complete);
            fabric.setup().runOnAll("leaving " + window + " unchecked", () -> {});
        }
    }

    public void beforeLeaving() {
        contexts.forEach(this::complete);
        checker.throwIfUnseen();
    }

    /** Returns null if operations on that peer's piece go straight to the provider. */
    @Nullable
    CheckedMemory of(WindowMemory window, int peer) {
        CheckedMemory memory = windows.get(window);
        return memory != null && memory.isChecked(peer) ? memory : null;
    }

    public void remove(WindowMemory window) {
        CheckedMemory memory = windows.remove(window);
        if (memory != null) {
            memory.close();
        }
    }

    void complete(CheckedContext context) {
        try {
            if (!fabric.failure().hasEnded()) {
                context.quiet(CheckedContext.ALL_PEERS, true);
            }
        } catch (PeerFailedException e) {
            // The way on from a rank's failure is to close, so a close does not throw it.
        }
    }
}
