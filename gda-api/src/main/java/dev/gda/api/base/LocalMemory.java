package dev.gda.api.base;

import static java.lang.foreign.ValueLayout.JAVA_LONG;

import dev.gda.api.Access;
import dev.gda.api.Device;
import dev.gda.api.GpuMemory;
import dev.gda.api.Region;
import dev.gda.api.SharedMemory;
import dev.gda.api.concurrent.Waiter;
import dev.gda.api.os.FileBacking;
import dev.gda.api.os.Memmove;
import java.lang.foreign.MemorySegment;
import java.lang.invoke.VarHandle;
import java.util.EnumSet;
import java.util.Objects;
import java.util.Set;
import java.util.concurrent.atomic.AtomicInteger;
import org.jspecify.annotations.Nullable;

/**
 * Memory that a provider is asked to register, and the safe way for a CPU to reach it. Thread-safe.
 *
 * <p>The memory stays allocated until {@link Registration#release} has returned, even if its owner closes its arena
 * first. Until then a provider may hand its address to hardware or to native code, unless it {@link #mayShrink}. The
 * accessors here work on all host memory at any time. Where it is gone they throw {@link MemoryFaultException}, and
 * deregistration waits for those under way.
 */
public final class LocalMemory {
    private static final VarHandle WORD = JAVA_LONG.varHandle().withInvokeExactBehavior();
    private static final int DEREGISTERED = Integer.MIN_VALUE;

    private final long address;
    private final long size;
    private final Set<Access> rights;
    private final @Nullable MemorySegment segment;
    private final @Nullable SharedMemory shared;
    private final @Nullable GpuMemory gpu;
    private final @Nullable FileBacking file;

    /** How many hold the memory, plus {@link #DEREGISTERED}. */
    private final AtomicInteger holders = new AtomicInteger();

    LocalMemory(MemorySegment segment, Set<Access> rights, @Nullable SharedMemory shared, @Nullable FileBacking file) {
        this.address = segment.address();
        this.size = segment.byteSize();
        this.rights = file == null ? Set.copyOf(rights) : withoutAtomic(rights);
        this.segment = segment;
        this.shared = shared;
        this.gpu = null;
        this.file = file;
    }

    /** Describes a provider's own buffer, which it frees only after releasing the registration. */
    public LocalMemory(MemorySegment buffer, Set<Access> rights) {
        this(buffer, rights, null, null);
    }

    /** Describes GPU memory. */
    public LocalMemory(GpuMemory gpu, Set<Access> rights) {
        this.address = gpu.address();
        this.size = gpu.size();
        this.rights = Set.copyOf(rights);
        this.segment = null;
        this.shared = null;
        this.gpu = gpu;
        this.file = null;
    }

    /** Returns the address of the first byte. */
    public long address() {
        return address;
    }

    /** Returns the length, which may be 0. */
    public long size() {
        return size;
    }

    /** Returns what peers may do. Memory that {@link #mayShrink} never has {@link Access#ATOMIC}. */
    public Set<Access> rights() {
        return rights;
    }

    /** Returns the host memory, which any thread may use and which may be read-only; or null for GPU memory. */
    public @Nullable MemorySegment segment() {
        return segment;
    }

    /** Returns the library's memory that this is a part of, if it was registered as such. */
    public @Nullable SharedMemory shared() {
        return shared;
    }

    /** Returns the GPU memory, or null for host memory. */
    public @Nullable GpuMemory gpu() {
        return gpu;
    }

    /** For a device that wraps another: registers the same memory with that one. */
    public Region registerWith(Device wrapped) {
        if (gpu != null) {
            return wrapped.register(gpu, rights);
        }
        return shared != null
                ? wrapped.register(shared, address - shared.segment().address(), size, rights)
                : wrapped.register(Objects.requireNonNull(segment), rights);
    }

    /** Returns whether gets may land in this memory. */
    public boolean writable() {
        return segment == null || !segment.isReadOnly();
    }

    /**
     * Returns whether this is a mapped file. A load or store past the end of one that has shrunk raises SIGBUS, so only
     * {@link #read}, {@link #write} and hardware that pins pages may touch it.
     */
    public boolean mayShrink() {
        return file != null;
    }

