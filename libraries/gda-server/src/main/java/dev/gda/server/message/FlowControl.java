package dev.gda.server.message;

import dev.gda.api.GdaException;
import dev.gda.api.GdaTimeoutException;
import dev.gda.api.Settings;
import dev.gda.api.concurrent.Deadline;
import dev.gda.api.failure.Failures;
import java.time.Duration;
import java.util.concurrent.CompletableFuture;
import java.util.function.LongConsumer;
import org.jspecify.annotations.Nullable;

/**
 * Credit-based flow control for both directions of a connection. A sender may start a message while it has any credit
 * left, and the receiver grants more as its program takes messages. So the socket is always read, and neither credit
 * nor heartbeats wait behind unread messages. All counts are in bytes since the connection began. Thread-safe.
 */
public final class FlowControl {
    private static final long WINDOW = 8 << 20;

    /** How far a thread that cannot wait may go beyond the credit. */
    private static final long OVERDRAFT = 32 << 20;

    /** How much may lie unread before two ends that both only send count as deadlocked. */
    private static final long MOST_UNREAD = 128 << 20;

    /** What a message takes in memory beyond its length. */
    private static final int OVERHEAD = 64;

    private static final long DEADLOCK_CHECK_MILLIS = 50;

    private final String peer;
    private final Duration timeout;
    private final Duration liveness;
    private final LongConsumer sendGrant;
    private long sent;
    private long credit = WINDOW;
    private long arrived;
    private long taken;
    private long granted = WINDOW;
    private CompletableFuture<?> writable = CompletableFuture.completedFuture(true);
    private @Nullable GdaException end;

    /** {@code sendGrant} passes a count to the peer's {@link #onGrant}, without waiting. */
    public FlowControl(String peer, Settings settings, LongConsumer sendGrant) {
        this.peer = peer;
        this.timeout = settings.get(Settings.TIMEOUT);
        this.liveness = settings.get(Settings.LIVENESS);
        this.sendGrant = sendGrant;
    }

    /** Takes credit for a message, if there is any. */
    public synchronized boolean tryAcquire(byte[] message) {
        return spend(message, credit);
    }

    /** Takes credit for a message, and waits for it or else overdraws. */
    public synchronized void acquire(byte[] message, boolean mayWait) {
        if (mayWait) {
            awaitCredit();
        }
        if (!spend(message, credit + OVERDRAFT)) {
            throw new GdaException("The message was not sent: " + peer + " is over " + (OVERDRAFT >> 20)
                    + " MiB behind in receiving, and a callback on the poller cannot wait for it."
                    + " Send from another thread, as with thenRunAsync, or use trySend and whenWritable.");
        }
    }

    /** Completes when there is credit. */
    public synchronized CompletableFuture<@Nullable Void> whenWritable() {
        if (end == null && sent < credit) {
            return CompletableFuture.completedFuture(null);
        }
        if (writable.isDone()) {
            writable = CompletableFuture.runAsync(this::awaitCredit, Thread::startVirtualThread);
        }
        return writable.<@Nullable Void>thenApply(_ -> null);
    }

    public synchronized void onGrant(long limit) {
        credit = Math.max(credit, limit);
        notifyAll();
    }

    public synchronized void end(GdaException cause) {
        end = cause;
        notifyAll();
    }

    synchronized void arrived(byte[] message) {
        if (arrived >= granted + OVERDRAFT) {
            throw new GdaException("it sent messages that it had no credit for");
        }
        arrived += cost(message);
    }

    synchronized void taken(byte[] message) {
        taken += cost(message);
        if (taken + WINDOW - granted >= WINDOW / 4) {
            grant(taken + WINDOW);
        }
    }

    synchronized void returned(byte[] message) {
        taken -= cost(message);
    }

    private boolean spend(byte[] message, long limit) {
        throwIfEnded();
        boolean allowed = sent < limit;
        sent += allowed ? cost(message) : 0;
        return allowed;
    }

    private synchronized void awaitCredit() {
        throwIfEnded();
        if (sent < credit) {
            return;
        }
        Deadline deadline = new Deadline(timeout);
        Deadline deadlock = new Deadline(liveness);
        while (sent >= credit) {
            if (deadline.hasPassed()) {
                throw new GdaTimeoutException(
                        "Timed out after " + deadline + " waiting for " + peer
                                + " to receive earlier messages; this one was not sent. If it is merely slow, raise GDA_TIMEOUT.");
            }
            long takenBefore = taken;
            pause();
            // The peer is out of credit too, and nobody here receives: each end may be waiting for the other.
            boolean mutual = sent >= credit && arrived >= granted && taken == takenBefore;
            if (!mutual) {
                deadlock = new Deadline(liveness);
            } else if (arrived - taken < MOST_UNREAD) {
                grant(arrived + WINDOW);
            } else if (deadlock.hasPassed()) {
                throw new GdaException(
                        "The message was not sent: this end and " + peer + " both send and neither" + " receives, and "
                                + (MOST_UNREAD >> 20) + " MiB lie unread. Receive on another thread meanwhile.");
            }
        }
    }

    @SuppressWarnings("WaitNotInLoop") // the caller loops
    private void pause() {
        try {
            wait(DEADLOCK_CHECK_MILLIS);
        } catch (InterruptedException e) {
            Thread.currentThread().interrupt();
            throw Failures.interrupted(peer + " to receive earlier messages");
        }
        throwIfEnded();
    }

    private void grant(long limit) {
        granted = limit;
        sendGrant.accept(limit);
    }

    private void throwIfEnded() {
        if (end != null) {
            throw Failures.here(end);
        }
    }

    private static long cost(byte[] message) {
        return (long) message.length + OVERHEAD;
    }
}
