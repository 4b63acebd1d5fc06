package dev.gda.server.poll;

import dev.gda.api.GdaException;
import dev.gda.api.Operation;
import dev.gda.api.failure.Failures;
import java.util.function.BiConsumer;
import org.jspecify.annotations.Nullable;

/**
 * One operation on one queue pair, and its future.
 *
 * @param <T> {@code Long} for atomics, otherwise {@code Void}
 */
final class OperationFuture<T extends @Nullable Object> extends PendingFuture<T> {
    private final BiConsumer<OperationFuture<?>, Throwable> onGiveUp;
    private final long bytes;
    final Operation operation;
    final long remoteAddress;
    final int remoteKey;

    /** What has yet to be posted, as offsets from the two addresses. */
    final PieceCursor pieces;

    long localAddress;
    int localKey;
    long expected;
    long value;
    boolean whollyPosted;
    int resultSlot;
    long result;

    @Nullable
    GdaException failure;

    OperationFuture(
            BiConsumer<OperationFuture<?>, Throwable> onGiveUp,
            Operation operation,
            long remoteAddress,
            int remoteKey,
            PieceCursor pieces) {
        this.onGiveUp = onGiveUp;
        this.operation = operation;
        this.remoteAddress = remoteAddress;
        this.remoteKey = remoteKey;
        this.pieces = pieces;
        this.bytes = pieces.left();
    }

    boolean isAtomic() {
        return operation == Operation.ATOMIC_ADD || operation == Operation.ATOMIC_COMPARE_SWAP;
    }

    @Override
    protected void giveUp(Throwable why) {
        onGiveUp.accept(this, why);
    }

    /** Says what this is, for errors. */
    String describe() {
        return operation + " of " + bytes + " bytes";
    }

    @SuppressWarnings("unchecked") // T follows the operation
    void finish() {
        settle(isAtomic() ? (T) Long.valueOf(result) : null, failure == null ? null : Failures.here(failure));
    }
}
