package dev.gda.shmem.transport;

import dev.gda.job.fabric.AtomicMode;
import dev.gda.job.fabric.Fabric;
import dev.gda.shmem.memory.Copies;
import dev.gda.shmem.memory.Heap;
import dev.gda.shmem.memory.Words;
import java.lang.foreign.MemorySegment;
import java.lang.invoke.VarHandle;
import java.util.Arrays;
import org.jspecify.annotations.Nullable;

/**
 * One context's puts and gets: plain loads and stores where the PE is mapped, and its {@link Channel} elsewhere. Plain
 * accesses let the JIT lift the checks out of a caller's loop; {@link #fence} and {@link #quiet} supply the order. PEs
 * are numbered as in the context's team.
 */
public final class Transfers {
    private final Fabric fabric;
    private final Heap heap;
    private final Channel channel;
    private final int[] worldPes;

    // Filled on first use and emptied when the context or the job ends, so the fast path tests nothing but null.
    private final @Nullable MemorySegment[] forData;
    private final @Nullable MemorySegment[] forAtomics;
    private volatile boolean closed;

    public Transfers(Fabric fabric, Heap heap, Channel channel, int[] worldPes) {
        this.fabric = fabric;
        this.heap = heap;
        this.channel = channel;
        this.worldPes = worldPes;
        this.forData = new MemorySegment[worldPes.length];
        this.forAtomics = new MemorySegment[worldPes.length];
    }

    public void put(MemorySegment dest, long to, MemorySegment source, long from, long bytes, int pe, int mode) {
        long at = heap.locate(dest, to, bytes);
        MemorySegment mapped = mapping(forData, pe);
        if (mapped != null) {
            Copies.copy(source, from, mapped, at, bytes);
        } else {
            channel.put(heap.space(), at, source, from, bytes, worldPes[pe], mode);
        }
    }

    public void get(MemorySegment dest, long to, MemorySegment source, long from, long bytes, int pe, int mode) {
        long at = heap.locate(source, from, bytes);
        MemorySegment mapped = mapping(forData, pe);
        if (mapped != null) {
            Copies.copy(mapped, at, dest, to, bytes);
        } else {
            channel.get(dest, to, heap.space(), at, bytes, worldPes[pe], mode);
        }
    }

    public void putWord(MemorySegment dest, long to, long value, int bytes, int pe) {
        long at = heap.locate(dest, to, bytes);
        MemorySegment mapped = mapping(forData, pe);
        if (mapped != null) {
            Words.store(mapped, at, bytes, value);
            // A peer may be polling this word, so the JIT must not hold the store back.
            VarHandle.storeStoreFence();
        } else {
            channel.putWord(heap.space(), at, value, bytes, worldPes[pe]);
        }
    }

    public long getWord(MemorySegment source, long from, int bytes, int pe) {
        long at = heap.locate(source, from, bytes);
        MemorySegment mapped = mapping(forData, pe);
        return mapped != null
                ? Words.loadAcquire(mapped, at, bytes)
                : channel.getWord(heap.space(), at, bytes, worldPes[pe]);
    }

    /** Moves {@code count} blocks that start a stride apart, after checking all of them. */
    public void strided(
            boolean put,
            MemorySegment dest,
            long destStride,
            MemorySegment source,
            long sourceStride,
            long bytes,
            long count,
            int pe) {
        long destSpan = span(destStride, bytes, count);
        long sourceSpan = span(sourceStride, bytes, count);
        long at = put ? heap.locate(dest, 0, destSpan) : heap.locate(source, 0, sourceSpan);
        Channel.checkLocal(put ? source : dest, 0, put ? sourceSpan : destSpan, !put);
        long blocks = bytes > 0 ? count : 0;
        if (mapping(forData, pe) == null && !put) {
            channel.getStrided(dest, destStride, heap.space(), at, sourceStride, bytes, blocks, worldPes[pe]);
        } else {
            for (long i = 0; i < blocks; i++) {
                if (put) {
                    int mode = i + 1 < blocks ? Channel.MORE_FOLLOWS : 0;
                    put(dest, i * destStride, source, i * sourceStride, bytes, pe, mode);
                } else {
                    get(dest, i * destStride, source, i * sourceStride, bytes, pe, 0);
                }
            }
        }
        VarHandle.fullFence();
    }

