package dev.gda.shmem;

import dev.gda.shmem.memory.WordAccess;
import dev.gda.shmem.transport.Transfers;
import java.lang.foreign.MemorySegment;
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
    private final long heapOffset;

    /** Null under the check, which must see every operation. */
    private final @Nullable Transfers direct;

    SymmetricArray(Context context, MemorySegment segment, DataType type) {
        this.context = Objects.requireNonNull(context);
        this.segment = segment;
        this.type = type;
        this.length = segment.byteSize() / type.bytes();
        this.heapOffset = context.engine.heap.locate(segment, 0, 0);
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

    final long getWord(int pe, long index, int bytes) {
        long offset = check(index) * bytes;
        MemorySegment mapped = direct == null ? null : direct.knownForGets(segment, pe);
        return mapped != null
                ? WordAccess.loadAcquire(mapped, heapOffset + offset, bytes)
                : context.transfers.getWord(segment, offset, bytes, pe);
    }

    final void putWord(int pe, long index, int bytes, long bits) {
        long offset = check(index) * bytes;
        MemorySegment mapped = direct == null ? null : direct.knownForPuts(segment, pe);
        if (mapped != null) {
            WordAccess.store(mapped, heapOffset + offset, bytes, bits);
            // A peer may be polling this word, so the JIT must not hold the store back.
            VarHandle.storeStoreFence();
        } else {
            context.transfers.putWord(segment, offset, bits, bytes, pe);
        }
    }

    /** Returns the old integer if {@code fetch} asks for it. */
    final long addWord(int pe, long index, int bytes, long value, boolean fetch) {
        long offset = check(index) * bytes;
        MemorySegment mapped = direct == null ? null : direct.knownForAtomics(segment, pe);
        if (mapped != null) {
            return bytes == Long.BYTES
                    ? (long) WordAccess.LONG.getAndAdd(mapped, heapOffset + offset, value)
                    : (int) WordAccess.INT.getAndAdd(mapped, heapOffset + offset, (int) value);
        } else if (fetch) {
            return context.atomics.fetchUpdate(segment, offset, bytes, AtomicOp.ADD, value, pe);
        }
        context.atomics.update(segment, offset, bytes, AtomicOp.ADD, value, pe);
        return 0;
    }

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
