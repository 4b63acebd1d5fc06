package dev.gda.shmem.transport;

import dev.gda.api.GdaException;
import dev.gda.api.os.FileBacking;
import dev.gda.api.os.Memmove;
import dev.gda.job.fabric.AtomicMode;
import dev.gda.job.fabric.Fabric;
import dev.gda.job.fabric.FailureState;
import dev.gda.shmem.memory.Heap;
import dev.gda.shmem.memory.LocalKeys;
import dev.gda.shmem.memory.Segments;
import dev.gda.shmem.memory.WordAccess;
import java.lang.foreign.MemorySegment;
import java.lang.invoke.VarHandle;
import java.util.Arrays;
import org.jspecify.annotations.Nullable;

/**
 * One context's puts and gets: plain loads and stores where the PE is mapped, and its {@link RemoteOps} elsewhere. Plain
 * accesses let the JIT lift the checks out of a caller's loop; {@link #fence} and {@link #quiet} supply the order. PEs
 * are numbered as in the context's team. The checking mode has a subclass, which is not loaded otherwise, so that the JIT
 * still knows each method.
 */
public class Transfers {
    private static final int WAY_BITS = 5;

    private final FailureState failure;
    private final boolean cpuAtomics;
    private final Heap heap;
    private final LocalKeys keys;
    private final RemoteOps remote;
    private final int[] worldPes;

    // The mapped PEs' heaps. Filled on first use, and emptied when anything needs a closer look: the end of the context
    // or the job, or a registered file. So the fast path tests almost nothing, and stays small enough to inline.
    private final @Nullable MemorySegment[] forGets;

    // As Heap.guardedBy gives them, so these are caches by PE and by the address of the symmetric segment.
    private final @Nullable MemorySegment[] forPuts;
    private final @Nullable MemorySegment[] forAtomics;
    private volatile boolean closed;

    public Transfers(Fabric fabric, Heap heap, LocalKeys keys, RemoteOps remote, int[] worldPes) {
        this.failure = fabric.failure();
        this.cpuAtomics = fabric.routes().atomicMode() != AtomicMode.ONE_NIC;
        this.heap = heap;
        this.keys = keys;
        this.remote = remote;
        this.worldPes = worldPes;
        this.forGets = new MemorySegment[worldPes.length];
        this.forPuts = new MemorySegment[worldPes.length << WAY_BITS];
        this.forAtomics = new MemorySegment[worldPes.length << WAY_BITS];
    }

    public void put(MemorySegment dest, long to, MemorySegment source, long from, long bytes, int pe, int mode) {
        long at = heap.locate(dest, to, bytes);
        MemorySegment mapped = cached(forPuts, dest, pe);
        if (mapped == null) {
            mapped = findGuarded(forPuts, dest, pe);
            if (copiedAsFile(false, source, from, mapped, at, bytes)) {
                return;
            } else if (mapped == null) {
                remote.put(heap.space(), dest, at, source, from, bytes, worldPes[pe], mode);
                return;
            }
        }
        Memmove.copy(source, from, mapped, at, bytes);
    }

    public void get(MemorySegment dest, long to, MemorySegment source, long from, long bytes, int pe, int mode) {
        long at = heap.locate(source, from, bytes);
        MemorySegment mapped = forGets[checkPe(pe)];
        if (mapped == null) {
            mapped = findReadable(pe);
            if (copiedAsFile(true, dest, to, mapped, at, bytes)) {
                return;
            } else if (mapped == null) {
                remote.get(dest, to, heap.space(), at, bytes, worldPes[pe], mode);
                return;
            }
        }
        Memmove.copy(mapped, at, dest, to, bytes);
    }

    public void putWord(MemorySegment dest, long to, long value, int bytes, int pe) {
        long at = heap.locate(dest, to, bytes);
        MemorySegment mapped = writable(forPuts, dest, pe);
        if (mapped != null) {
            WordAccess.store(mapped, at, bytes, value);
            // A peer may be polling this word, so the JIT must not hold the store back.
            VarHandle.storeStoreFence();
        } else {
            remote.putWord(heap.space(), dest, at, value, bytes, worldPes[pe]);
        }
    }

