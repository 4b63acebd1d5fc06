package dev.gda.shm;

import dev.gda.api.GdaException;
import dev.gda.api.concurrent.Waiter;
import java.lang.foreign.MemorySegment;
import java.time.Duration;
import java.util.ArrayList;
import java.util.HashSet;
import java.util.List;
import java.util.Set;

/**
 * The peers' queue pairs that may store into this device's mapped regions, so that deregistration can wait them out.
 *
 * <p>A writer names the region in its cell, then checks that it is registered. The owner clears the registration, then
 * reads the cells. With a full fence in the middle on both sides, at least one sees the other's store; the
 * {@link HostBarrier} supplies both fences. Thread-safe.
 */
final class Writers {
    private final Set<PeerBoards.Cell> connected = new HashSet<>();
    private final List<PeerBoards.Cell> leaving = new ArrayList<>();
    private final HostBarrier barrier;
    private final Waiter waiter;

    Writers(HostBarrier barrier, Duration liveness) {
        this.barrier = barrier;
        this.waiter = new Waiter(liveness);
    }

    /** Takes the cell over. Call it before opening the gate. */
    synchronized void add(PeerBoards.Cell peer) {
        connected.add(peer);
    }

    /** Call it after closing the gate and issuing the barrier. A peer caught in a write is kept until it is through. */
    synchronized void remove(PeerBoards.Cell peer) {
        connected.remove(peer);
        leaving.add(peer);
        leaving.removeIf(cell -> {
            boolean through = regionBeingWritten(cell) == PairLayout.NOTHING;
            if (through) {
                cell.drop();
            }
            return through;
        });
    }

    /** Call it after clearing the registration. */
    void awaitNoneIn(int key) {
        barrier.issue();
        // An interrupt must not cut this short: the caller is about to reuse the memory.
        boolean interrupted = false;
        try {
            for (long wait = Waiter.BEGIN; anyIn(key); ) {
                interrupted |= Thread.interrupted();
                wait = waiter.pause(wait);
                if (Waiter.needsReport(wait) && !Thread.currentThread().isInterrupted()) {
                    wait = report(wait, key);
                }
                wait &= Long.MAX_VALUE;
            }
        } finally {
            if (interrupted) {
                Thread.currentThread().interrupt();
            }
        }
    }

    synchronized void close() {
        leaving.forEach(PeerBoards.Cell::drop);
        leaving.clear();
    }

    private long report(long wait, int key) {
        try {
            return waiter.report(wait, "a peer to finish its write to the region with key " + key);
        } catch (GdaException e) {
            throw new GdaException(
                    "A peer stopped in the middle of a write to the region with key " + key + ", and that write may"
                            + " still land. End the peer or free the memory; GDA_LIVENESS sets how long to wait.",
                    e);
        }
    }

    private synchronized boolean anyIn(int key) {
        for (PeerBoards.Cell cell : connected) {
            if (regionBeingWritten(cell) == key) {
                return true;
            }
        }
        for (PeerBoards.Cell cell : leaving) {
            if (regionBeingWritten(cell) == key) {
                return true;
            }
        }
        return false;
    }

    private static long regionBeingWritten(PeerBoards.Cell cell) {
        MemorySegment memory = cell.memory;
        return cell.line.isCut() || Words.acquire(memory, PairLayout.GATE) == PairLayout.RELEASED
                ? PairLayout.NOTHING
                : Words.acquire(memory, PairLayout.WRITING);
    }
}
