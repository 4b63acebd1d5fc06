package dev.gda.job.endpoint;

import dev.gda.api.failure.Failures;
import java.util.concurrent.TimeUnit;
import org.jspecify.annotations.Nullable;

/**
 * Keeps the lost post of a context that has closed for the threads that were waiting or polling then. Each gets it once,
 * since the answer may be what it waits for. Later waits are not affected. Thread-safe.
 */
final class ClosedLosses {
    /** A thread that has not polled for this long is taken to have begun a new wait. */
    private static final long SAME_WAIT_NANOS = TimeUnit.SECONDS.toNanos(2);

    private final ThreadLocal<LastPoll> lastPoll = ThreadLocal.withInitial(LastPoll::new);
    private volatile @Nullable RuntimeException latest;

    /** The calling thread knows of it already. */
    void add(RuntimeException loss) {
        latest = Failures.here(loss);
        endWait();
    }

    /** Notes a poll, and throws if a loss has been added since this thread's last. */
    @SuppressWarnings("ReferenceEquality")
    void poll(long now) {
        LastPoll last = lastPoll.get();
        RuntimeException loss = latest;
        if (loss != last.loss) {
            last.loss = loss;
            if (loss != null && last.waiting && now - last.nanos < SAME_WAIT_NANOS) {
                last.waiting = false;
                throw Failures.here(loss);
            }
        }
        last.waiting = true;
        last.nanos = now;
    }

    /** Notes that a loss has been thrown to this thread. */
    void endWait() {
        lastPoll.get().waiting = false;
    }

    private static final class LastPoll {
        boolean waiting;
        long nanos;

        @Nullable
        RuntimeException loss;
    }
}
