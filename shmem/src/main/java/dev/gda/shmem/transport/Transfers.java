package dev.gda.shmem.transport;

import static java.lang.foreign.ValueLayout.JAVA_BYTE;
import static java.lang.foreign.ValueLayout.JAVA_INT_UNALIGNED;
import static java.lang.foreign.ValueLayout.JAVA_LONG_UNALIGNED;
import static java.lang.foreign.ValueLayout.JAVA_SHORT_UNALIGNED;

import dev.gda.api.GdaException;
import dev.gda.api.os.FileBacking;
import dev.gda.api.os.Memmove;
import dev.gda.job.fabric.AtomicMode;
import dev.gda.job.fabric.Fabric;
import dev.gda.job.fabric.FailureState;
import dev.gda.shmem.memory.Guards;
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
 *
 * <p>The JIT keeps one profile of each method here for all callers, so the fast paths depend on none. They look everything
 * up before they branch, since C2 inlines no call that it finds rare. And all else is in {@link #detour}, which is too large
 * to inline, so that they never grow too large themselves.
 */
public class Transfers {
    /** In place of a shift. It makes any address negative. */
    private static final long UNMAPPED = Long.MIN_VALUE;

    private enum Op {
        PUT,
        GET,
        PUT_WORD,
        GET_WORD,
        ADD,
        SIGNAL_ADD,
        FETCH_ADD
    }

    private final FailureState failure;
    private final Heap heap;
    private final Guards guards;
    private final LocalKeys keys;
    private final RemoteOps remote;
    private final int[] worldPes;

    // What to add to an address in this PE's heap for that in another's. All are UNMAPPED once the context or the job
    // has ended, and those for copies also while a file is registered. So a fast path has nothing else to test.
    private final long[] wordShifts;
    private final long[] atomicShifts;
    private final long[] copyShifts;
    private volatile boolean closed;

    public Transfers(Fabric fabric, Heap heap, LocalKeys keys, RemoteOps remote, int[] worldPes) {
        this.failure = fabric.failure();
        this.heap = heap;
        this.guards = heap.guards();
        this.keys = keys;
        this.remote = remote;
        this.worldPes = worldPes;
        this.wordShifts = new long[worldPes.length];
        this.copyShifts = new long[worldPes.length];
        Arrays.fill(copyShifts, UNMAPPED);
        this.atomicShifts = fabric.routes().atomicMode() == AtomicMode.ONE_NIC ? copyShifts.clone() : wordShifts;
        for (int pe = 0; pe < worldPes.length; pe++) {
            MemorySegment mapped = heap.space().mapping(worldPes[pe]);
            wordShifts[pe] = mapped == null
                    ? UNMAPPED
                    : mapped.address() - heap.space().local().address();
        }
    }

    public void put(MemorySegment dest, long to, MemorySegment source, long from, long bytes, int pe, int mode) {
        MemorySegment guard = guards.of(dest, to, bytes);
        long address = address(copyShifts, dest, to, pe);
        if (bytes != 0 && address >= 0) {
            Memmove.copy(source, from, guard, address, bytes);
        } else {
            detour(Op.PUT, dest, to, source, from, bytes, pe, mode);
        }
    }

    public void get(MemorySegment dest, long to, MemorySegment source, long from, long bytes, int pe, int mode) {
        MemorySegment guard = guards.of(source, from, bytes);
        long address = address(copyShifts, source, from, pe);
        if (bytes != 0 && address >= 0) {
            Memmove.copy(guard, address, dest, to, bytes);
        } else {
            detour(Op.GET, source, from, dest, to, bytes, pe, mode);
        }
    }

    // The same two for contexts that map all their PEs. In the profile of these the detour is never taken, so a
    // caller's loop holds no call, and the JIT can lift the checks out of it.

    public final void putMapped(MemorySegment dest, long to, MemorySegment source, long from, long bytes, int pe) {
        MemorySegment guard = guards.of(dest, to, bytes);
        long address = address(copyShifts, dest, to, pe);
        if (bytes != 0 && address >= 0) {
            Memmove.copy(source, from, guard, address, bytes);
        } else {
            detour(Op.PUT, dest, to, source, from, bytes, pe, RemoteOps.NON_BLOCKING);
        }
    }

    public final void getMapped(MemorySegment dest, long to, MemorySegment source, long from, long bytes, int pe) {
        MemorySegment guard = guards.of(source, from, bytes);
        long address = address(copyShifts, source, from, pe);
        if (bytes != 0 && address >= 0) {
            Memmove.copy(guard, address, dest, to, bytes);
        } else {
            detour(Op.GET, source, from, dest, to, bytes, pe, RemoteOps.NON_BLOCKING);
        }
    }

    public void putWord(MemorySegment dest, long to, long value, int bytes, int pe) {
        MemorySegment guard = guards.ofWord(dest, to, bytes);
        long address = address(wordShifts, dest, to, pe);
        if (address < 0) {
            detour(Op.PUT_WORD, dest, to, dest, value, bytes, pe, 0);
        } else if (bytes == Long.BYTES) {
            guard.set(JAVA_LONG_UNALIGNED, address, value);
        } else if (bytes == Integer.BYTES) {
            guard.set(JAVA_INT_UNALIGNED, address, (int) value);
        } else if (bytes == Short.BYTES) {
            guard.set(JAVA_SHORT_UNALIGNED, address, (short) value);
        } else {
            guard.set(JAVA_BYTE, address, (byte) value);
        }
        // A peer may be polling this word, so the JIT must not hold the store back.
        VarHandle.storeStoreFence();
    }

    public long getWord(MemorySegment source, long from, int bytes, int pe) {
        MemorySegment guard = guards.forLoad(source, from, bytes);
        long address = address(wordShifts, source, from, pe);
        long word;
        if (address < 0) {
            word = detour(Op.GET_WORD, source, from, source, 0, bytes, pe, 0);
        } else if (bytes == Long.BYTES) {
            word = guard.get(JAVA_LONG_UNALIGNED, address);
        } else if (bytes == Integer.BYTES) {
            word = guard.get(JAVA_INT_UNALIGNED, address);
        } else {
            word = bytes == Short.BYTES ? guard.get(JAVA_SHORT_UNALIGNED, address) : guard.get(JAVA_BYTE, address);
        }
        // The caller may be polling, so the JIT must read again each time.
        VarHandle.acquireFence();
        return word;
    }

    /** Adds to a long atomically. Only with {@code fetch} does it wait, and surely return the old value. */
    public long add(MemorySegment dest, long to, long value, boolean fetch, int pe) {
        MemorySegment guard = guards.ofAligned(dest, to, Long.BYTES);
        long address = address(atomicShifts, dest, to, pe);
        return address >= 0
                ? (long) WordAccess.LONG.getAndAdd(guard, address, value)
                : detour(fetch ? Op.FETCH_ADD : Op.ADD, dest, to, dest, value, Long.BYTES, pe, 0);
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

    /** Changes an aligned word, after the put just made to this PE. */
    public void signal(MemorySegment signal, long offset, long value, boolean add, int pe) {
        MemorySegment guard = guards.ofWord(signal, offset, Long.BYTES);
        long address = address(add ? atomicShifts : wordShifts, signal, offset, pe);
        if (address < 0) {
            detour(add ? Op.SIGNAL_ADD : Op.PUT_WORD, signal, offset, signal, value, Long.BYTES, pe, 0);
        } else if (add) {
            long _ = (long) WordAccess.LONG.getAndAdd(guard, address, value);
        } else {
            // Release, paired with the waiter's acquire, so that it sees the payload.
            WordAccess.LONG.setRelease(guard, address, value);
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
            long offset,
            long value,
            boolean add,
            int pe,
            int mode) {
        put(dest, to, source, from, bytes, pe, mode | RemoteOps.MORE_FOLLOWS);
        signal(signal, offset, value, add, pe);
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

    /** Lets copies take the fast path, unless a file is registered. {@link #forgetMappings} must be able to reach this. */
    public void findMappings() {
        if (!keys.hasFiles()) {
            System.arraycopy(wordShifts, 0, copyShifts, 0, copyShifts.length);
            VarHandle.fullFence(); // either forgetMappings sees the entries, or this sees its reason
            if (hasEnded() || keys.hasFiles()) {
                forgetMappings();
            }
        }
    }

    /** Sends later copies on the detour, which looks at whether they may still run; after the end, all operations. */
    public void forgetMappings() {
        if (hasEnded()) {
            Arrays.fill(wordShifts, UNMAPPED);
        }
        Arrays.fill(copyShifts, UNMAPPED);
    }

    public void close() {
        closed = true;
        forgetMappings();
        remote.close();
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

    /** Returns what turns an address in this PE's heap into that of a PE's copy, or makes it negative if that is not mapped. */
    public final long shift(int pe, boolean atomic) {
        return shift(atomic ? atomicShifts : wordShifts, pe);
    }

    /** Returns a word's address on a PE, or a negative number if an atomic on it must be posted. */
    final long atomicAddress(MemorySegment symmetric, long offset, int pe) {
        long address = address(atomicShifts, symmetric, offset, pe);
        if (address < 0) {
            requireOpen();
        }
        return address;
    }

    /** Returns whether a strided get is one operation, and not one for each block. */
    boolean readsStridedAtOnce(int pe) {
        requireOpen();
        return shift(wordShifts, pe) == UNMAPPED;
    }

    final boolean hasEnded() {
        return closed || failure.hasEnded();
    }

    private static long address(long[] shifts, MemorySegment symmetric, long offset, int pe) {
        return symmetric.address() + shift(shifts, pe) + offset;
    }

    private static long shift(long[] shifts, int pe) {
        if (pe < 0 || pe >= shifts.length) {
            throw noSuchPe(pe, shifts.length);
        }
        return shifts[pe];
    }

    /**
     * Carries out what a fast path could not. Keep it above the 325 bytes of bytecode that C2 inlines.
     *
     * @param value for a copy, the offset in {@code local}
     */
    @SuppressWarnings("IfChainToSwitch") // a switch on an enum loads another class
    private long detour(
            Op op,
            MemorySegment symmetric,
            long offset,
            MemorySegment local,
            long value,
            long bytes,
            int pe,
            int mode) {
        long shift = wordShifts[pe];
        VarHandle.acquireFence(); // a shift that the end has cleared comes with its reason
        requireOpen();
        long at = heap.locate(symmetric, offset, bytes);
        if (op == Op.PUT || op == Op.GET) {
            MemorySegment guard = shift == UNMAPPED ? null : guards.of(symmetric, offset, bytes);
            long address = heap.space().local().address() + at + shift;
            if (copiedAsFile(op == Op.GET, local, value, guard, address, bytes)) {
                return 0;
            } else if (guard != null) {
                findMappings();
                if (op == Op.PUT) {
                    Memmove.copy(local, value, guard, address, bytes);
                } else {
                    Memmove.copy(guard, address, local, value, bytes);
                }
            } else if (op == Op.PUT) {
                remote.put(heap.space(), symmetric, at, local, value, bytes, worldPes[pe], mode);
            } else {
                remote.get(local, value, heap.space(), at, bytes, worldPes[pe], mode);
            }
        } else if (op == Op.PUT_WORD) {
            remote.putWord(heap.space(), symmetric, at, value, (int) bytes, worldPes[pe]);
        } else if (op == Op.GET_WORD) {
            return remote.getWord(heap.space(), at, (int) bytes, worldPes[pe]);
        } else if (op == Op.FETCH_ADD) {
            return remote.fetch(heap.space(), symmetric, at, false, 0, value, worldPes[pe]);
        } else {
            remote.add(heap.space(), symmetric, at, value, worldPes[pe], op == Op.SIGNAL_ADD);
        }
        return 0;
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
