package dev.gda.api.concurrent;

import java.util.function.LongUnaryOperator;

/**
 * A lock for something that one thread at a time uses by agreement, and that another may have to take over, as to
 * close it. Unless another {@link #takeOver takes over}, {@link #enter} excludes nobody and needs no atomic instruction: it only
 * raises a flag. Each of the first few threads gets a flag of its own, so that none is lost even where threads break
 * the agreement, and any more take the mutex. Not reentrant. Thread-safe, and never allocates.
 *
 * {@snippet :
 * PosterFlag flag = lock.enter();
 * try {
 *     post();
 * } finally {
 *     flag.leave();
 * }
 * }
 */
public final class BiasedLock extends PosterFlag {
    private static final int SPINS = 64;

    // The lock is itself the first flag, which spares every post a load.
    private final PosterFlag[] flags = {this, new PosterFlag(), new PosterFlag(), new PosterFlag()};
    private final PosterFlag mutex = new PosterFlag();
    private final LongUnaryOperator pause;
    private final boolean biased;
    private volatile boolean revoked;

    /**
     * Makes a lock that is never held during a wait, so that a wait for it needs no limit and ignores interruption.
     *
     * @param first the first user's flag, which an object that extends it can raise without a load of the lock
     */
    public BiasedLock(PosterFlag first) {
        this(true, BiasedLock::spinOrYield);
        flags[1] = this;
        flags[0] = first;
    }

    /**
     * Makes a lock that may be held for long.
     *
     * @param biased false if threads share it from the start
     * @param pause one step of a wait for another thread, from a {@link Waiter}'s state to the next; it may throw
     */
    public BiasedLock(boolean biased, LongUnaryOperator pause) {
        this.biased = biased;
        this.revoked = !biased;
        this.pause = pause;
    }

    /** Enters as the one agreed user, or takes the mutex while there is no bias. */
    @SuppressWarnings("ReferenceEquality")
    public PosterFlag enter() {
        if (!revoked) {
            PosterFlag flag = enterBiased();
            if (!revoked || flag == mutex) {
                return flag;
            }
            flag.leave();
        }
        return lock();
    }

    /**
     * As {@link #enter}, but blind to {@link #takeOver}. It is for a caller that next loads a volatile field of its own,
     * by which another thread turns it away before {@link #awaitIdle}.
     */
    public PosterFlag enterBiased() {
        return raiseIfOwned() ? this : raiseAnotherFlag();
    }

    /** Takes the mutex. That does not exclude a thread that has entered under the bias. */
    public PosterFlag lock() {
        if (!mutex.tryRaise()) {
            lockContended(pause);
        }
        return mutex;
    }

    /**
     * Excludes every other thread, the agreed user too, until {@link #handBack}. That costs an {@link AsymmetricFence}
     * if another thread has used the bias.
     *
     * @param waiting one step of this call's wait; if it throws, the lock is as it was
     */
    public void takeOver(LongUnaryOperator waiting) {
        lockContended(waiting); // first, or a thread that is turned away could get in beside one that is still inside
        try {
            if (biased) {
                revoked = true;
                awaitOwners(waiting);
            }
        } catch (RuntimeException gaveUp) {
            handBack();
            throw gaveUp;
        }
    }

    /** Ends the caller's {@link #takeOver}. */
    public void handBack() {
        revoked = !biased;
        mutex.leave();
    }

    /** Waits until the threads that are inside have left. Call it after the volatile store that turns others away. */
    public void awaitIdle() {
        awaitOwners(pause);
        awaitLeaving(mutex, pause);
    }

    private PosterFlag raiseAnotherFlag() {
        for (PosterFlag flag : flags) {
            if (flag.raiseIfOwned()) {
                return flag;
            }
        }
        for (PosterFlag flag : flags) {
            if (flag.claim()) {
                flag.raise();
                return flag;
            }
        }
        return lock();
    }

    private void lockContended(LongUnaryOperator waiting) {
        for (long wait = Waiter.BEGIN; mutex.isRaised() || !mutex.tryRaise(); ) {
            wait = waiting.applyAsLong(wait);
        }
    }

    /** A thread that claims a flag after this has looked sees the caller's store, since claiming is a full fence. */
    private void awaitOwners(LongUnaryOperator waiting) {
        boolean others = false;
        for (PosterFlag flag : flags) {
            others |= flag.isAnotherThreads();
        }
        if (others) {
            // An owner raises its flag and then loads what may turn it away, with no fence of its own between.
            AsymmetricFence.fenceAllThreads();
            for (PosterFlag flag : flags) {
                awaitLeaving(flag, waiting);
            }
        }
    }

    private static void awaitLeaving(PosterFlag flag, LongUnaryOperator waiting) {
        for (long wait = Waiter.BEGIN; flag.isRaised(); ) {
            wait = waiting.applyAsLong(wait);
        }
    }

    private static long spinOrYield(long spins) {
        if (spins < SPINS) {
            Thread.onSpinWait();
            return spins + 1;
        }
        Waiter.giveWay();
        return spins;
    }
}