    /** Returns whether a range lies within the region. */
    public boolean covers(long start, long bytes) {
        return start >= address && bytes >= 0 && bytes <= size - (start - address);
    }

    /** Returns whether a range lies within the region and is still there. For a file that takes a system call. */
    public boolean isPresent(long start, long bytes) {
        return covers(start, bytes)
                && holders.get() >= 0
                && (segment == null || segment.scope().isAlive())
                && (file == null || file.reaches(start, bytes));
    }

    /** Returns when a mapped file last changed, in nanoseconds since 1970; or 0 for other memory, and once closed. */
    public long modifiedNanos() {
        try {
            return holders.getAndIncrement() < 0 || file == null ? 0 : file.modifiedNanos();
        } finally {
            drop();
        }
    }

    /** Copies from address {@code from} of this memory. An aligned word of 2, 4 or 8 bytes is read whole. */
    public void read(long from, MemorySegment to, long offset, long bytes) {
        copy(false, from, to, offset, bytes);
    }

    /** Copies to address {@code to} of this memory, after this thread's earlier stores. An aligned word lands whole. */
    public void write(MemorySegment from, long offset, long to, long bytes) {
        // Pairs with the acquire of a thread that waits for these bytes, and then reads those written before them.
        VarHandle.releaseFence();
        copy(true, to, from, offset, bytes);
    }

    /** Adds to an aligned word, and returns its old value. */
    public long fetchAdd(long word, long value) {
        return atomic(true, word, 0, value);
    }

    /** Sets an aligned word if it holds {@code expected}, and returns its old value. */
    public long compareSwap(long word, long expected, long value) {
        return atomic(false, word, expected, value);
    }

    /**
     * Keeps the memory registered and allocated until {@link #drop}, for a call that is given its address. Not for a
     * wait on a peer.
     *
     * @throws MemoryFaultException if it is too late
     */
    public void hold() {
        if (holders.getAndIncrement() < 0) {
            drop();
            throw gone();
        }
    }

    /** Ends a {@link #hold}. */
    public void drop() {
        holders.getAndDecrement();
    }

    /** Refuses further accesses, and waits for those under way. Call it once. */
    void end() {
        holders.getAndAdd(DEREGISTERED);
        while (holders.get() != DEREGISTERED) {
            Waiter.giveWay();
        }
        if (file != null) {
            file.close();
        }
    }

    private void copy(boolean in, long start, MemorySegment other, long offset, long bytes) {
        MemorySegment own = host(start, bytes, in);
        Objects.checkFromIndexSize(offset, bytes, other.byteSize());
        hold();
        try {
            if (file == null && in) {
                Memmove.copy(other, offset, own, start - address, bytes);
            } else if (file == null) {
                Memmove.copy(own, start - address, other, offset, bytes);
            } else if (!file.copy(in, start, other, offset, bytes)) {
                throw new MemoryFaultException("the memory is a mapped file that has been cut short");
            }
        } catch (IllegalStateException closed) {
            throw own.scope().isAlive() ? closed : gone();
        } finally {
            drop();
        }
    }

    private long atomic(boolean add, long word, long expected, long value) {
        MemorySegment own = host(word, Long.BYTES, true);
        if (file != null) {
            throw new MemoryFaultException("a mapped file takes no atomics");
        }
        hold();
        try {
            return add
                    ? (long) WORD.getAndAdd(own, word - address, value)
                    : (long) WORD.compareAndExchange(own, word - address, expected, value);
        } catch (IllegalStateException closed) {
            throw gone();
        } finally {
            drop();
        }
    }

    private MemorySegment host(long start, long bytes, boolean written) {
        if (segment == null || !covers(start, bytes) || (written && segment.isReadOnly())) {
            throw new MemoryFaultException(bytes + " bytes at 0x" + Long.toHexString(start) + " are not "
                    + (written ? "writable " : "") + "host memory of this region");
        }
        return segment;
    }

    private static MemoryFaultException gone() {
        return new MemoryFaultException("the region was closed, or its memory freed");
    }

    /** No system call does an atomic, and a CPU's own on a page that the file has lost ends the JVM. */
    private static Set<Access> withoutAtomic(Set<Access> rights) {
        Set<Access> kept = EnumSet.complementOf(EnumSet.of(Access.ATOMIC));
        kept.retainAll(rights);
        return Set.copyOf(kept);
    }
}
