package dev.gda.shm.control;

import dev.gda.api.GdaException;
import dev.gda.api.concurrent.RunningClock;
import dev.gda.api.concurrent.Waiter;
import dev.gda.api.os.Threads;
import java.time.Duration;
import java.util.ArrayList;
import java.util.HashSet;
import java.util.List;
import java.util.Set;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.locks.LockSupport;

/**
 * The peers' queue pairs that may store into this device's mapped regions, so that deregistration can wait them out.
 *
 * <p>A writer names the region in its slot, then checks that it is registered. The owner suspends the registration, then
 * reads the slots. With a full fence in the middle on both sides, at least one sees the other's store; the
 * {@link Membarrier} supplies both fences. Thread-safe.
 */
public final class RemoteWriters {
    private static final long YIELD_NANOS = TimeUnit.MILLISECONDS.toNanos(2);
    private static final long SLEEP_NANOS = TimeUnit.MICROSECONDS.toNanos(100);
    private static final long LEAVER_NANOS = TimeUnit.MILLISECONDS.toNanos(50);

    private final Set<PeerSlot> peers = new HashSet<>();
    private final List<PeerSlot> leaving = new ArrayList<>();
    private final Membarrier barrier;
    private final Duration liveness;
    private boolean watching;

    public RemoteWriters(Membarrier barrier, Duration liveness) {
        this.barrier = barrier;
        this.liveness = liveness;
    }

    /** Takes the slot over. Call it before publishing that the queue pair is connected. */
    public synchronized void add(PeerSlot peer) {
        peers.add(peer);
    }

    /** Call it after halting the queue pair and issuing the barrier. A peer caught in a write is kept until it is through. */
    public synchronized void remove(PeerSlot peer) {
        leaving.add(peer);
        if (!releaseLeavers() && !watching) {
            // No other queue pair may ever close, and the slot keeps a slab of the peer's alive.
            var _ = Threads.startDaemon("gda-shm-leavers", this::watchLeavers);
            watching = true;
        }
    }

    private void watchLeavers() {
        while (true) {
            LockSupport.parkNanos(LEAVER_NANOS);
            synchronized (this) {
                if (releaseLeavers()) {
                    watching = false;
                    return;
                }
            }
        }
    }

    /** Returns whether none is left. */
    private synchronized boolean releaseLeavers() {
        leaving.removeIf(slot -> {
            boolean through = regionBeingWritten(slot) == QueuePairLayout.NOTHING;
            if (through) {
                peers.remove(slot);
                slot.close();
            }
            return through;
        });
        return leaving.isEmpty();
    }

    /** Call it after suspending the registration. An interrupt does not end it, so that a tear-down still works then. */
    public void awaitNoneIn(int key) {
        barrier.issue();
        for (long start = RunningClock.nanos(); anyIn(key); ) {
            long waited = RunningClock.nanos() - start;
            if (!liveness.isZero() && waited > Waiter.nanos(liveness)) {
                throw new GdaException("Cannot close the region with key " + key + ": a peer has been stopped in the"
                        + " middle of a write to it for " + liveness.toMillis() + " ms (GDA_LIVENESS). The region stays"
                        + " open. Continue or end the peer and close it again, or free its memory.");
            } else if (waited < YIELD_NANOS) {
                Waiter.giveWay();
            } else {
                LockSupport.parkNanos(SLEEP_NANOS);
            }
        }
    }

    public synchronized void close() {
        leaving.forEach(PeerSlot::close);
        leaving.clear();
        peers.clear();
    }

    private synchronized boolean anyIn(int key) {
        return peers.stream().anyMatch(slot -> regionBeingWritten(slot) == key);
    }

    private static long regionBeingWritten(PeerSlot slot) {
        return slot.lifeline.isCut()
                        || SharedWords.acquire(slot.memory, QueuePairLayout.STATE) == QueuePairLayout.RELEASED
                ? QueuePairLayout.NOTHING
                : SharedWords.acquire(slot.memory, QueuePairLayout.WRITING);
    }
}
