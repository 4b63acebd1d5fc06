package dev.gda.api.base;

import dev.gda.api.Post;
import dev.gda.api.concurrent.Waiter;
import java.lang.foreign.Arena;

/**
 * Knows of every call that is under way on the send side, even where threads wrongly share it, and keeps those with
 * {@link Post#THREAD_SAFE} apart. Each of the first few threads gets a {@link Seat}, and any more take the lock. This is
 * a superclass, and itself the first seat, to spare every post a load.
 */
abstract class PostLock extends Seat {
    private static final int SPINS_FOR_LOCK = 64;

    private final Seat[] seats = {this, new Seat(), new Seat(), new Seat()};
    private final Seat lock = new Seat();
    private volatile boolean alwaysLocks;

    /**
     * For {@code release}: waits until no send-side hook runs. None that writes or rings starts later, so they need no
     * protection of their own against the memory going away.
     */
    protected final void awaitHooks() {
        awaitOwners();
        awaitLeaving(lock);
    }

    /** Has every later {@link #enter} take the lock, and waits for the calls that have not. */
    final void lockFromNowOn() {
        Seat held = takeLock();
        try {
            alwaysLocks = true;
            awaitOwners();
        } finally {
            held.leave();
        }
    }

    /** Returns the seat to leave at the end of the call. */
    @SuppressWarnings("ReferenceEquality")
    final Seat enter(int options) {
        Seat seat = enterUnchecked(options);
        if (alwaysLocks && seat != lock) {
            seat.leave();
            return takeLock();
        }
        return seat;
    }

    /** As {@link #enter}, for a caller that learns of {@link #lockFromNowOn} from a volatile load of its own. */
    final Seat enterUnchecked(int options) {
        if ((options & Post.THREAD_SAFE) != 0) {
            return takeLock();
        }
        if (isCallers()) {
            occupy();
            return this;
        }
        return takeAnotherSeat();
    }

    private Seat takeAnotherSeat() {
        for (Seat seat : seats) {
            if (seat.isCallers()) {
                seat.occupy();
                return seat;
            }
        }
        for (Seat seat : seats) {
            if (seat.claim()) {
                seat.occupy();
                return seat;
            }
        }
        return takeLock();
    }

    /** The lock is never held during a wait for a peer, so waiting for it needs no limit. */
    private Seat takeLock() {
        if (!lock.tryOccupy()) {
            takeContendedLock();
        }
        return lock;
    }

    private void takeContendedLock() {
        for (int spins = 0; lock.isOccupied() || !lock.tryOccupy(); ) {
            if (spins < SPINS_FOR_LOCK) {
                spins++;
                Thread.onSpinWait();
            } else {
                Waiter.giveWay();
            }
        }
    }

    /** Call it after the volatile store that turns callers away. One that claims a seat later sees that store. */
    @SuppressWarnings("MustBeClosedChecker")
    private void awaitOwners() {
        boolean others = false;
        for (Seat seat : seats) {
            others |= seat.isAnotherThreads();
        }
        if (others) {
            // An owner occupies its seat and then loads what may turn it away, with no fence between. Closing a shared
            // arena makes up for that: it stops each thread once, so an owner sees the change or has its store seen.
            Arena.ofShared().close();
            for (Seat seat : seats) {
                awaitLeaving(seat);
            }
        }
    }

    private static void awaitLeaving(Seat seat) {
        while (seat.isOccupied()) {
            Waiter.giveWay();
        }
    }
}
