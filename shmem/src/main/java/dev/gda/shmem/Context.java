package dev.gda.shmem;

import dev.gda.shmem.collective.Collectives;
import dev.gda.shmem.core.ShmemEngine;
import dev.gda.shmem.memory.Heap;
import dev.gda.shmem.transport.Atomics;
import dev.gda.shmem.transport.CheckedAtomics;
import dev.gda.shmem.transport.CheckedHeap;
import dev.gda.shmem.transport.CheckedTransfers;
import dev.gda.shmem.transport.RemoteOps;
import dev.gda.shmem.transport.Transfers;
import java.lang.foreign.MemorySegment;
import java.lang.invoke.VarHandle;
import java.util.Objects;

/**
 * An independent stream of one-sided operations. {@link Shmem} is the default context, which any threads may share; one
 * from {@link Team#createContext} takes no lock, and is for one thread at a time.
 *
 * <p>The remote side of an operation is a symmetric segment: a block from {@link Shmem#malloc}, or a slice of one. The
 * local side is any segment, a wrapped array included. Offsets and sizes are in bytes, and {@code pe} is a number in the
 * context's {@link #team()}. A bad argument throws before anything is written.
 *
 * <p>When a put returns, only its source is free again: {@link #quiet} completes it, and {@link #fence} orders it. With
 * the {@code Nbi} forms, leave the local memory alone until {@code quiet}. Atomics need aligned words, and exclude only
 * atomics of the same width.
 */
public sealed class Context implements AutoCloseable permits Shmem, Context.Mapped {
    final ShmemEngine engine;
    final Transfers transfers;
    final Atomics atomics;
    private final Heap heap;
    private final Team team;

    Context(ShmemEngine engine, Team team, Collectives teamsCollectives, boolean threadSafe) {
        CheckedHeap check = engine.check;
        // Under the check, a get is carried out by whichever thread completes it.
        RemoteOps remote = engine.newRemoteOps(threadSafe || check != null);
        this.engine = engine;
        this.heap = engine.heap;
        this.team = team;
        this.transfers = check == null
                ? new Transfers(engine.fabric, heap, engine.keys, remote, team.worldPes())
                : CheckedTransfers.of(check, engine.keys, remote, team.worldPes(), threadSafe);
        this.atomics = check == null
                ? new Atomics(heap, transfers, remote, engine.lockedInts)
                : CheckedAtomics.of(heap, transfers, remote);
        engine.adopt(transfers, teamsCollectives);
        transfers.findMappings();
    }

    static Context create(ShmemEngine engine, Team team, Collectives teamsCollectives) {
        return engine.storesReach(team.worldPes())
                ? new Mapped(engine, team, teamsCollectives)
                : new Context(engine, team, teamsCollectives, false);
    }

    /** Returns the team whose numbering this context uses. */
    public final Team team() {
        return team;
    }

    public final void put(
            MemorySegment dest, long destOffset, MemorySegment source, long sourceOffset, long bytes, int pe) {
        transfers.put(dest, destOffset, source, sourceOffset, bytes, pe, 0);
        // A peer may be polling this memory, so the JIT must not hold the stores back.
        VarHandle.storeStoreFence();
    }

    /** Puts all of {@code source} at the start of {@code dest}. */
    public final void put(MemorySegment dest, MemorySegment source, int pe) {
        put(dest, 0, source, 0, source.byteSize(), pe);
    }

    public void putNbi(
            MemorySegment dest, long destOffset, MemorySegment source, long sourceOffset, long bytes, int pe) {
        transfers.put(dest, destOffset, source, sourceOffset, bytes, pe, RemoteOps.NON_BLOCKING);
    }

    public final void putNbi(MemorySegment dest, MemorySegment source, int pe) {
        putNbi(dest, 0, source, 0, source.byteSize(), pe);
    }

    /** Reads from the symmetric {@code source} on {@code pe}, and returns when the data is in {@code dest}. */
    public final void get(
            MemorySegment dest, long destOffset, MemorySegment source, long sourceOffset, long bytes, int pe) {
        transfers.get(dest, destOffset, source, sourceOffset, bytes, pe, 0);
        // The caller may be polling, so the JIT must read again each time.
        VarHandle.acquireFence();
    }

