package dev.gda.job.control;

import dev.gda.api.GdaException;
import dev.gda.api.os.HostMemory;
import dev.gda.api.os.UntouchedMemory;
import dev.gda.api.wire.WireReader;
import dev.gda.api.wire.WireWriter;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.function.IntFunction;
import java.util.function.LongSupplier;

/**
 * Keeps a job from being given more memory than its hosts have. Pages are taken at first touch, so what the kernel
 * calls free still includes all that the ranks of a host have been given and not touched. Thread-safe.
 */
public final class MemoryBudget {
    /** More than any host has, and small enough to add up over the largest job. */
    private static final long PLENTY = 1L << 46;

    private final List<LongSupplier> grants = new CopyOnWriteArrayList<>();

    /** Counts memory whose untouched bytes {@code untouched} tells, until the returned action is run. */
    public Runnable count(LongSupplier untouched) {
        grants.add(untouched);
        Runnable stop = UntouchedMemory.count(untouched);
        return () -> {
            grants.remove(untouched);
            stop.run();
        };
    }

    /** Returns what a rank that asks for {@code bytes} tells the others, for {@link #require}. */
    public WireWriter request(long bytes) {
        long available = Math.max(0, HostMemory.available() - UntouchedMemory.allocated());
        return new WireWriter()
                .putLong(bytes)
                .putLong(UntouchedMemory.sum(grants))
                .putLong(available);
    }

    /** Throws unless every host has room for what its members ask. {@code hostOf} takes the job's ranks. */
    public static void require(String call, List<WireReader> members, List<Integer> ranks, IntFunction<String> hostOf) {
        long[] asked = new long[members.size()];
        Map<String, Long> needed = new HashMap<>();
        for (int member = 0; member < asked.length; member++) {
            asked[member] = members.get(member).getLong();
            long need =
                    Math.clamp(asked[member], 0, PLENTY) + members.get(member).getLong();
            needed.merge(hostOf.apply(ranks.get(member)), need, Long::sum);
        }
        for (int member = 0; member < asked.length; member++) {
            int rank = ranks.get(member);
            long available = members.get(member).getLong();
            long need = needed.getOrDefault(hostOf.apply(rank), 0L);
            if (need > available && asked[member] > 0) {
                throw new GdaException("Not enough memory for " + call + ": with " + asked[member] + " bytes for rank "
                        + rank + ", the ranks on its host would need at least " + need + " more, and the host and"
                        + " cgroup have " + available + " free. Ask for less, run fewer ranks per host, or raise the"
                        + " container's limit.");
            }
        }
    }
}
