package dev.gda.api.base;

import java.lang.invoke.MethodHandles;
import java.lang.invoke.VarHandle;
import org.jspecify.annotations.Nullable;

/**
 * Where a caller shows that it is inside a queue pair's send side. A seat with an owner is that thread's for life, so
 * plain stores will do and no other thread can clear them. A seat without one serves as a lock.
 */
class Seat {
    private static final VarHandle OWNER = field("owner", Thread.class);
    private static final VarHandle OCCUPIED = field("occupied", boolean.class);

    private volatile @Nullable Thread owner;
    private long ownerId;
    private volatile boolean occupied;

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

    final boolean isOccupied() {
        return occupied;
    }

    /** For the owner. */
    final void occupy() {
        OCCUPIED.setOpaque(this, true);
    }

    final boolean tryOccupy() {
        return OCCUPIED.compareAndSet(this, false, true);
    }

    final void leave() {
        OCCUPIED.setRelease(this, false);
    }

    private static VarHandle field(String name, Class<?> type) {
        try {
            return MethodHandles.lookup().findVarHandle(Seat.class, name, type);
        } catch (ReflectiveOperationException e) {
            throw new LinkageError(e.toString(), e);
        }
    }
}
