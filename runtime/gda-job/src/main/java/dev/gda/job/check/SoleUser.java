package dev.gda.job.check;

import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicReference;
import java.util.concurrent.locks.LockSupport;
import org.jspecify.annotations.Nullable;

/**
 * Notices two threads in a context that is for one at a time. Calls are too short to meet but by luck, and a hand-over is
 * not seen. So a thread that takes the context over lingers in its call, for half as long each time at that site.
 */
final class SoleUser {
    private static final long FIRST_LINGER_NANOS = TimeUnit.MILLISECONDS.toNanos(100);

    /** How often each site has lingered, for all contexts of a rank. */
    static final class Lingering {
        private final Map<CallSite, Integer> times = new ConcurrentHashMap<>();

        long nextNanos(CallSite site) {
            return FIRST_LINGER_NANOS >> times.merge(site, 0, (before, _) -> Math.min(before + 1, Long.SIZE - 1));
        }
    }

    private record Use(Thread thread, CallSite site) {
        String describe() {
            return site.describe(
                    "on thread " + (thread.getName().isEmpty() ? "#" + thread.threadId() : thread.getName()));
        }
    }

    private final Violations violations;
    private final Lingering lingering;
    private final AtomicReference<@Nullable Use> inside = new AtomicReference<>();
    private long lastThread;

    SoleUser(Violations violations, Lingering lingering) {
        this.violations = violations;
        this.lingering = lingering;
    }

    /** Returns whether the caller must {@link #leave}, which it need not if this call is nested in another. */
    boolean enter(CallSite site) {
        Use own = new Use(Thread.currentThread(), site);
        Use other = inside.compareAndExchange(null, own);
        if (other != null && !other.thread.equals(own.thread)) {
            throw violations.fail("Two threads are using one context at once:" + other.describe() + own.describe()
                    + "\nMissing: createContext() for each thread, a context that threads may share, or a lock round"
                    + " the calls.");
        }
        if (other == null && lastThread != own.thread.threadId()) {
            lastThread = own.thread.threadId();
            long end = System.nanoTime() + lingering.nextNanos(site);
            for (long left; (left = end - System.nanoTime()) > 0 && !own.thread.isInterrupted(); ) {
                LockSupport.parkNanos(left);
            }
        }
        return other == null;
    }

    void leave() {
        inside.set(null);
    }
}
