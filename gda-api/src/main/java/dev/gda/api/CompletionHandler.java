package dev.gda.api;

import org.jspecify.annotations.Nullable;

/** Receives the ends of tagged posts from {@link QueuePair#poll}, on the thread that polls. It may post again. */
@FunctionalInterface
public interface CompletionHandler {
    /**
     * The post with this tag has ended, with success if {@code failure} is null. Its local memory is free, and what a
     * successful get or fetch brought is visible.
     */
    void onCompletion(long tag, @Nullable GdaException failure);
}