    public long getWord(MemorySegment source, long from, int bytes, int pe) {
        long at = heap.locate(source, from, bytes);
        MemorySegment mapped = readable(pe);
        return mapped != null
                ? WordAccess.loadAcquire(mapped, at, bytes)
                : remote.getWord(heap.space(), at, bytes, worldPes[pe]);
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
        long destSpan = Segments.span(destStride, bytes, count);
        long sourceSpan = Segments.span(sourceStride, bytes, count);
        long at = put ? heap.locate(dest, 0, destSpan) : heap.locate(source, 0, sourceSpan);
        Segments.checkLocal(put ? source : dest, 0, put ? sourceSpan : destSpan, !put);
        long blocks = bytes > 0 ? count : 0;
        if (readsStridedAtOnce(pe) && !put) {
            remote.getStrided(dest, destStride, heap.space(), at, sourceStride, bytes, blocks, worldPes[pe]);
        } else {
            for (long i = 0; i < blocks; i++) {
                if (put) {
                    int mode = i + 1 < blocks ? RemoteOps.MORE_FOLLOWS : 0;
                    put(dest, i * destStride, source, i * sourceStride, bytes, pe, mode);
                } else {
                    get(dest, i * destStride, source, i * sourceStride, bytes, pe, 0);
                }
            }
        }
        VarHandle.fullFence();
    }

    /** Changes the word at {@code at} in the heap, which lies in {@code signal}, after the put just made to this PE. */
    public void signal(MemorySegment signal, long at, long value, boolean add, int pe) {
        MemorySegment mapped = writable(add ? forAtomics : forPuts, signal, pe);
        if (mapped == null && add) {
            remote.add(heap.space(), signal, at, value, worldPes[pe], true);
        } else if (mapped == null) {
            remote.putWord(heap.space(), signal, at, value, Long.BYTES, worldPes[pe]);
        } else if (add) {
            long _ = (long) WordAccess.LONG.getAndAdd(mapped, at, value);
        } else {
            // Release, paired with the waiter's acquire, so that it sees the payload.
            WordAccess.LONG.setRelease(mapped, at, value);
        }
    }

    /** Puts, and then does as {@link #signal}. */
    public void putSignal(
            MemorySegment dest,
            long to,
            MemorySegment source,
            long from,
            long bytes,
            MemorySegment signal,
            long at,
            long value,
            boolean add,
            int pe,
            int mode) {
        put(dest, to, source, from, bytes, pe, mode | RemoteOps.MORE_FOLLOWS);
        signal(signal, at, value, add, pe);
    }

    public void fence() {
        requireOpen();
        VarHandle.releaseFence();
        remote.fence();
    }

    public void quiet() {
        requireOpen();
        VarHandle.fullFence();
        remote.quiet();
    }

    /** See {@link RemoteOps#quietBeforeClose}. After a PE's failure there is nothing to wait for. */
    public boolean quietBeforeClose() {
        VarHandle.fullFence();
        return hasEnded() || remote.quietBeforeClose();
    }

    /** As {@link #quiet()}, for a caller whose next step is itself a full fence. */
    public void quietPosts() {
        requireOpen();
        remote.quiet();
    }

    public void quiet(int pe) {
        requireOpen();
        VarHandle.fullFence();
        remote.quiet(worldPe(pe));
    }

    /** Sends all later operations down the slow path, which looks at whether they may still run. */
    public void forgetMappings() {
        Arrays.fill(forGets, null);
        Arrays.fill(forPuts, null);
        Arrays.fill(forAtomics, null);
    }

    public void close() {
        closed = true;
        forgetMappings();
        remote.close();
    }

    public int worldPe(int pe) {
        return worldPes[checkPe(pe)];
    }

    public static IllegalArgumentException noSuchPe(int pe, int size) {
        return new IllegalArgumentException("PE " + pe + " is out of range: this team has PEs 0 to " + (size - 1));
    }

    // For typed arrays, which have checked their range: the PE's heap if an earlier operation has found it, or null.

    public final @Nullable MemorySegment knownForGets(MemorySegment symmetric, int pe) {
        return symmetric.scope().isAlive() ? forGets[checkPe(pe)] : null;
    }