    /** Gets all of {@code source} into the start of {@code dest}. */
    public final void get(MemorySegment dest, MemorySegment source, int pe) {
        get(dest, 0, source, 0, source.byteSize(), pe);
    }

    public void getNbi(
            MemorySegment dest, long destOffset, MemorySegment source, long sourceOffset, long bytes, int pe) {
        transfers.get(dest, destOffset, source, sourceOffset, bytes, pe, RemoteOps.NON_BLOCKING);
    }

    public final void getNbi(MemorySegment dest, MemorySegment source, int pe) {
        getNbi(dest, 0, source, 0, source.byteSize(), pe);
    }

    /** Puts {@code count} blocks of {@code blockBytes}. On each side they start a stride apart, from the segment's start. */
    public final void putStrided(
            MemorySegment dest,
            long destStride,
            MemorySegment source,
            long sourceStride,
            long blockBytes,
            long count,
            int pe) {
        transfers.strided(true, dest, destStride, source, sourceStride, blockBytes, count, pe);
    }

    /** Gets blocks laid out as for {@link #putStrided}. */
    public final void getStrided(
            MemorySegment dest,
            long destStride,
            MemorySegment source,
            long sourceStride,
            long blockBytes,
            long count,
            int pe) {
        transfers.strided(false, dest, destStride, source, sourceStride, blockBytes, count, pe);
    }

    public final void putLong(MemorySegment dest, long offset, long value, int pe) {
        transfers.putWord(dest, offset, value, Long.BYTES, pe);
    }

    public final void putInt(MemorySegment dest, long offset, int value, int pe) {
        transfers.putWord(dest, offset, value, Integer.BYTES, pe);
    }

    public final void putShort(MemorySegment dest, long offset, short value, int pe) {
        transfers.putWord(dest, offset, value, Short.BYTES, pe);
    }

    public final void putByte(MemorySegment dest, long offset, byte value, int pe) {
        transfers.putWord(dest, offset, value, Byte.BYTES, pe);
    }

    public final void putDouble(MemorySegment dest, long offset, double value, int pe) {
        putLong(dest, offset, Double.doubleToRawLongBits(value), pe);
    }

    public final void putFloat(MemorySegment dest, long offset, float value, int pe) {
        putInt(dest, offset, Float.floatToRawIntBits(value), pe);
    }

    public final long getLong(MemorySegment source, long offset, int pe) {
        return transfers.getWord(source, offset, Long.BYTES, pe);
    }

    public final int getInt(MemorySegment source, long offset, int pe) {
        return (int) transfers.getWord(source, offset, Integer.BYTES, pe);
    }

    public final short getShort(MemorySegment source, long offset, int pe) {
        return (short) transfers.getWord(source, offset, Short.BYTES, pe);
    }

    public final byte getByte(MemorySegment source, long offset, int pe) {
        return (byte) transfers.getWord(source, offset, Byte.BYTES, pe);
    }

    public final double getDouble(MemorySegment source, long offset, int pe) {
        return Double.longBitsToDouble(getLong(source, offset, pe));
    }

    public final float getFloat(MemorySegment source, long offset, int pe) {
        return Float.intBitsToFloat(getInt(source, offset, pe));
    }

    /**
     * Puts, then changes the 64-bit word at {@code signalOffset}, which must lie outside the payload. Whoever sees the
     * change sees this payload; it says nothing of earlier puts.
     */
    public final void putSignal(
            MemorySegment dest,
            long destOffset,
            MemorySegment source,
            long sourceOffset,
            long bytes,
            MemorySegment signal,
            long signalOffset,
            long value,
            SignalOp op,
            int pe) {
        checkSignal(signal, signalOffset, op, heap.locate(dest, destOffset, bytes), bytes);
        transfers.putSignal(
                dest, destOffset, source, sourceOffset, bytes, signal, signalOffset, value, op == SignalOp.ADD, pe, 0);
    }

    /** As above, with all of {@code source}, and the first word of {@code signal}. */
    public final void putSignal(
            MemorySegment dest, MemorySegment source, MemorySegment signal, long value, SignalOp op, int pe) {
        putSignal(dest, 0, source, 0, source.byteSize(), signal, 0, value, op, pe);
    }

