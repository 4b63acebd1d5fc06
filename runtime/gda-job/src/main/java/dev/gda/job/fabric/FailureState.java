package dev.gda.job.fabric;

import dev.gda.api.GdaException;
import dev.gda.api.PeerFailedException;
import dev.gda.api.PostFailedException;
import dev.gda.api.Status;
import dev.gda.api.failure.Failures;
import dev.gda.job.control.MeshGroup;
import java.util.List;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.locks.LockSupport;
import org.jspecify.annotations.Nullable;

/** Whether a fabric has ended, because a member failed or because it was closed. Thread-safe. */
public final class FailureState {
    // A data path can see a death a moment before the control links do.
    private static final long FAILURE_NEWS_NANOS = TimeUnit.MILLISECONDS.toNanos(500);

    private final MeshGroup group;
    private final List<Runnable> watchers = new CopyOnWriteArrayList<>();
    private volatile @Nullable RuntimeException end;

    FailureState(MeshGroup group) {
        this.group = group;
    }

    /** Throws if the fabric has ended. Every wait on memory calls it at each step. */
    public void check() {
        RuntimeException ended = end;
        if (ended != null) {
            throw Failures.here(ended);
        }
    }

    /** Returns whether {@link #check} throws. */
    public boolean hasEnded() {
        return end != null;
    }

    /** Runs {@code watcher} when {@link #check} starts to throw, at once if it has. It must not wait. */
    public void onEnd(Runnable watcher) {
        watchers.add(watcher);
        if (end != null) {
            watcher.run();
        }
    }

    /** Fails this rank, unless the fabric has ended: for a step that the others cannot go on without. */
    public void abort(String reason) {
        if (end == null) {
            group.member().abort(reason);
        }
    }

    /** Returns whether a member has closed its job. It completed its own operations first. */
    public boolean hasClosed(int peer) {
        return group.member().membership.isClosing(group.jobRank(peer));
    }

    /** Fails the job because {@code peer} {@link #hasClosed} while {@code call} needs it, and returns what to throw. */
    public PeerFailedException closedEarly(int peer, String call) {
        return group.member().closedEarly(group.jobRank(peer), call);
    }

    /**
     * Returns the member's failure that is behind an error from a device, if there is one, or else that error. It may
     * sleep for half a second, so hold no lock.
     */
    public RuntimeException explain(RuntimeException error) {
        boolean peerMayBeGone = switch (error) {
            case PeerFailedException failed -> failed.rank() == PeerFailedException.NO_RANK;
            case PostFailedException post -> post.status() != Status.LOCAL_PROTECTION;
            default ->
                error.getClass() == GdaException.class
                        && !Thread.currentThread().isInterrupted();
        };
        long start = System.nanoTime();
        while (peerMayBeGone && end == null && System.nanoTime() - start < FAILURE_NEWS_NANOS) {
            LockSupport.parkNanos(FAILURE_NEWS_NANOS / 100);
        }
        RuntimeException ended = end;
        if (ended == null || !(error instanceof GdaException || error instanceof IllegalStateException)) {
            return error;
        }
        RuntimeException explained = Failures.here(ended);
        explained.addSuppressed(error);
        return explained;
    }

    /** Ends all waits and later operations, ahead of the fabric's close. */
    public void markClosed() {
        endWith(new IllegalStateException("This job is closed"));
    }

    void endWith(RuntimeException cause) {
        synchronized (this) {
            if (end != null) {
                return;
            }
            end = cause;
        }
        watchers.forEach(Runnable::run);
    }
}