    public final @Nullable MemorySegment knownForPuts(MemorySegment symmetric, int pe) {
        return cached(forPuts, symmetric, pe);
    }

    public final @Nullable MemorySegment knownForAtomics(MemorySegment symmetric, int pe) {
        return cached(forAtomics, symmetric, pe);
    }

    /** Returns the PE's heap if the CPU's atomics may be used on it, for an access to {@code symmetric}. */
    @Nullable
    MemorySegment atomicMapping(MemorySegment symmetric, int pe) {
        return writable(forAtomics, symmetric, pe);
    }

    /** Returns whether a strided get is one operation, and not one for each block. */
    boolean readsStridedAtOnce(int pe) {
        return readable(pe) == null;
    }

    final boolean hasEnded() {
        return closed || failure.hasEnded();
    }

    private int checkPe(int pe) {
        if (pe < 0 || pe >= forGets.length) {
            throw noSuchPe(pe, forGets.length);
        }
        return pe;
    }

    private @Nullable MemorySegment readable(int pe) {
        MemorySegment mapped = forGets[checkPe(pe)];
        return mapped != null ? mapped : findReadable(pe);
    }

    private @Nullable MemorySegment writable(@Nullable MemorySegment[] table, MemorySegment symmetric, int pe) {
        MemorySegment mapped = cached(table, symmetric, pe);
        return mapped != null ? mapped : findGuarded(table, symmetric, pe);
    }

    @SuppressWarnings("ReferenceEquality")
    private @Nullable MemorySegment cached(@Nullable MemorySegment[] table, MemorySegment symmetric, int pe) {
        MemorySegment view = table[slot(symmetric, checkPe(pe))];
        return view != null && view.scope() == symmetric.scope() ? view : null;
    }

    private static int slot(MemorySegment symmetric, int pe) {
        return (pe << WAY_BITS) | (int) ((symmetric.address() * 0x9e3779b97f4a7c15L) >>> (Long.SIZE - WAY_BITS));
    }

    private @Nullable MemorySegment findReadable(int pe) {
        requireOpen();
        MemorySegment mapped = heap.space().mapping(worldPes[pe]);
        return mapped == null ? null : remember(forGets, pe, mapped);
    }

    @SuppressWarnings("ReferenceEquality") // which of the two tables
    private @Nullable MemorySegment findGuarded(@Nullable MemorySegment[] table, MemorySegment symmetric, int pe) {
        if (readable(pe) == null || (table == forAtomics && !cpuAtomics)) {
            return null;
        }
        return remember(table, slot(symmetric, pe), heap.guardedBy(symmetric, worldPes[pe]));
    }

    private MemorySegment remember(@Nullable MemorySegment[] table, int slot, MemorySegment mapped) {
        if (!keys.hasFiles()) {
            VarHandle.releaseFence(); // other threads read the table plainly
            table[slot] = mapped;
            VarHandle.fullFence(); // either forgetMappings sees the entry, or this sees its reason
            if (closed || failure.hasEnded() || keys.hasFiles()) {
                table[slot] = null;
                requireOpen();
            }
        }
        return mapped;
    }

    /**
     * A load or store past the end of a registered file could crash the JVM or give zeros. So the kernel copies to or from
     * a mapped PE, and for any other this only checks the size, which spares the queue pair a failure.
     */
    final boolean copiedAsFile(
            boolean into, MemorySegment local, long offset, @Nullable MemorySegment mapped, long at, long bytes) {
        FileBacking file = keys.fileAt(local, offset);
        if (file == null) {
            return false;
        }
        Segments.checkLocal(local, offset, bytes, into);
        long address = local.address() + offset;
        if (mapped == null ? !file.reaches(address, bytes) : !file.copy(into, address, mapped, at, bytes)) {
            throw new GdaException("Cannot transfer " + bytes + " bytes at offset " + offset
                    + " of a registered buffer: its file has been shortened. Map the file again.");
        }
        return mapped != null;
    }

    final void requireOpen() {
        if (closed) {
            throw new IllegalStateException("This context is closed");
        }
        failure.check();
    }
}