    public final void putSignalNbi(
            MemorySegment dest,
            long destOffset,
            MemorySegment source,
            long sourceOffset,
            long bytes,
            MemorySegment signal,
            long signalOffset,
            long value,
            SignalOp op,
            int pe) {
        checkSignal(signal, signalOffset, op, heap.locate(dest, destOffset, bytes), bytes);
        boolean add = op == SignalOp.ADD;
        transfers.putSignal(
                dest,
                destOffset,
                source,
                sourceOffset,
                bytes,
                signal,
                signalOffset,
                value,
                add,
                pe,
                RemoteOps.NON_BLOCKING);
    }

    public final void putSignalNbi(
            MemorySegment dest, MemorySegment source, MemorySegment signal, long value, SignalOp op, int pe) {
        putSignalNbi(dest, 0, source, 0, source.byteSize(), signal, 0, value, op, pe);
    }

    /** Changes a signal word, with no payload. */
    public final void signal(MemorySegment signal, long offset, long value, SignalOp op, int pe) {
        checkSignal(signal, offset, op, 0, 0);
        transfers.signal(signal, offset, value, op == SignalOp.ADD, pe);
    }

    public final long atomicFetchLong(MemorySegment source, long offset, int pe) {
        return atomics.fetch(source, offset, Long.BYTES, pe);
    }

    public final int atomicFetchInt(MemorySegment source, long offset, int pe) {
        return (int) atomics.fetch(source, offset, Integer.BYTES, pe);
    }

    public final void atomicAddLong(MemorySegment dest, long offset, long value, int pe) {
        transfers.add(dest, offset, value, false, pe);
    }

    public final void atomicAddInt(MemorySegment dest, long offset, int value, int pe) {
        atomicUpdateInt(dest, offset, AtomicOp.ADD, value, pe);
    }

    public final void atomicAddDouble(MemorySegment dest, long offset, double value, int pe) {
        atomicUpdateDouble(dest, offset, AtomicOp.ADD, value, pe);
    }

    public final void atomicAddFloat(MemorySegment dest, long offset, float value, int pe) {
        atomicUpdateFloat(dest, offset, AtomicOp.ADD, value, pe);
    }

    /** Adds, and returns what the word held before. */
    public final long atomicFetchAddLong(MemorySegment dest, long offset, long value, int pe) {
        return transfers.add(dest, offset, value, true, pe);
    }

    public final int atomicFetchAddInt(MemorySegment dest, long offset, int value, int pe) {
        return atomicFetchUpdateInt(dest, offset, AtomicOp.ADD, value, pe);
    }

    /** Replaces the word, and returns what it held before. */
    public final long atomicSwapLong(MemorySegment dest, long offset, long value, int pe) {
        return atomicFetchUpdateLong(dest, offset, AtomicOp.SET, value, pe);
    }

    public final int atomicSwapInt(MemorySegment dest, long offset, int value, int pe) {
        return atomicFetchUpdateInt(dest, offset, AtomicOp.SET, value, pe);
    }

    public final void atomicUpdateLong(MemorySegment dest, long offset, AtomicOp op, long value, int pe) {
        atomics.update(dest, offset, Long.BYTES, op, value, pe);
    }

    public final void atomicUpdateInt(MemorySegment dest, long offset, AtomicOp op, int value, int pe) {
        atomics.update(dest, offset, Integer.BYTES, op, value, pe);
    }

    /** Updates the word, and returns what it held before. */
    public final long atomicFetchUpdateLong(MemorySegment dest, long offset, AtomicOp op, long value, int pe) {
        return atomics.fetchUpdate(dest, offset, Long.BYTES, op, value, pe);
    }

    public final int atomicFetchUpdateInt(MemorySegment dest, long offset, AtomicOp op, int value, int pe) {
        return (int) atomics.fetchUpdate(dest, offset, Integer.BYTES, op, value, pe);
    }

    /** Over a network, an update of a floating-point number is a loop of compare-swaps, which the call waits for. */
    public final void atomicUpdateDouble(MemorySegment dest, long offset, AtomicOp op, double value, int pe) {
        atomics.updateFloating(dest, offset, Double.BYTES, op, Double.doubleToRawLongBits(value), pe);
    }

    public final void atomicUpdateFloat(MemorySegment dest, long offset, AtomicOp op, float value, int pe) {
        atomics.updateFloating(dest, offset, Float.BYTES, op, Float.floatToRawIntBits(value), pe);
    }

