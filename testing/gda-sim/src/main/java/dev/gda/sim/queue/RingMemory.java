package dev.gda.sim.queue;

import dev.gda.api.os.Mapping;
import dev.gda.api.spi.GpuCopier;
import dev.gda.ring.Ring;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.lang.foreign.ValueLayout;
import java.lang.invoke.VarHandle;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import org.jspecify.annotations.Nullable;

/**
 * The memory of one queue, in a family's byte order. The ring fills whole pages of its own, and so does the doorbell
 * with the record, so that either can be pinned for a GPU. The NIC only ever loads from those two.
 */
final class RingMemory {
    private static final int PAGE = Mapping.pageSize();
    private static final int RECORD_OFFSET = 64;
    private static final VarHandle LONG = ValueLayout.JAVA_LONG.varHandle();
    private static final VarHandle INT = ValueLayout.JAVA_INT.varHandle();

    final int depth;
    final int stride;
    final int id;
    final long start;
    final MemorySegment entries;
    private final MemorySegment control;
    private final ByteOrder order;

    /** Where the ring lies instead, if on a GPU. Then {@link #entries} holds what last came from there, or went. */
    private GpuCopier.@Nullable Window gpu;

    private long gpuAddress;

    RingMemory(Arena arena, ByteOrder order, int depth, int stride, int id, long start) {
        this.order = order;
        this.depth = depth;
        this.stride = stride;
        this.id = id;
        this.start = start;
        this.entries = pages(arena, (long) depth * stride);
        this.control = pages(arena, PAGE);
    }

    static MemorySegment pages(Arena arena, long bytes) {
        return arena.allocate(Math.ceilDiv(bytes, PAGE) * PAGE, PAGE).asSlice(0, bytes);
    }

    static int powerOfTwoAbove(int count) {
        return Integer.highestOneBit(Math.max(1, count)) * 2;
    }

    Ring share(boolean hasDoorbell, boolean hasRecord) {
        return new Ring(
                entries,
                stride,
                id,
                hasDoorbell ? control.asSlice(0, Long.BYTES) : MemorySegment.NULL,
                hasRecord ? control.asSlice(RECORD_OFFSET, Integer.BYTES) : MemorySegment.NULL,
                start,
                gpuAddress);
    }

    /** Moves the ring as it stands. */
    void moveTo(GpuCopier.Window window, long address) {
        gpu = window;
        gpuAddress = address;
        window.write(0, entries);
    }

    /** Brings a part of the table that follows a ring on a GPU up to date. */
    void refreshBehind(MemorySegment table, long offset, long bytes) {
        if (gpu != null) {
            gpu.read(entries.byteSize() + offset, table.asSlice(offset, bytes));
        }
    }

    /** Sends bytes that have been stored to {@link #entries} on to the GPU, if the ring lies there. */
    void writeThrough(long offset, long bytes) {
        if (gpu != null && bytes > 0) {
            gpu.write(offset, entries.asSlice(offset, bytes));
        }
    }

    /** Acquire, paired with the release before software's store: the entries that it announces are visible. */
    long doorbell(ByteOrder registerOrder) {
        long raw = (long) LONG.getAcquire(control, 0L);
        return registerOrder == ByteOrder.nativeOrder() ? raw : Long.reverseBytes(raw);
    }

    int record() {
        return swapped((int) INT.getAcquire(control, (long) RECORD_OFFSET));
    }

    void initialRecord(long value) {
        control.set(ValueLayout.JAVA_INT, RECORD_OFFSET, swapped((int) value));
    }

    int slot(long position) {
        return (int) (position % depth);
    }

    /** Returns 0 on the first lap, 1 on the second, and so on. */
    int parity(long position) {
        return (int) (position / depth) & 1;
    }

    MemorySegment entry(long position) {
        return entries.asSlice((long) slot(position) * stride, stride);
    }

    /** Returns a copy of {@code count} entries, which may go round the end of the ring. */
    ByteBuffer read(long position, int count) {
        byte[] bytes = new byte[count * stride];
        for (int i = 0; i < count; i++) {
            long offset = (long) slot(position + i) * stride;
            if (gpu != null) {
                gpu.read(offset, entry(position + i));
            }
            MemorySegment.copy(entries, ValueLayout.JAVA_BYTE, offset, bytes, i * stride, stride);
        }
        return ByteBuffer.wrap(bytes).order(order);
    }

    ByteBuffer blankEntry() {
        return ByteBuffer.allocate(stride).order(order);
    }

    /** Stores an entry, and last of all the word at {@code ownerOffset} that tells software of it. */
    void publish(long position, ByteBuffer entry, int ownerOffset) {
        MemorySegment from = MemorySegment.ofBuffer(entry);
        MemorySegment to = entry(position);
        int rest = ownerOffset + Integer.BYTES;
        MemorySegment.copy(from, 0, to, 0, ownerOffset);
        MemorySegment.copy(from, rest, to, rest, stride - rest);
        // Release, paired with the poller's acquire of this word: it also covers the data that the WQE moved.
        INT.setRelease(to, (long) ownerOffset, from.get(ValueLayout.JAVA_INT_UNALIGNED, ownerOffset));
        long at = (long) slot(position) * stride;
        writeThrough(at, ownerOffset);
        writeThrough(at + rest, stride - rest);
        writeThrough(at + ownerOffset, Integer.BYTES);
    }

    /** Leaves what earlier laps would have, so that software which counts on a zeroed slot is found out. */
    void fillWithStaleBytes() {
        if (start > 0) {
            entries.fill((byte) 0xa5);
        }
    }

    private int swapped(int value) {
        return order == ByteOrder.nativeOrder() ? value : Integer.reverseBytes(value);
    }
}
