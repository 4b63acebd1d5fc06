package dev.gda.gin.internal;

import dev.gda.api.GdaException;
import dev.gda.api.failure.Cleanup;
import dev.gda.job.Group;
import dev.gda.job.endpoint.EndpointRegistry;
import dev.gda.job.fabric.DescriptorCheck;
import dev.gda.job.fabric.Fabric;
import java.util.List;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.CopyOnWriteArrayList;

/** What one rank's windows and contexts share, and how they end. */
public final class GinEngine {
    public final Fabric fabric;
    public final EndpointRegistry endpoints;

    private final List<WindowMemory> windows = new CopyOnWriteArrayList<>();

    /** Each open context, with the memory of its signals. */
    private final Map<GinOps, WindowMemory> contexts = new ConcurrentHashMap<>();

    /** Collective. */
    public GinEngine(Group group) {
        this.fabric = Fabric.open(group);
        this.endpoints = new EndpointRegistry(fabric);
        fabric.beforeClose(this::freeAll);
    }

    /** Collective. If it throws, the window has been released. */
    public WindowMemory adopt(WindowMemory window) {
        windows.add(window);
        requireDescriptors("make " + window, () -> {
            window.free();
            windows.remove(window);
        });
        return window;
    }

    /** Collective. If it throws, the context has been released. */
    public void adopt(GinOps context, WindowMemory words) {
        contexts.put(context, words);
        requireDescriptors("make a context", () -> free(context));
    }

    /** Collective. After a rank's failure the library's memory stays until the fabric closes. */
    public void close(WindowMemory window) {
        // The caller may free its own memory next, so even after a failure nothing may land there any more.
        if (!window.isReleased()
                && (fabric.setup().closeOnAll("the close of " + window, this::quietBeforeClose)
                        || window.isCallersHostMemory())) {
            window.free();
            windows.remove(window);
            if (window.host == null) {
                // GPU memory must not be freed while a neighbour has it open.
                var _ = fabric.setup().closeOnAll("the end of the close of " + window, () -> {});
            }
        }
    }

    /** Collective. */
    public void close(GinOps context, String name) {
        if (contexts.containsKey(context)
                && fabric.setup().closeOnAll("the close of " + name, context::quietBeforeClose)) {
            free(context);
        }
    }

    /** Waits until no rank needs this one's memory. The way on from a rank's failure is to close, so that is not thrown. */
    public void leave() {
        try {
            // Not as the collective's step: a peer may be waiting for a post that turns out to be lost.
            if (!fabric.failure().hasEnded()) {
                quietBeforeClose();
            }
        } catch (GdaException e) {
            if (!fabric.failure().hasEnded()) {
                fabric.failure().abort(String.valueOf(e.getMessage()));
                throw e;
            }
        }
        fabric.setup().leave("Gin.close");
    }

    private void requireDescriptors(String action, Runnable undo) {
        try {
            DescriptorCheck.requireOnAll(
                    fabric, action, contexts.size(), windows.stream().allMatch(WindowMemory::isShared));
        } catch (RuntimeException e) {
            throw Cleanup.after(e, undo);
        }
    }

    private void quietBeforeClose() {
        contexts.keySet().forEach(GinOps::quietBeforeClose);
    }

    private void free(GinOps context) {
        WindowMemory words = contexts.remove(context);
        if (words != null) {
            new Cleanup().run(context::disconnect).run(words::free).finish();
        }
    }

    private void freeAll() {
        Cleanup cleanup = new Cleanup();
        contexts.keySet().forEach(context -> cleanup.run(() -> free(context)));
        windows.forEach(window -> cleanup.run(window::free));
        cleanup.finish();
    }
}
