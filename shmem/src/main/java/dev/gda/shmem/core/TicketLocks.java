package dev.gda.shmem.core;

import dev.gda.api.PostFailedException;
import dev.gda.api.concurrent.Waiter;
import dev.gda.shmem.AtomicOp;
import dev.gda.shmem.transport.Atomics;
import dev.gda.shmem.transport.Transfers;
import java.lang.foreign.MemorySegment;
import java.util.HashMap;
import java.util.Map;
import java.util.TreeMap;
import java.util.concurrent.ConcurrentHashMap;

/**
 * Ticket locks, which serve waiters in order of arrival. PE 0's copy of the word holds the next ticket in its upper half
 * and the ticket being served in its lower.
 */
public final class TicketLocks {
    private static final int HOME = 0;
    private static final long ONE_TICKET = 1L << Integer.SIZE;

    private final ShmemEngine engine;
    private final WordWaits waits;
    private final Transfers transfers;
    private final Atomics atomics;
    private final Map<Long, Holder> held = new ConcurrentHashMap<>();

    /** Locks use the default context. */
    public TicketLocks(ShmemEngine engine, WordWaits waits, Transfers transfers, Atomics atomics) {
        this.engine = engine;
        this.waits = waits;
        this.transfers = transfers;
        this.atomics = atomics;
        engine.fabric.reportLocks(this::heldByThread);
    }

    public void lock(MemorySegment lock, long offset) {
        long at = engine.heap.locateWord(lock, offset, Long.BYTES);
        Holder holder = held.get(at);
        if (holder != null && holder.thread().equals(Thread.currentThread())) {
            throw new IllegalStateException("This thread holds that lock already, and locks are not re-entrant");
        }
        try {
            held.put(at, new Holder(Thread.currentThread(), awaitTurn(lock, offset, at)));
        } catch (RuntimeException e) {
            // A ticket cannot be handed back, so everyone behind it would wait for ever.
            engine.job.abort("it gave up waiting for a lock: " + e.getMessage());
            throw e;
        }
    }

    public boolean tryLock(MemorySegment lock, long offset) {
        long word = atomics.fetch(lock, offset, Long.BYTES, HOME);
        if (nextTicket(word) != (int) word
                || atomics.compareSwap(lock, offset, Long.BYTES, word, word + ONE_TICKET, HOME) != word) {
            return waits.notYet();
        }
        held.put(engine.heap.locateWord(lock, offset, Long.BYTES), new Holder(Thread.currentThread(), (int) word));
        return true;
    }

    public void unlock(MemorySegment lock, long offset) {
        long at = engine.heap.locateWord(lock, offset, Long.BYTES);
        transfers.quiet();
        Holder holder = held.remove(at);
        if (holder == null) {
            throw new IllegalStateException("This PE does not hold that lock");
        }
        try {
            // When the lower half wraps, its carry must not count as a ticket.
            atomics.update(lock, offset, Long.BYTES, AtomicOp.ADD, holder.ticket() == -1 ? 1 - ONE_TICKET : 1, HOME);
            transfers.quiet(HOME);
        } catch (PostFailedException e) {
            engine.job.abort("it could not release a lock: " + e.getMessage()); // or its waiters would wait for ever
            throw e;
        }
    }

    private int awaitTurn(MemorySegment lock, long offset, long at) {
        Waiter waiter = engine.fabric.waiter();
        long word = atomics.fetchUpdate(lock, offset, Long.BYTES, AtomicOp.ADD, ONE_TICKET, HOME);
        int ticket = nextTicket(word);
        for (long wait = Waiter.BEGIN; (int) word != ticket; word = atomics.fetch(lock, offset, Long.BYTES, HOME)) {
            waits.check(wait);
            wait = waiter.pause(wait);
            if (Waiter.needsReport(wait)) {
                wait = waiter.report(wait, name(at) + ", with " + (ticket - (int) word) + " ahead");
            }
        }
        return ticket;
    }

    private Map<Thread, String> heldByThread() {
        Map<Thread, String> names = new HashMap<>();
        new TreeMap<>(held)
                .forEach((at, holder) -> names.merge(holder.thread(), name(at), (some, more) -> some + " and " + more));
        return names;
    }

    /** The place in the heap is the same on every PE, whichever slice the caller named it by. */
    private static String name(long at) {
        return "the lock at heap offset " + at;
    }

    private static int nextTicket(long word) {
        return (int) (word >>> Integer.SIZE);
    }

    private record Holder(Thread thread, int ticket) {}
}
