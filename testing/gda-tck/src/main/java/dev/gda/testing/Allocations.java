package dev.gda.testing;

import com.sun.management.ThreadMXBean;
import java.lang.management.ManagementFactory;

/** Counts what the calling thread allocates on the Java heap. */
public final class Allocations {
    private static final ThreadMXBean THREADS = (ThreadMXBean) ManagementFactory.getThreadMXBean();

    private Allocations() {}

    public static long bytesDuring(Runnable work) {
        long before = THREADS.getCurrentThreadAllocatedBytes();
        work.run();
        return THREADS.getCurrentThreadAllocatedBytes() - before;
    }

    /** Repeats the work, while classes load and the JIT warms up, until one whole run allocates nothing. */
    public static void assertNone(Runnable work) {
        long start = System.nanoTime();
        for (long bytes = bytesDuring(work); bytes != 0; bytes = bytesDuring(work)) {
            if (System.nanoTime() - start > Eventually.PATIENCE.toNanos()) {
                throw new AssertionError("Each run still allocates; the last took " + bytes + " bytes");
            }
        }
    }
}
