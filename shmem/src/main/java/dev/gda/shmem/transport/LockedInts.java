package dev.gda.shmem.transport;

import dev.gda.api.concurrent.Waiter;
import dev.gda.api.failure.Cleanup;
import dev.gda.job.fabric.Fabric;
import dev.gda.shmem.memory.LocalKeys;
import dev.gda.shmem.memory.Space;

/**
 * The locks behind 32-bit atomics where the job's atomics are a NIC's. A NIC has only 64-bit ones, and they read and write
 * back both halves with no regard for puts or the CPU, which would undo a write to the neighbouring word. So an update
 * takes a lock word on the target, and gets and puts just its 4 bytes. Thread-safe.
 */
public final class LockedInts implements AutoCloseable {
    // A prime, so that words a power of two apart have different locks.
    private static final long LOCKS = 509;
    private static final int THREAD_BITS = 46;

    private final Fabric fabric;
    private final Space locks;

    /** Collective. */
    public LockedInts(Fabric fabric, LocalKeys keys) {
        String call = "setting up atomics";
        this.fabric = fabric;
        this.locks = Space.open(fabric, keys, LOCKS * Long.BYTES, call);
        try {
            locks.cover(LOCKS * Long.BYTES, call);
        } catch (RuntimeException e) {
            throw Cleanup.after(e, locks::close);
        }
    }

    /** Takes the lock of the int at a heap offset. If this throws, call {@link #abandon}. */
    void lock(RemoteOps remote, long at, int pe) {
        Waiter waiter = fabric.waiter();
        for (long wait = Waiter.BEGIN; swap(remote, at, 0, holder(), pe) != 0; ) {
            // Each try is a round trip, which would only delay the holder's.
            wait = waiter.pause(wait == Waiter.BEGIN ? Waiter.slowBegin() : wait);
            if (Waiter.needsReport(wait)) {
                wait = waiter.report(wait, "another PE's atomic on the int at heap offset " + at + " of PE " + pe);
            }
        }
    }

    /** Releases the lock behind the holder's put, and waits for both. */
    void unlock(RemoteOps remote, long at, int pe) {
        remote.add(locks, RemoteOps.NO_BLOCK, lockOf(at), -holder(), pe, true);
        remote.quiet(pe);
    }

    /** Releases the lock if an update that has thrown holds it. If that cannot be done, others would wait for ever. */
    RuntimeException abandon(RemoteOps remote, long at, int pe, RuntimeException cause) {
        boolean interrupted = Thread.interrupted();
        try {
            remote.quiet(pe);
            swap(remote, at, holder(), 0, pe);
        } catch (RuntimeException e) {
            fabric.failure().abort("it left a 32-bit atomic with " + cause);
        } finally {
            if (interrupted) {
                Thread.currentThread().interrupt();
            }
        }
        return cause;
    }

    @Override
    public void close() {
        locks.close();
    }

    private long swap(RemoteOps remote, long at, long expected, long value, int pe) {
        return remote.fetch(locks, RemoteOps.NO_BLOCK, lockOf(at), true, expected, value, pe);
    }

    private long holder() {
        return (fabric.group().rank() + 1L) << THREAD_BITS
                | Thread.currentThread().threadId();
    }

    private static long lockOf(long at) {
        return at / Integer.BYTES % LOCKS * Long.BYTES;
    }
}
