package dev.gda.api.concurrent;

import java.lang.invoke.MethodHandles;
import java.lang.invoke.VarHandle;
import org.jspecify.annotations.Nullable;

/**
 * Shows that a thread is inside a {@code BiasedLock}. A flag with an owner is that thread's for life, so plain stores
 * will do and no other thread can clear them. A flag without one serves as a mutex. For the thread that entered.
 */
public class PosterFlag {
    private static final VarHandle OWNER = field("owner", Thread.class);
    private static final VarHandle RAISED = field("raised", boolean.class);

    private volatile @Nullable Thread owner;
    private long ownerId;
    private volatile boolean raised;

    /** Makes a flag that nobody owns yet. */
    protected PosterFlag() {}

    /** Raises the flag if the caller owns it: the fast path of {@code BiasedLock.enterBiased}. */
    protected final boolean raiseIfOwned() {
        if (!isCallers()) {
            return false;
        }
        raise();
        return true;
    }

    /** Leaves the lock. Call it once, in a {@code finally}, on the flag that entering returned. */
    public final void leave() {
        RAISED.setRelease(this, false);
    }

    /** A plain load will do: only the caller can have stored its own id, and nobody undoes that while it lives. */
    final boolean isCallers() {
        return ownerId == Thread.currentThread().threadId();
    }

    /** Makes the caller the owner, unless a living thread is. */
    final boolean claim() {
        Thread last = owner;
        if ((last != null && last.isAlive()) || !OWNER.compareAndSet(this, last, Thread.currentThread())) {
            return false;
        }
        ownerId = Thread.currentThread().threadId();
        return true;
    }

    final boolean isAnotherThreads() {
        Thread last = owner;
        return last != null && !isCallers() && last.isAlive();
    }

    final boolean isRaised() {
        return raised;
    }

    /** For the owner. */
    final void raise() {
        RAISED.setOpaque(this, true);
    }

    final boolean tryRaise() {
        return RAISED.compareAndSet(this, false, true);
    }

    private static VarHandle field(String name, Class<?> type) {
        try {
            return MethodHandles.lookup().findVarHandle(PosterFlag.class, name, type);
        } catch (ReflectiveOperationException e) {
            throw new LinkageError(e.toString(), e);
        }
    }
}
