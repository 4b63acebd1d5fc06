package dev.gda.proxy.consumer;

import dev.gda.api.GdaException;
import dev.gda.api.failure.Failures;
import dev.gda.proxy.CommandFailedException;
import dev.gda.proxy.layout.RingLayout;
import dev.gda.proxy.ring.RingBuffer;
import org.jspecify.annotations.Nullable;

/** What the producers of a shared ring learn of their commands: completions, failures, and an abort. Thread-safe. */
public final class RingStatus {
    private final RingBuffer ring;
    private final RingConsumer consumer;
    private volatile @Nullable GdaException aborted;

    public RingStatus(RingBuffer ring, RingConsumer consumer) {
        this.ring = ring;
        this.consumer = consumer;
    }

    public boolean hasCompleted(int queuePair, long sequence) {
        CommandTracker tracker = tracker(queuePair);
        // The failure is read first: once it is there, the completed word is final.
        CommandFailure failure = tracker.failure();
        if (ring.acquire(RingLayout.state(queuePair) + RingLayout.STATE_COMPLETED) >= sequence) {
            return true;
        }
        if (failure != null) {
            throw failure.toException();
        }
        throwIfAborted();
        return false;
    }

    public void check() {
        long word = ring.acquire(RingLayout.RING_ERROR);
        for (int index = 0; word != 0 && index < ring.queuePairs; index++) {
            CommandTracker tracker = consumer.tracker(index);
            CommandFailure failure = tracker == null ? null : tracker.failure();
            if (failure != null && RingLayout.errorWord(failure.sequence(), failure.error()) == word) {
                throw failure.toException();
            }
        }
        CommandFailedException misdirected = consumer.misdirected();
        if (misdirected != null) {
            throw new CommandFailedException(misdirected);
        }
        throwIfAborted();
    }

    /** The first cause stays. One thread at a time. */
    public void abort(GdaException cause) {
        if (aborted == null) {
            aborted = cause;
            ring.release(RingLayout.RING_ABORT, 1);
        }
    }

    public CommandTracker tracker(int queuePair) {
        CommandTracker tracker = queuePair < 0 ? null : consumer.tracker(queuePair);
        if (tracker == null) {
            throw new IllegalArgumentException("This ring has no queue pair " + queuePair + ". Name one of the "
                    + ring.queuePairs + " entries that it was attached with, and not a null one.");
        }
        return tracker;
    }

    public void throwIfAborted() {
        if (ring.acquire(RingLayout.RING_ABORT) != 0) {
            GdaException cause = aborted;
            throw cause == null ? new GdaException("A producer has aborted this ring") : Failures.here(cause);
        }
    }
}
