package dev.gda.api.base;

import dev.gda.api.Post;
import java.lang.foreign.Arena;
import java.lang.invoke.MethodHandles;
import java.lang.invoke.VarHandle;

/**
 * Knows whether a call on the send side is under way, and keeps those with {@link Post#THREAD_SAFE} apart. It is a
 * superclass, and not a field, to spare every post a load.
 */
abstract class PostLock {
    private static final int SPINS_FOR_LOCK = 64;
    private static final VarHandle LOCKED = flag("locked");
    private static final VarHandle ENTERED = flag("entered");

    // The call holds the lock, or it is alone and needs none.
    private volatile boolean locked;
    private volatile boolean entered;

    /**
     * For {@code release}: waits until no send-side hook runs. None that writes or rings starts later, so they need no
     * protection of their own against the memory going away.
     */
    @SuppressWarnings("MustBeClosedChecker")
    protected final void awaitHooks() {
        // A caller stores entered and then loads whether the queue pair is usable, with no fence between. Closing a
        // shared arena makes up for that: it stops each thread once, so a caller sees the end or has its store seen.
        Arena.ofShared().close();
        while (entered || locked) {
            Waiter.giveWay();
        }
    }

    /** The lock is never held during a wait, so waiting for it needs no limit. */
    final void lock(int options) {
        if ((options & Post.THREAD_SAFE) == 0) {
            ENTERED.setOpaque(this, true);
        } else if (!LOCKED.compareAndSet(this, false, true)) {
            lockContended();
        }
    }

    final void unlock(int options) {
        if ((options & Post.THREAD_SAFE) == 0) {
            ENTERED.setRelease(this, false);
        } else {
            LOCKED.setRelease(this, false);
        }
    }

    private void lockContended() {
        for (int spins = 0; locked || !LOCKED.compareAndSet(this, false, true); ) {
            if (spins < SPINS_FOR_LOCK) {
                spins++;
                Thread.onSpinWait();
            } else {
                Waiter.giveWay();
            }
        }
    }

    private static VarHandle flag(String field) {
        try {
            return MethodHandles.lookup().findVarHandle(PostLock.class, field, boolean.class);
        } catch (ReflectiveOperationException e) {
            throw new LinkageError(e.toString(), e);
        }
    }
}
