package dev.gda.server.poll;

import dev.gda.api.GdaException;
import dev.gda.api.Operation;
import dev.gda.api.failure.Failures;
import java.util.concurrent.CancellationException;
import java.util.concurrent.CompletableFuture;
import java.util.function.BiConsumer;
import org.jspecify.annotations.Nullable;

/**
 * One operation and its future. It cannot be cancelled, since its buffer would not be free.
 *
 * @param <T> {@code Long} for atomics, otherwise {@code Void}
 */
final class OperationFuture<T extends @Nullable Object> extends CompletableFuture<T> {
    private final BiConsumer<OperationFuture<?>, Throwable> onGiveUp;
    private final Thread caller = Thread.currentThread();
    final Operation operation;
    final long remoteAddress;
    final int remoteKey;
    long localAddress;
    int localKey;
    long bytes;
    long expected;
    long value;

    /** How many bytes have been posted, and how many of those pieces have yet to end. */
    long posted;

    int pieces;
    boolean whollyPosted;
    int resultSlot;
    long result;

    @Nullable
    GdaException failure;

    OperationFuture(
            BiConsumer<OperationFuture<?>, Throwable> onGiveUp,
            Operation operation,
            long remoteAddress,
            int remoteKey) {
        this.onGiveUp = onGiveUp;
        this.operation = operation;
        this.remoteAddress = remoteAddress;
        this.remoteKey = remoteKey;
    }

    boolean isAtomic() {
        return operation == Operation.ATOMIC_ADD || operation == Operation.ATOMIC_COMPARE_SWAP;
    }

    @Override
    public boolean cancel(boolean mayInterrupt) {
        return false;
    }

    /** This is how orTimeout arrives. The future fails a moment later, once the buffer is free. */
    @Override
    public boolean completeExceptionally(Throwable why) {
        if (!isDone()) {
            onGiveUp.accept(this, why);
        }
        return false;
    }

    /** This is how completeOnTimeout arrives. It must not pass for a transfer that is over. */
    @Override
    public boolean complete(T substitute) {
        return completeExceptionally(new CancellationException("Its future was completed from outside"));
    }

    /** Says what this is, for errors. */
    String describe() {
        return operation + " of " + bytes + " bytes";
    }

    String caller() {
        return "thread " + (caller.getName().isEmpty() ? "#" + caller.threadId() : caller.getName());
    }

    @SuppressWarnings({"unchecked", "NullAway"}) // T follows the operation
    void finish() {
        if (failure != null) {
            super.completeExceptionally(Failures.here(failure));
        } else {
            super.complete(isAtomic() ? (T) Long.valueOf(result) : null);
        }
    }
}
