package dev.gda.server.poll;

import dev.gda.api.GdaException;
import dev.gda.api.GdaTimeoutException;
import java.util.concurrent.CancellationException;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.TimeoutException;
import org.jspecify.annotations.Nullable;

/**
 * The future of an operation that holds memory. It cannot be cancelled or completed from outside, since the memory would
 * not be free.
 *
 * @param <T> what the operation gives
 */
public abstract class PendingFuture<T extends @Nullable Object> extends CompletableFuture<T> {
    private final Thread caller = Thread.currentThread();

    /** Stops the operation by whatever means there are, so that the future fails a moment later. */
    protected abstract void giveUp(Throwable why);

    @Override
    public final boolean cancel(boolean mayInterrupt) {
        return false;
    }

    /** This is how orTimeout arrives. */
    @Override
    public final boolean completeExceptionally(Throwable why) {
        if (!isDone()) {
            giveUp(why);
        }
        return false;
    }

    /** This is how completeOnTimeout arrives. It must not pass for a transfer that is over. */
    @Override
    public final boolean complete(T substitute) {
        return completeExceptionally(new CancellationException("Its future was completed from outside"));
    }

    @Override
    public T join() {
        requireMayWait();
        return super.join();
    }

    @Override
    public final T get() throws InterruptedException, ExecutionException {
        requireMayWait();
        return super.get();
    }

    /** Returns a sentence for errors. */
    public final String caller() {
        return "The caller is thread " + (caller.getName().isEmpty() ? "#" + caller.threadId() : caller.getName())
                + ".";
    }

    /** Returns why the connection ends when a caller gives up on {@code what}. */
    public static GdaException abandoned(String what, Throwable why) {
        String text = what + " That ends the connection.";
        return why instanceof TimeoutException
                ? new GdaTimeoutException("Timed out waiting for " + text)
                : new GdaException("The caller gave up on " + text, why);
    }

    /** The thread may be the very one that would complete this future. */
    private void requireMayWait() {
        if (!isDone() && PollLoop.isOnPoller()) {
            throw new IllegalStateException("A callback or a request's handler must not wait for a transfer, since its"
                    + " thread serves all connections. The transfer goes on. Chain it with thenCompose, or wait on a"
                    + " virtual thread.");
        }
    }

    @SuppressWarnings("NullAway") // T follows the operation
    protected final void settle(@Nullable T result, @Nullable Throwable failure) {
        if (failure != null) {
            super.completeExceptionally(failure);
        } else {
            super.complete(result);
        }
    }
}
