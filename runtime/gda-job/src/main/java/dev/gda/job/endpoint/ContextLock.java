package dev.gda.job.endpoint;

import dev.gda.api.Post;
import dev.gda.api.concurrent.BiasedLock;
import dev.gda.api.concurrent.PosterFlag;
import dev.gda.api.concurrent.Waiter;
import dev.gda.job.fabric.Fabric;
import dev.gda.job.fabric.FailureState;
import java.util.concurrent.CancellationException;
import java.util.concurrent.TimeUnit;
import java.util.function.LongUnaryOperator;
import org.jspecify.annotations.Nullable;

/**
 * Keeps threads apart on a context's endpoints. To explain an error can take half a second, so one that is thrown under
 * the lock is noted here, and is replaced by its explanation when the lock has been left.
 */
final class ContextLock {
    private static final long BRIEF_NANOS = TimeUnit.MILLISECONDS.toNanos(2);

    /** {@link Post#THREAD_SAFE} if the queue pairs must lock for themselves, or else nothing. */
    final int postOption;

    private final FailureState failure;
    private final Waiter waiter;
    private final LongUnaryOperator patiently = this::pause;
    private final LongUnaryOperator briefly = ContextLock::pauseBriefly;
    private final @Nullable BiasedLock lock;
    private @Nullable RuntimeException unexplained;

    ContextLock(Fabric fabric, Threading threading) {
        this.failure = fabric.failure();
        this.waiter = fabric.waiter().another(); // a wait for a thread is no sign of deadlock among ranks
        this.postOption = threading == Threading.CONCURRENT ? Post.THREAD_SAFE : Post.DEFAULT;
        this.lock =
                threading == Threading.CONCURRENT ? null : new BiasedLock(threading == Threading.SERIALIZED, patiently);
    }

    @Nullable
    PosterFlag enter() {
        return lock == null ? null : lock.enter();
    }

    void leave(@Nullable PosterFlag held) {
        if (held != null) {
            RuntimeException error = takeError();
            held.leave();
            throwExplained(error);
        }
    }

    void takeOver() {
        if (lock != null) {
            lock.takeOver(patiently);
        }
    }

    /** As {@link #takeOver}, but returns false if another thread stays inside for more than a moment. */
    boolean tryTakeOver() {
        try {
            if (lock != null) {
                lock.takeOver(briefly);
            }
            return true;
        } catch (CancellationException busy) {
            return false;
        }
    }

    void handBack() {
        if (lock != null) {
            RuntimeException error = takeError();
            lock.handBack();
            throwExplained(error);
        }
    }

    /** Returns what to throw for a queue pair's error. */
    RuntimeException failed(RuntimeException error) {
        if (lock == null) {
            return failure.explain(error);
        }
        unexplained = error;
        return error;
    }

    private @Nullable RuntimeException takeError() {
        RuntimeException error = unexplained;
        if (error != null) {
            unexplained = null;
        }
        return error;
    }

    private void throwExplained(@Nullable RuntimeException error) {
        if (error != null) {
            throw failure.explain(error);
        }
    }

    private long pause(long wait) {
        failure.check();
        long next = waiter.pause(wait);
        return Waiter.needsReport(next) ? waiter.report(next, "another thread's operation on this context") : next;
    }

    /** The state of this wait is the time at which it began. */
    private static long pauseBriefly(long since) {
        long now = System.nanoTime();
        if (since != Waiter.BEGIN && now - since > BRIEF_NANOS) {
            throw new CancellationException();
        }
        Waiter.giveWay();
        return since == Waiter.BEGIN ? now : since;
    }
}
