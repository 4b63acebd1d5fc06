package dev.gda.shmem;

import static java.lang.foreign.ValueLayout.JAVA_INT_UNALIGNED;
import static java.lang.foreign.ValueLayout.JAVA_LONG_UNALIGNED;

import dev.gda.api.os.Natives;
import dev.gda.shmem.memory.WordAccess;
import dev.gda.shmem.transport.Transfers;
import java.lang.foreign.MemorySegment;
import java.lang.foreign.ValueLayout;
import java.lang.invoke.VarHandle;
import java.util.Objects;
import org.jspecify.annotations.Nullable;

/**
 * A symmetric block of numbers of one type. Indices and counts are in elements, and a bad one throws {@link
 * IndexOutOfBoundsException} with the index and the length.
 *
 * <p>A method whose first argument is a {@code pe} is the {@link Context} call of that name on that PE's copy, with the
 * same rules: {@code set} is a put. The others are plain loads and stores on this PE's copy. In Kotlin, {@code array[pe,
 * i]} and {@code array[i]} can be read and assigned; {@code +=} on them is not atomic. Threads use it as they do its
 * context: any may share one from {@link Shmem}.
 */
public abstract sealed class SymmetricArray permits SymmetricInts, SymmetricLongs, SymmetricFloats, SymmetricDoubles {
    final Context context;
    final MemorySegment segment;
    private final DataType type;
    private final long length;
    private final long start;
    private final MemorySegment guard;

    /** Null under the check, which must see every operation. */
    private final @Nullable Transfers direct;

    SymmetricArray(Context context, MemorySegment segment, DataType type) {
        this.context = Objects.requireNonNull(context);
        this.segment = segment;
        this.type = type;
        this.length = segment.byteSize() / type.bytes();
        context.engine.heap.locate(segment, 0, 0);
        this.guard = context.engine.heap.guards().of(segment, 0, segment.byteSize());
        this.start = segment.address();
        this.direct = context.engine.check == null ? context.transfers : null;
    }

    static long bytes(long length, DataType type) {
        if (length < 0 || length > Long.MAX_VALUE / type.bytes()) {
            throw new IllegalArgumentException("Cannot allocate an array of " + length + " elements: a length must not"
                    + " be negative, and must fit the heap");
        }
        return length * type.bytes();
    }

    /** Returns the number of elements on each PE. */
    public final long length() {
        return length;
    }

    public final DataType type() {
        return type;
    }

    /** Returns the memory, for collectives, {@code free} and the other calls that take a symmetric segment. */
    public final MemorySegment segment() {
        return segment;
    }

    /** Returns the memory of {@code count} elements, starting at {@code index}. */
    public final MemorySegment segment(long index, long count) {
        return segment.asSlice(start(index, count, length), count * type.bytes());
    }

    @Override
    public final String toString() {
        return "symmetric " + type + "[" + length + "]";
    }

    final long check(long index) {
        return Objects.checkIndex(index, length);
    }

    // The index is checked already, so these three go straight to a mapped PE, and skip the context's own checks.
    // They keep to the rules of the fast paths in Transfers.

    final long getWord(int pe, long index, int bytes) {
        long offset = check(index) * bytes;
        MemorySegment memory = Natives.known(guard);
        long address = address(offset, pe, false);
        if (address < 0) {
            return context.transfers.getWord(segment, offset, bytes, pe);
        }
        long word = bytes == Long.BYTES
                ? memory.get(JAVA_LONG_UNALIGNED, address)
                : memory.get(JAVA_INT_UNALIGNED, address);
        // The caller may be polling, so the JIT must read again each time.
        VarHandle.acquireFence();
        return word;
    }

    final void putWord(int pe, long index, int bytes, long bits) {
        long offset = check(index) * bytes;
        MemorySegment memory = Natives.known(guard);
        long address = address(offset, pe, false);
        if (address < 0) {
            context.transfers.putWord(segment, offset, bits, bytes, pe);
        } else if (bytes == Long.BYTES) {
            memory.set(JAVA_LONG_UNALIGNED, address, bits);
        } else {
            memory.set(JAVA_INT_UNALIGNED, address, (int) bits);
        }
        // A peer may be polling this word, so the JIT must not hold the store back.
        VarHandle.storeStoreFence();
    }

    /** Returns the old integer if {@code fetch} asks for it. */
    final long addWord(int pe, long index, int bytes, long value, boolean fetch) {
        long offset = check(index) * bytes;
        MemorySegment memory = Natives.known(guard);
        long address = address(offset, pe, true);
        if (address >= 0) {
            return bytes == Long.BYTES
                    ? (long) WordAccess.LONG.getAndAdd(memory, address, value)
                    : (int) WordAccess.INT.getAndAdd(memory, address, (int) value);
        } else if (bytes == Long.BYTES) {
            return context.transfers.add(segment, offset, value, fetch, pe);
        } else if (fetch) {
            return context.atomics.fetchUpdate(segment, offset, bytes, AtomicOp.ADD, value, pe);
        }
        context.atomics.update(segment, offset, bytes, AtomicOp.ADD, value, pe);
        return 0;
    }

    /** Returns an address on a PE, or a negative number if the context must carry the operation out, or refuse it. */
    private long address(long offset, int pe, boolean atomic) {
        if (direct == null) {
            return -1;
        }
        long shift = direct.shift(pe, atomic);
        return guard.scope().isAlive() ? start + shift + offset : -1;
    }

    // Wrapping a Java array as a segment would cost more than a short copy, so only a PE that is not mapped takes that.

    final void putArray(int pe, long index, Object source, ValueLayout element, int from, int count, boolean blocking) {
        MemorySegment memory = Natives.known(guard);
        long address = address(start(index, count, length), pe, false);
        if (address >= 0) {
            MemorySegment.copy(source, from, memory, element, address, count);
            VarHandle.storeStoreFence();
        } else {
            putElements(pe, index, wrap(source), from, count, blocking);
        }
    }

    final void getArray(int pe, long index, Object dest, ValueLayout element, int to, int count, boolean blocking) {
        MemorySegment memory = Natives.known(guard);
        long address = address(start(index, count, length), pe, false);
        if (address >= 0) {
            MemorySegment.copy(memory, element, address, dest, to, count);
            VarHandle.acquireFence();
        } else {
            getElements(pe, index, wrap(dest), to, count, blocking);
        }
    }

    /** Takes a Java array of this one's type. */
    abstract MemorySegment wrap(Object array);

    final void putElements(int pe, long index, MemorySegment source, long from, long count, boolean blocking) {
        long to = start(index, count, length);
        long at = start(from, count, source.byteSize() / type.bytes());
        if (blocking) {
            context.put(segment, to, source, at, count * type.bytes(), pe);
        } else {
            context.putNbi(segment, to, source, at, count * type.bytes(), pe);
        }
    }

    final void getElements(int pe, long index, MemorySegment dest, long to, long count, boolean blocking) {
        long from = start(index, count, length);
        long at = start(to, count, dest.byteSize() / type.bytes());
        if (blocking) {
            context.get(dest, at, segment, from, count * type.bytes(), pe);
        } else {
            context.getNbi(dest, at, segment, from, count * type.bytes(), pe);
        }
    }

    private long start(long index, long count, long elements) {
        return Objects.checkFromIndexSize(index, count, elements) * type.bytes();
    }
}
