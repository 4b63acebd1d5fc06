package dev.gda.gpu.driver;

import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;
import org.jspecify.annotations.Nullable;

/**
 * Which {@code GpuGin} made each window and each context that kernels take. An argument is known by its words: the first is the address
 * of a table that is its own, and the length tells it from a struct that merely starts with it. Thread-safe.
 */
public final class ArgumentOwners {
    private record Origin(Object maker, boolean isContext, int words) {}

    private final Map<Long, Origin> byFirstWord = new ConcurrentHashMap<>();

    /** Returns what forgets it again, which must run before its table is freed. */
    public Runnable add(long[] words, Object maker, boolean isContext) {
        Origin origin = new Origin(maker, isContext, words.length);
        long first = words[0];
        byFirstWord.put(first, origin);
        return () -> byFirstWord.remove(first, origin);
    }

    /** Returns the index of a window whose maker made none of the contexts, if there are any; otherwise -1. */
    public int foreignWindow(List<long[]> arguments) {
        List<Object> makers = new ArrayList<>();
        for (long[] words : arguments) {
            Origin origin = of(words);
            if (origin != null && origin.isContext) {
                makers.add(origin.maker);
            }
        }
        for (int index = 0; index < arguments.size() && !makers.isEmpty(); index++) {
            Origin origin = of(arguments.get(index));
            if (origin != null && !makers.contains(origin.maker)) {
                return index;
            }
        }
        return -1;
    }

    private @Nullable Origin of(long[] words) {
        Origin origin = words.length == 0 ? null : byFirstWord.get(words[0]);
        return origin != null && origin.words == words.length ? origin : null;
    }
}
