package dev.gda.shmem.transport;

import dev.gda.shmem.AtomicOp;
import dev.gda.shmem.memory.Heap;
import dev.gda.shmem.memory.Words;
import java.lang.foreign.MemorySegment;
import java.nio.ByteOrder;
import java.util.Objects;

/**
 * One context's atomics on words of 4 or 8 bytes. A queue pair offers only 64-bit add and compare-swap, so the rest are
 * loops of compare-swap on the enclosing 64-bit word, which keep its other half as it is.
 */
public final class Atomics {
    private static final boolean LITTLE_ENDIAN = ByteOrder.nativeOrder().equals(ByteOrder.LITTLE_ENDIAN);

    private final Heap heap;
    private final Transfers transfers;
    private final Channel channel;

    public Atomics(Heap heap, Transfers transfers, Channel channel) {
        this.heap = heap;
        this.transfers = transfers;
        this.channel = channel;
    }

    public long fetch(MemorySegment source, long offset, int bytes, int pe) {
        long at = heap.locateWord(source, offset, bytes);
        MemorySegment mapped = transfers.atomicMapping(pe);
        if (mapped != null) {
            return Words.loadAcquire(mapped, at, bytes);
        }
        return part(channel.fetch(heap.space(), at & -Long.BYTES, false, 0, 0, transfers.worldPe(pe)), at, bytes);
    }

    public void update(MemorySegment dest, long offset, int bytes, AtomicOp op, long value, int pe) {
        if (bytes == Long.BYTES && op == AtomicOp.ADD && transfers.atomicMapping(pe) == null) {
            channel.add(heap.space(), heap.locateWord(dest, offset, bytes), value, transfers.worldPe(pe), false);
        } else {
            fetchUpdate(dest, offset, bytes, op, value, pe);
        }
    }

    public long fetchUpdate(MemorySegment dest, long offset, int bytes, AtomicOp op, long value, int pe) {
        long at = heap.locateWord(dest, offset, bytes);
        MemorySegment mapped = transfers.atomicMapping(pe);
        if (mapped == null) {
            return remoteUpdate(at, bytes, Objects.requireNonNull(op), value, transfers.worldPe(pe));
        }
        if (op == AtomicOp.ADD) {
            return bytes == Long.BYTES
                    ? (long) Words.LONG.getAndAdd(mapped, at, value)
                    : (int) Words.INT.getAndAdd(mapped, at, (int) value);
        }
        long seen = Words.loadAcquire(mapped, at, bytes);
        while (true) {
            long found = exchange(mapped, at, bytes, seen, apply(op, seen, value));
            if (found == seen) {
                return found;
            }
            seen = found;
        }
    }

    public long compareSwap(MemorySegment dest, long offset, int bytes, long expected, long value, int pe) {
        long at = heap.locateWord(dest, offset, bytes);
        MemorySegment mapped = transfers.atomicMapping(pe);
        return mapped != null
                ? exchange(mapped, at, bytes, expected, value)
                : remoteCompareSwap(at, bytes, expected, value, transfers.worldPe(pe));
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
        Channel.checkLocal(result, to, bytes, true);
        if (bytes == Long.BYTES && op == AtomicOp.ADD && transfers.atomicMapping(pe) == null) {
            long at = heap.locateWord(dest, offset, bytes);
            channel.fetchLater(result, to, heap.space(), at, false, 0, value, transfers.worldPe(pe));
        } else {
            Words.store(result, to, bytes, fetchUpdate(dest, offset, bytes, op, value, pe));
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
        Channel.checkLocal(result, to, bytes, true);
        if (bytes == Long.BYTES && transfers.atomicMapping(pe) == null) {
            long at = heap.locateWord(dest, offset, bytes);
            channel.fetchLater(result, to, heap.space(), at, true, expected, value, transfers.worldPe(pe));
        } else {
            Words.store(result, to, bytes, compareSwap(dest, offset, bytes, expected, value, pe));
        }
    }

    private static long exchange(MemorySegment mapped, long at, int bytes, long expected, long value) {
        return bytes == Long.BYTES
                ? (long) Words.LONG.compareAndExchange(mapped, at, expected, value)
                : (int) Words.INT.compareAndExchange(mapped, at, (int) expected, (int) value);
    }

    private long remoteUpdate(long at, int bytes, AtomicOp op, long value, int pe) {
        if (bytes == Long.BYTES && op == AtomicOp.ADD) {
            return channel.fetch(heap.space(), at, false, 0, value, pe);
        }
        // A wrong guess changes nothing, and brings the true word back.
        for (long guess = 0; ; ) {
            long old = part(guess, at, bytes);
            long found = swapPart(at, bytes, guess, apply(op, old, value), pe);
            if (found == guess) {
                return old;
            }
            guess = found;
        }
    }

    private long remoteCompareSwap(long at, int bytes, long expected, long value, int pe) {
        for (long guess = withPart(0, at, bytes, expected); ; ) {
            long found = swapPart(at, bytes, guess, value, pe);
            if (found == guess || part(found, at, bytes) != expected) {
                return part(found, at, bytes);
            }
            guess = found; // only the other half differed
        }
    }

    private long swapPart(long at, int bytes, long whole, long value, int pe) {
        return channel.fetch(heap.space(), at & -Long.BYTES, true, whole, withPart(whole, at, bytes, value), pe);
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

    private static long apply(AtomicOp op, long old, long value) {
        return switch (op) {
            case SET -> value;
            case ADD -> old + value;
            case AND -> old & value;
            case OR -> old | value;
            case XOR -> old ^ value;
        };
    }
}