    public final double atomicFetchUpdateDouble(MemorySegment dest, long offset, AtomicOp op, double value, int pe) {
        return Double.longBitsToDouble(
                atomics.fetchUpdateFloating(dest, offset, Double.BYTES, op, Double.doubleToRawLongBits(value), pe));
    }

    public final float atomicFetchUpdateFloat(MemorySegment dest, long offset, AtomicOp op, float value, int pe) {
        return Float.intBitsToFloat(
                (int) atomics.fetchUpdateFloating(dest, offset, Float.BYTES, op, Float.floatToRawIntBits(value), pe));
    }

    /** Sets the word to {@code value} if it holds {@code expected}, and returns what it held before. */
    public final long atomicCompareSwapLong(MemorySegment dest, long offset, long expected, long value, int pe) {
        return atomics.compareSwap(dest, offset, Long.BYTES, expected, value, pe);
    }

    public final int atomicCompareSwapInt(MemorySegment dest, long offset, int expected, int value, int pe) {
        return (int) atomics.compareSwap(dest, offset, Integer.BYTES, expected, value, pe);
    }

    /** After {@link #quiet}, the old value is in the local {@code result}. To fetch only, add 0. */
    public final void atomicFetchUpdateLongNbi(
            MemorySegment result, long resultOffset, MemorySegment dest, long offset, AtomicOp op, long value, int pe) {
        atomics.fetchUpdateLater(result, resultOffset, dest, offset, Long.BYTES, op, value, pe);
    }

    public final void atomicFetchUpdateIntNbi(
            MemorySegment result, long resultOffset, MemorySegment dest, long offset, AtomicOp op, int value, int pe) {
        atomics.fetchUpdateLater(result, resultOffset, dest, offset, Integer.BYTES, op, value, pe);
    }

    public final void atomicCompareSwapLongNbi(
            MemorySegment result,
            long resultOffset,
            MemorySegment dest,
            long offset,
            long expected,
            long value,
            int pe) {
        atomics.compareSwapLater(result, resultOffset, dest, offset, Long.BYTES, expected, value, pe);
    }

    public final void atomicCompareSwapIntNbi(
            MemorySegment result, long resultOffset, MemorySegment dest, long offset, int expected, int value, int pe) {
        atomics.compareSwapLater(result, resultOffset, dest, offset, Integer.BYTES, expected, value, pe);
    }

    /** Has this context's earlier puts, atomics and signals reach each PE before its later ones. It completes nothing. */
    public final void fence() {
        transfers.fence();
    }

    /** Waits until everything issued on this context has completed, gets included. */
    public final void quiet() {
        transfers.quiet();
    }

    /** As {@link #quiet()}, for one PE only. */
    public final void quiet(int pe) {
        transfers.quiet(pe);
    }

    /**
     * Completes this context's operations, and gives its queue pairs back. Any thread may call it. If it throws, the
     * context stays open and the call can be repeated; a lost post is thrown only once.
     */
    @Override
    public void close() {
        transfers.quietBeforeClose();
        engine.close(transfers);
    }

    private void checkSignal(MemorySegment signal, long offset, SignalOp op, long payload, long bytes) {
        Objects.requireNonNull(op);
        long at = heap.locateWord(signal, offset, Long.BYTES);
        if (at < payload + bytes && payload < at + Long.BYTES && bytes > 0) {
            throw new IllegalArgumentException(
                    "The signal word overlaps its payload. Keep it outside the bytes that are put.");
        }
    }

    /**
     * A context that maps all its PEs. A class of its own gives each call in a program a profile of its own, so that puts over
     * a network, elsewhere in the JVM, do not slow a loop on this one.
     */
    static final class Mapped extends Context {
        private Mapped(ShmemEngine engine, Team team, Collectives teamsCollectives) {
            super(engine, team, teamsCollectives, false);
        }

        @Override
        public void putNbi(MemorySegment dest, long to, MemorySegment source, long from, long bytes, int pe) {
            transfers.putMapped(dest, to, source, from, bytes, pe);
        }

        @Override
        public void getNbi(MemorySegment dest, long to, MemorySegment source, long from, long bytes, int pe) {
            transfers.getMapped(dest, to, source, from, bytes, pe);
        }
    }
}
