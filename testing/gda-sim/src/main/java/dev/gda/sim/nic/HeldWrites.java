package dev.gda.sim.nic;

import static java.lang.foreign.ValueLayout.JAVA_BYTE;

import dev.gda.api.concurrent.RunningClock;
import dev.gda.api.spi.GpuCopier;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.util.ArrayDeque;
import java.util.Queue;
import java.util.concurrent.TimeUnit;

/**
 * A NIC's writes that it has acknowledged, and that its GPU has not yet shown to kernels. As on a GPU that does not order
 * such writes, a read by that NIC pushes them home, while words and atomics overtake them.
 */
final class HeldWrites {
    private static final long LONGEST_HOLD_NANOS = TimeUnit.MILLISECONDS.toNanos(50);
    private static final int MOST_WRITES = 4096;

    private record Write(GpuCopier.Window window, long offset, long address, MemorySegment bytes) {}

    private final Queue<Write> writes = new ArrayDeque<>();
    private long oldestAt;

    /** {@code offset} is where {@code address} lies in the window. */
    void write(GpuCopier.Window window, long offset, long address, MemorySegment bytes) {
        if (bytes.byteSize() <= Long.BYTES) {
            flushIfAt(address, bytes.byteSize());
            window.write(offset, bytes);
            return;
        }
        if (writes.size() == MOST_WRITES) {
            flush();
        }
        if (writes.isEmpty()) {
            oldestAt = RunningClock.nanos();
        }
        writes.add(new Write(window, offset, address, MemorySegment.ofArray(bytes.toArray(JAVA_BYTE))));
    }

    void flushIfAt(long address, long bytes) {
        if (writes.stream()
                .anyMatch(held -> address < held.address + held.bytes.byteSize() && held.address < address + bytes)) {
            flush();
        }
    }

    void flushIfOld(PollCycle cycle) {
        if (!writes.isEmpty() && cycle.reached(oldestAt + LONGEST_HOLD_NANOS)) {
            flush();
        }
    }

    void flush() {
        for (Write write = writes.poll(); write != null; write = writes.poll()) {
            try (Arena arena = Arena.ofConfined()) {
                write.window.write(
                        write.offset, arena.allocate(write.bytes.byteSize()).copyFrom(write.bytes));
            }
        }
    }
}
