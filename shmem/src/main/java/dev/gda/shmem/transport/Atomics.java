package dev.gda.shmem.transport;

import dev.gda.job.fabric.ArrayTypes;
import dev.gda.job.fabric.ArrayTypes.Element;
import dev.gda.shmem.AtomicOp;
import dev.gda.shmem.memory.Heap;
import dev.gda.shmem.memory.Segments;
import dev.gda.shmem.memory.WordAccess;
import java.lang.foreign.MemorySegment;
import java.nio.ByteOrder;
import java.util.Objects;
import org.jspecify.annotations.Nullable;

/**
 * One context's atomics on words of 4 or 8 bytes. A queue pair offers only 64-bit add and compare-swap, so the rest are
 * loops of compare-swap on the enclosing 64-bit word. That keeps its other half only where the target's CPU carries it
 * out; elsewhere ints take {@link LockedInts}.
 */
public class Atomics {
    private static final boolean LITTLE_ENDIAN = ByteOrder.nativeOrder().equals(ByteOrder.LITTLE_ENDIAN);

    private final Heap heap;
    private final Transfers transfers;
    private final RemoteOps remote;
    private final @Nullable LockedInts lockedInts;

    public Atomics(Heap heap, Transfers transfers, RemoteOps remote, @Nullable LockedInts lockedInts) {
        this.lockedInts = lockedInts;
        this.heap = heap;
        this.transfers = transfers;
        this.remote = remote;
    }

    public long fetch(MemorySegment source, long offset, int bytes, int pe) {
        MemorySegment guard = heap.guards().ofAligned(source, offset, bytes);
        long address = transfers.atomicAddress(source, offset, pe);
        if (address >= 0) {
            return WordAccess.loadAcquire(guard, address, bytes);
        } else if (bytes == Integer.BYTES && lockedInts != null) {
            return transfers.getWord(source, offset, bytes, pe); // every update of it is a put, which lands whole
        }
        long at = heap.locate(source, offset, bytes);
        return part(
                remote.fetch(heap.space(), source, at & -Long.BYTES, false, 0, 0, transfers.worldPe(pe)), at, bytes);
    }

    public void update(MemorySegment dest, long offset, int bytes, AtomicOp op, long value, int pe) {
        if (bytes == Long.BYTES && op == AtomicOp.ADD) {
            transfers.add(dest, offset, value, false, pe);
        } else {
            fetchUpdate(dest, offset, bytes, op, value, pe);
        }
    }

    public long fetchUpdate(MemorySegment dest, long offset, int bytes, AtomicOp op, long value, int pe) {
        return fetchUpdate(dest, offset, bytes, op, false, value, pe);
    }

    /** As {@link #fetchUpdate}, with the bits of a float or a double. */
    public long fetchUpdateFloating(MemorySegment dest, long offset, int bytes, AtomicOp op, long bits, int pe) {
        return fetchUpdate(dest, offset, bytes, requireFloating(op), true, bits, pe);
    }

    public void updateFloating(MemorySegment dest, long offset, int bytes, AtomicOp op, long bits, int pe) {
        fetchUpdateFloating(dest, offset, bytes, op, bits, pe);
    }

    long fetchUpdate(MemorySegment dest, long offset, int bytes, AtomicOp op, boolean floating, long value, int pe) {
        MemorySegment guard = heap.guards().ofAligned(dest, offset, bytes);
        long address = transfers.atomicAddress(dest, offset, pe);
        if (address < 0) {
            long at = heap.locate(dest, offset, bytes);
            Objects.requireNonNull(op);
            return bytes == Integer.BYTES && lockedInts != null
                    ? lockedUpdate(lockedInts, dest, offset, op, floating, 0, value, pe)
                    : remoteUpdate(dest, at, bytes, op, floating, value, transfers.worldPe(pe));
        }
        if (op == AtomicOp.ADD && !floating) {
            return bytes == Long.BYTES
                    ? (long) WordAccess.LONG.getAndAdd(guard, address, value)
                    : (int) WordAccess.INT.getAndAdd(guard, address, (int) value);
        }
        long seen = WordAccess.loadAcquire(guard, address, bytes);
        while (true) {
            long found = exchange(guard, address, bytes, seen, apply(op, floating, bytes, seen, value));
            if (found == seen) {
                return found;
            }
            seen = found;
        }
    }

    public long compareSwap(MemorySegment dest, long offset, int bytes, long expected, long value, int pe) {
        MemorySegment guard = heap.guards().ofAligned(dest, offset, bytes);
        long address = transfers.atomicAddress(dest, offset, pe);
        if (address >= 0) {
            return exchange(guard, address, bytes, expected, value);
        }
        long at = heap.locate(dest, offset, bytes);
        return bytes == Integer.BYTES && lockedInts != null
                ? lockedUpdate(lockedInts, dest, offset, null, false, expected, value, pe)
                : remoteCompareSwap(dest, at, bytes, expected, value, transfers.worldPe(pe));
    }

    /** What takes a loop, and all that is mapped, finishes at once; the rest by the next quiet. */
    public void fetchUpdateLater(
            MemorySegment result,
            long to,
            MemorySegment dest,
            long offset,
            int bytes,
            AtomicOp op,
            long value,
            int pe) {
        checkResult(result, to, bytes);
        if (bytes == Long.BYTES && op == AtomicOp.ADD && isPosted(dest, offset, pe)) {
            long at = heap.locateWord(dest, offset, bytes);
            remote.fetchLater(result, to, heap.space(), dest, at, false, 0, value, transfers.worldPe(pe));
        } else {
            WordAccess.store(result, to, bytes, fetchUpdate(dest, offset, bytes, op, value, pe));
        }
    }

