package dev.gda.api.os;

import java.util.HashMap;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import java.util.function.LongSupplier;

/**
 * What this process has been given and not touched. Pages are taken at first touch, so the kernel still calls that
 * memory free, and would promise it twice. Thread-safe.
 */
public final class UntouchedMemory {
    private static final Set<LongSupplier> OF_JOBS = ConcurrentHashMap.newKeySet();

    /** The bytes of each allocation that were untouched when the kernel was last asked, and their sum. */
    private static final Map<MemoryFile, Long> ALLOCATED = new HashMap<>();

    private static long atMost;

    private UntouchedMemory() {}

    /** Creates a file that counts until it is {@linkplain #forget forgotten}, or throws if it does not fit. */
    public static MemoryFile allocate(long bytes) {
        // The jobs take locks of their own to answer, so they are asked before this class takes its.
        return allocate(bytes, sum(OF_JOBS));
    }

    private static synchronized MemoryFile allocate(long bytes, long ofJobs) {
        long available = HostMemory.available();
        if (bytes > available - ofJobs - atMost) {
            long untouched = ofJobs + allocated();
            HostMemory.require(
                    Math.max(bytes, bytes + untouched),
                    bytes + " bytes"
                            + (untouched == 0 ? "" : " beside the " + untouched + " that are allocated but untouched"));
        }
        MemoryFile file = MemoryFile.create(bytes);
        ALLOCATED.put(file, bytes);
        atMost += bytes;
        return file;
    }

    public static synchronized void forget(MemoryFile file) {
        Long bytes = ALLOCATED.remove(file);
        atMost -= bytes == null ? 0 : bytes;
    }

    /** Returns the untouched bytes of what {@link #allocate} has given. */
    public static synchronized long allocated() {
        ALLOCATED.replaceAll((file, _) -> ask(() -> file.segment().byteSize() - file.residentBytes()));
        ALLOCATED.values().removeIf(bytes -> bytes == 0);
        atMost = ALLOCATED.values().stream().mapToLong(bytes -> bytes).sum();
        return atMost;
    }

    /** Counts a job's memory, whose untouched bytes {@code untouched} tells, until the returned action is run. */
    public static Runnable count(LongSupplier untouched) {
        OF_JOBS.add(untouched);
        return () -> OF_JOBS.remove(untouched);
    }

    public static long sum(Iterable<LongSupplier> grants) {
        long sum = 0;
        for (LongSupplier grant : grants) {
            sum += ask(grant);
        }
        return sum;
    }

    private static long ask(LongSupplier untouched) {
        try {
            return Math.max(0, untouched.getAsLong());
        } catch (IllegalStateException freedMeanwhile) {
            return 0;
        }
    }
}
