package dev.gda.api;

import org.jspecify.annotations.Nullable;

/** Receives the ends of tagged posts from {@link QueuePair#poll}. It may post again. */
@FunctionalInterface
public interface CompletionHandler {
    /** The post with this tag has ended, with success if {@code failure} is null. Its local memory is free. */
    void onCompletion(long tag, @Nullable GdaException failure);
}