    public void compareSwapLater(
            MemorySegment result,
            long to,
            MemorySegment dest,
            long offset,
            int bytes,
            long expected,
            long value,
            int pe) {
        checkResult(result, to, bytes);
        if (bytes == Long.BYTES && isPosted(dest, offset, pe)) {
            long at = heap.locateWord(dest, offset, bytes);
            remote.fetchLater(result, to, heap.space(), dest, at, true, expected, value, transfers.worldPe(pe));
        } else {
            WordAccess.store(result, to, bytes, compareSwap(dest, offset, bytes, expected, value, pe));
        }
    }

    static AtomicOp requireFloating(AtomicOp op) {
        if (op == AtomicOp.AND || op == AtomicOp.OR || op == AtomicOp.XOR) {
            throw new IllegalArgumentException(
                    "There is no atomic " + op + " of floating-point numbers: they have SET, ADD, MIN and MAX");
        }
        return op;
    }

    static void checkResult(MemorySegment result, long to, int bytes) {
        Segments.checkLocal(result, to, bytes, true);
        boolean wide = bytes == Long.BYTES;
        ArrayTypes.require(result, wide ? Element.BITS64 : Element.BITS32, "The result", wide ? "long" : "int");
    }

    private boolean isPosted(MemorySegment dest, long offset, int pe) {
        heap.locateWord(dest, offset, Long.BYTES);
        return transfers.atomicAddress(dest, offset, pe) < 0;
    }

    /** Without an {@code op}, it is a compare-swap. */
    private long lockedUpdate(
            LockedInts locks,
            MemorySegment dest,
            long offset,
            @Nullable AtomicOp op,
            boolean floating,
            long expected,
            long value,
            int pe) {
        long at = heap.locateWord(dest, offset, Integer.BYTES);
        int worldPe = transfers.worldPe(pe);
        try {
            locks.lock(remote, at, worldPe);
            long old = transfers.getWord(dest, offset, Integer.BYTES, pe);
            long next = op != null ? apply(op, floating, Integer.BYTES, old, value) : old == expected ? value : old;
            if (next != old) {
                transfers.putWord(dest, offset, next, Integer.BYTES, pe);
            }
            locks.unlock(remote, at, worldPe);
            return old;
        } catch (RuntimeException e) {
            throw locks.abandon(remote, at, worldPe, e);
        }
    }

    private static long exchange(MemorySegment mapped, long at, int bytes, long expected, long value) {
        return bytes == Long.BYTES
                ? (long) WordAccess.LONG.compareAndExchange(mapped, at, expected, value)
                : (int) WordAccess.INT.compareAndExchange(mapped, at, (int) expected, (int) value);
    }

    private long remoteUpdate(
            MemorySegment dest, long at, int bytes, AtomicOp op, boolean floating, long value, int pe) {
        if (bytes == Long.BYTES && op == AtomicOp.ADD && !floating) {
            return remote.fetch(heap.space(), dest, at, false, 0, value, pe);
        }
        // A wrong guess changes nothing, and brings the true word back.
        for (long guess = 0; ; ) {
            long old = part(guess, at, bytes);
            long found = swapPart(dest, at, bytes, guess, apply(op, floating, bytes, old, value), pe);
            if (found == guess) {
                return old;
            }
            guess = found;
        }
    }

    private long remoteCompareSwap(MemorySegment dest, long at, int bytes, long expected, long value, int pe) {
        for (long guess = withPart(0, at, bytes, expected); ; ) {
            long found = swapPart(dest, at, bytes, guess, value, pe);
            if (found == guess || part(found, at, bytes) != expected) {
                return part(found, at, bytes);
            }
            guess = found; // only the other half differed
        }
    }

    private long swapPart(MemorySegment dest, long at, int bytes, long whole, long value, int pe) {
        return remote.fetch(heap.space(), dest, at & -Long.BYTES, true, whole, withPart(whole, at, bytes, value), pe);
    }

    private static long part(long whole, long at, int bytes) {
        return bytes == Long.BYTES ? whole : (int) (whole >> shift(at));
    }

    private static long withPart(long whole, long at, int bytes, long value) {
        long mask = 0xffffffffL << shift(at);
        return bytes == Long.BYTES ? value : (whole & ~mask) | (value << shift(at) & mask);
    }

    private static int shift(long at) {
        return (at % Long.BYTES == 0) == LITTLE_ENDIAN ? 0 : Integer.SIZE;
    }

    static long apply(AtomicOp op, boolean floating, int bytes, long old, long value) {
        if (!floating || op == AtomicOp.SET) {
            return apply(op, old, value);
        } else if (bytes == Long.BYTES) {
            return Double.doubleToRawLongBits(apply(op, Double.longBitsToDouble(old), Double.longBitsToDouble(value)));
        }
        // A double has over twice a float's digits, so rounding the sum twice gives the same as adding floats.
        return Float.floatToRawIntBits(
                (float) apply(op, Float.intBitsToFloat((int) old), Float.intBitsToFloat((int) value)));
    }

    private static double apply(AtomicOp op, double old, double value) {
        return op == AtomicOp.ADD ? old + value : op == AtomicOp.MIN ? Math.min(old, value) : Math.max(old, value);
    }

    private static long apply(AtomicOp op, long old, long value) {
        return switch (op) {
            case SET -> value;
            case ADD -> old + value;
            case AND -> old & value;
            case OR -> old | value;
            case XOR -> old ^ value;
            case MIN -> Math.min(old, value);
            case MAX -> Math.max(old, value);
        };
    }
}
