package dev.gda.server.transfer;

import dev.gda.api.Device;
import dev.gda.api.GdaException;
import dev.gda.api.Operation;
import dev.gda.api.PieceList;
import dev.gda.api.concurrent.Waiter;
import dev.gda.api.failure.Failures;
import dev.gda.api.spi.GpuCopier;
import dev.gda.server.BufferClosedException;
import dev.gda.server.NodeCounter;
import dev.gda.server.memory.BufferName;
import dev.gda.server.memory.ServedMemory;
import dev.gda.server.observe.Tally;
import dev.gda.server.poll.PendingFuture;
import dev.gda.server.poll.PieceCursor;
import dev.gda.server.poll.PollLoop;
import java.util.List;
import java.util.Objects;
import org.jspecify.annotations.Nullable;

/**
 * One get, put or atomic of a connection, from the call to its future's end. It goes out in shares, each on one lane.
 * Guarded by the context's monitor.
 *
 * @param <T> {@code Long} for atomics, otherwise {@code Void}
 */
final class TransferFuture<T extends @Nullable Object> extends PendingFuture<T> {
    static final long BRIEF_NANOS = 200_000;

    private final PeerContext context;
    final Operation operation;
    final BufferName remote;

    /** An atomic has one, whose destination is the word. */
    final PieceList pieces;

    /** Retained; null for an atomic, and for memory that is not registered. */
    @Nullable
    ServedMemory local;

    /** How the CPU reaches the local memory, once that is needed. */
    GpuCopier.@Nullable Window window;

    byte @Nullable [] notification;
    long expected;
    long value;
    long result;
    long number;

    @Nullable
    PeerBuffer buffer;

    /** A bit for each device that is nearest to the local memory. */
    long near = -1;

    // The present attempt.
    List<TransferLane> lanes = List.of();
    PieceCursor rest;
    boolean staged;
    boolean copiedByOwner;
    boolean whollyPosted;
    int sharesPosted;
    int shares;

    /** Why the present attempt must be repeated. */
    @Nullable
    GdaException interruption;

    int attemptsLost;

    /** What it fails with, unless the owner says that the buffer is closed. */
    @Nullable
    GdaException verdict;

    @Nullable
    GdaException failure;

    TransferFuture(PeerContext context, Operation operation, BufferName remote, PieceList pieces) {
        this.context = context;
        this.operation = operation;
        this.remote = remote;
        this.pieces = pieces;
        this.rest = new PieceCursor(pieces);
    }

    boolean isAtomic() {
        return operation != Operation.GET && operation != Operation.PUT;
    }

    boolean isPut() {
        return operation == Operation.PUT;
    }

    PeerBuffer buffer() {
        return Objects.requireNonNull(buffer);
    }

    GpuCopier.Window window() {
        if (window == null) {
            window = Objects.requireNonNull(local).open();
        }
        return window;
    }

    void rewind() {
        rest = new PieceCursor(pieces);
        whollyPosted = false;
        sharesPosted = 0;
        interruption = null;
    }

    /** Frees the local memory, sends the notification, and completes the future. Call it without the monitor. */
    void finish() {
        if (window != null) {
            window.close();
        }
        if (local != null) {
            flush(local);
            local.release();
        }
        if (failure == null && notification != null) {
            var _ = context.control.notifyPeer(notification).whenComplete((_, thrown) -> end(thrown));
        } else {
            end(failure);
        }
    }

    /** A GPU's copy within the host is mostly over before a thread that slept would have woken. */
    boolean isBrief() {
        return local != null
                && local.kind == BufferName.Kind.GPU
                && context.rails.devices().getFirst().capabilities().copiesWithinHost();
    }

    @Override
    public T join() {
        if (isBrief() && !Thread.currentThread().isVirtual() && !PollLoop.isOnPoller()) {
            for (long start = System.nanoTime(); !isDone() && System.nanoTime() - start < BRIEF_NANOS; ) {
                Waiter.giveWay(); // the poller may need this very core
            }
        }
        return super.join();
    }

    @Override
    protected void giveUp(Throwable why) {
        String what = "the " + operation + " of " + pieces.bytes() + " bytes with " + context.control.peer + ". ";
        context.end(abandoned(what + caller(), why));
    }

    private void flush(ServedMemory landedIn) {
        try {
            for (int i = 0; landedIn.holdsWrites() && failure == null && !isPut() && i < lanes.size(); i++) {
                Device device = lanes.get(i).device;
                if (!staged && !copiedByOwner && !device.capabilities().copiesWithinHost()) {
                    landedIn.flush(device);
                }
            }
        } catch (RuntimeException e) {
            failure = context.failureOf(e);
        }
    }

    @SuppressWarnings("unchecked") // T follows the operation
    private void end(@Nullable Throwable thrown) {
        Tally tally = context.control.tally;
        tally.add(NodeCounter.TRANSFERS_IN_FLIGHT, -1);
        if (thrown != null) {
            GdaException why = context.failureOf(thrown);
            boolean stale = why instanceof BufferClosedException;
            tally.add(NodeCounter.FAILED_TRANSFERS, 1);
            tally.add(NodeCounter.CLOSED_BUFFER_TRANSFERS, stale ? 1 : 0);
            settle(null, stale ? new BufferClosedException(String.valueOf(why.getMessage())) : Failures.here(why));
        } else if (isAtomic()) {
            tally.add(NodeCounter.ATOMICS, 1);
            settle((T) Long.valueOf(result), null);
        } else {
            tally.add(isPut() ? NodeCounter.PUTS : NodeCounter.GETS, 1);
            tally.add(isPut() ? NodeCounter.BYTES_WRITTEN : NodeCounter.BYTES_READ, pieces.bytes());
            settle(null, null);
        }
    }
}
