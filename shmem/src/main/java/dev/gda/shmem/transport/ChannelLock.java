package dev.gda.shmem.transport;

import dev.gda.api.concurrent.Waiter;
import dev.gda.api.failure.Failures;
import dev.gda.job.fabric.Fabric;
import java.lang.foreign.Arena;
import java.lang.invoke.MethodHandles;
import java.lang.invoke.VarHandle;
import java.util.concurrent.locks.ReentrantLock;

/**
 * Keeps threads apart on a channel. A private channel's one user only notes that it is inside, until a thread that
 * closes the channel, and so must quiet it, has both take the lock.
 */
final class ChannelLock {
    private static final String ANOTHER_THREAD = "another thread's operation on this context";
    private static final VarHandle ALONE = aloneFlag();

    private final ReentrantLock lock = new ReentrantLock();
    private volatile boolean shared;
    private volatile boolean alone;

    ChannelLock(boolean shared) {
        this.shared = shared;
    }

    void enter() {
        if (!shared) {
            ALONE.setOpaque(this, true);
            if (!shared) {
                return;
            }
            ALONE.setRelease(this, false);
        }
        if (!lock.tryLock()) {
            try {
                lock.lockInterruptibly();
            } catch (InterruptedException e) {
                Thread.currentThread().interrupt();
                throw Failures.interrupted(ANOTHER_THREAD);
            }
        }
    }

    /** Only for a channel that was shared from the start. */
    boolean tryEnter() {
        return lock.tryLock();
    }

    void leave() {
        if (shared && lock.isHeldByCurrentThread()) {
            lock.unlock();
        } else {
            ALONE.setRelease(this, false);
        }
    }

    /** Has every later call take the lock, and waits for the end of one that has not. */
    @SuppressWarnings("MustBeClosedChecker")
    void share(Fabric fabric) {
        shared = true;
        // A user stores alone and then loads shared, with no fence between. Closing a shared arena makes up for that:
        // it stops each thread once, so a user sees the change or has its store seen.
        Arena.ofShared().close();
        for (long wait = Waiter.BEGIN; alone; ) {
            fabric.check();
            wait = fabric.waiter().pause(wait);
            if (Waiter.needsReport(wait)) {
                wait = fabric.waiter().report(wait, ANOTHER_THREAD);
            }
        }
    }

    private static VarHandle aloneFlag() {
        try {
            return MethodHandles.lookup().findVarHandle(ChannelLock.class, "alone", boolean.class);
        } catch (ReflectiveOperationException e) {
            throw new LinkageError(e.toString(), e);
        }
    }
}
