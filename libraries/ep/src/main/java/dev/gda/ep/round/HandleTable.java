package dev.gda.ep.round;

import static dev.gda.ep.layout.WindowLayout.SLOTS;

import java.util.Arrays;
import java.util.Objects;
import java.util.concurrent.ThreadLocalRandom;
import org.jspecify.annotations.Nullable;

/**
 * Which handles are live, and which wait for their receive half. A handle is a number, since an object would either be
 * garbage or, if reused, look live when it is stale. Its upper bits tell its maker, and the rest count dispatches.
 */
public final class HandleTable {
    private static final int NUMBER_BITS = 40;
    private static final long NUMBER_MASK = (1L << NUMBER_BITS) - 1;

    private final long maker = ThreadLocalRandom.current().nextLong(1, 1L << (Long.SIZE - NUMBER_BITS)) << NUMBER_BITS;
    private final long[] live = new long[SLOTS];
    private final @Nullable CallKind[] pending = new CallKind[SLOTS];
    private long dispatches;
    private int next;
    private long generation;

    /**
     * Takes the next slot and ends the handle in it. Every attempt to dispatch does, since the other ranks cannot know
     * yet whether this one will refuse.
     */
    public int rotate() {
        int slot = next;
        next = (slot + 1) % SLOTS;
        dispatches++;
        if (isPending(slot)) {
            throw new IllegalStateException("Dispatch " + dispatches + " needs the buffers of dispatch "
                    + (live[slot] & NUMBER_MASK) + ", whose receive half has not been called. Call receive first.");
        }
        end(slot);
        return slot;
    }

    /** Returns the handle of the dispatch that has just taken this slot. */
    public long issue(int slot) {
        live[slot] = maker | dispatches;
        return live[slot];
    }

    public void end(int slot) {
        live[slot] = 0;
    }

    /** Ends all handles. The ranks then agree on the next slot, whatever each did before. */
    void reset() {
        Arrays.fill(live, 0);
        Arrays.fill(pending, null);
        next = 0;
        generation++;
    }

    /** Returns a number that changes whenever all handles end. */
    long generation() {
        return generation;
    }

    /** Returns the slot of a live handle that is not between two halves. */
    public int idleSlot(long handle) {
        int slot = slot(handle);
        if (isPending(slot)) {
            throw new IllegalStateException("The handle of dispatch " + (handle & NUMBER_MASK)
                    + " is between a send half and its receive half. Call receive first.");
        }
        return slot;
    }

    /** Returns the slot of a handle that is between two halves. */
    public int pendingSlot(long handle) {
        int slot = slot(handle);
        if (!isPending(slot)) {
            throw new IllegalStateException("The handle of dispatch " + (handle & NUMBER_MASK)
                    + " has nothing to receive. Call receive once after each sendDispatch or sendCombine.");
        }
        return slot;
    }

    /** Returns the slot of a live handle. */
    public int slot(long handle) {
        long number = handle & NUMBER_MASK;
        if (handle - number != maker || number > dispatches) {
            throw new IllegalArgumentException("Handle 0x" + Long.toHexString(handle)
                    + " is foreign: those of this instance count up from 0x" + Long.toHexString(maker + 1)
                    + ". Pass what its dispatch returned.");
        }
        for (int slot = 0; slot < SLOTS; slot++) {
            if (live[slot] == handle) {
                return slot;
            }
        }
        throw new IllegalArgumentException("The handle of dispatch " + number + " is stale: the latest dispatch is "
                + dispatches + ". Only the last " + SLOTS + " are live, unless they failed or recover was called.");
    }

    public boolean isPending(int slot) {
        return pending[slot] != null;
    }

    public void sent(int slot, CallKind call) {
        pending[slot] = call;
    }

    /** Returns the call whose receive half now runs. */
    public CallKind receiving(int slot) {
        CallKind call = Objects.requireNonNull(pending[slot]);
        pending[slot] = null;
        return call;
    }
}