    /** Returns the bytes from the start of the first block to the end of the last. */
    public static long span(long stride, long bytes, long count) {
        if (bytes < 0 || count < 0 || stride < bytes) {
            throw new IllegalArgumentException("Cannot move " + count + " blocks of " + bytes + " bytes, " + stride
                    + " bytes apart: nothing may be negative, and a stride is at least a block");
        }
        if (count == 0 || bytes == 0) {
            return 0;
        }
        return count - 1 > (Long.MAX_VALUE - bytes) / stride ? Long.MAX_VALUE : (count - 1) * stride + bytes;
    }

    /** Changes a signal word, after the put that has just been made to this PE. */
    public void signal(long at, long value, boolean add, int pe) {
        MemorySegment mapped = mapping(add ? forAtomics : forData, pe);
        if (mapped == null && add) {
            // The payload may have gone by stores, which the NIC's atomic must not overtake.
            VarHandle.fullFence();
            channel.add(heap.space(), at, value, worldPes[pe], true);
        } else if (mapped == null) {
            channel.putWord(heap.space(), at, value, Long.BYTES, worldPes[pe]);
        } else if (add) {
            long _ = (long) Words.LONG.getAndAdd(mapped, at, value);
        } else {
            // Release, paired with the waiter's acquire, so that it sees the payload.
            Words.LONG.setRelease(mapped, at, value);
        }
    }

    public void fence() {
        requireOpen();
        VarHandle.releaseFence();
        channel.fence();
    }

    public void quiet() {
        requireOpen();
        VarHandle.fullFence();
        channel.quiet();
    }

    /** Any thread may call it, whoever else is using the context. */
    public void quietBeforeClose() {
        VarHandle.fullFence();
        channel.quietBeforeClose();
    }

    /** As {@link #quiet()}, for a caller whose next step is itself a full fence. */
    public void quietPosts() {
        requireOpen();
        channel.quiet();
    }

    public void quiet(int pe) {
        requireOpen();
        VarHandle.fullFence();
        channel.quiet(worldPe(pe));
    }

    /** See {@link Channel#requireNoLoss}. */
    public void requireNoLoss() {
        channel.requireNoLoss();
    }

    /** Sends all later operations down the slow path, which looks at whether they may still run. */
    public void forgetMappings() {
        Arrays.fill(forData, null);
        Arrays.fill(forAtomics, null);
    }

    public void close() {
        closed = true;
        forgetMappings();
        channel.close();
    }

    public int worldPe(int pe) {
        if (pe < 0 || pe >= worldPes.length) {
            throw noSuchPe(pe, worldPes.length);
        }
        return worldPes[pe];
    }

    public static IllegalArgumentException noSuchPe(int pe, int size) {
        return new IllegalArgumentException("PE " + pe + " is out of range: this team has PEs 0 to " + (size - 1));
    }

    /** Returns the PE's heap if the CPU's atomics may be used on it. */
    @Nullable
    MemorySegment atomicMapping(int pe) {
        return mapping(forAtomics, pe);
    }

    private @Nullable MemorySegment mapping(@Nullable MemorySegment[] table, int pe) {
        if (pe < 0 || pe >= table.length) {
            throw noSuchPe(pe, table.length);
        }
        MemorySegment mapped = table[pe];
        return mapped != null ? mapped : map(table, pe);
    }

    @SuppressWarnings("ReferenceEquality") // which of the two tables
    private @Nullable MemorySegment map(@Nullable MemorySegment[] table, int pe) {
        requireOpen();
        if (table == forAtomics && fabric.atomicMode() == AtomicMode.ONE_NIC) {
            return null;
        }
        MemorySegment mapped = heap.space().mapping(worldPes[pe]);
        if (mapped != null) {
            VarHandle.releaseFence(); // other threads read the table plainly
            table[pe] = mapped;
            VarHandle.fullFence(); // either forgetMappings sees the entry, or this sees the end
            if (closed || fabric.hasEnded()) {
                table[pe] = null;
                requireOpen();
            }
        }
        return mapped;
    }

    private void requireOpen() {
        if (closed) {
            throw new IllegalStateException("This context is closed");
        }
        fabric.check();
    }
}
