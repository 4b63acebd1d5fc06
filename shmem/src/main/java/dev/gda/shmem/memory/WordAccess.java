package dev.gda.shmem.memory;

import static java.lang.foreign.ValueLayout.JAVA_BYTE;
import static java.lang.foreign.ValueLayout.JAVA_INT;
import static java.lang.foreign.ValueLayout.JAVA_INT_UNALIGNED;
import static java.lang.foreign.ValueLayout.JAVA_LONG;
import static java.lang.foreign.ValueLayout.JAVA_LONG_UNALIGNED;
import static java.lang.foreign.ValueLayout.JAVA_SHORT_UNALIGNED;

import dev.gda.api.os.Natives;
import java.lang.foreign.MemorySegment;
import java.lang.invoke.VarHandle;

/** Integers of 1, 2, 4 or 8 bytes in memory. With a constant size, each method compiles to one access. */
public final class WordAccess {
    public static final VarHandle LONG = JAVA_LONG.varHandle().withInvokeExactBehavior();
    public static final VarHandle INT = JAVA_INT.varHandle().withInvokeExactBehavior();

    private WordAccess() {}

    /** A plain load, sign-extended. The processor does not tear it if it is aligned. */
    public static long load(MemorySegment memory, long offset, int bytes) {
        if (bytes == Long.BYTES) {
            return memory.get(JAVA_LONG_UNALIGNED, offset);
        }
        if (bytes == Integer.BYTES) {
            return memory.get(JAVA_INT_UNALIGNED, offset);
        }
        return bytes == Short.BYTES ? memory.get(JAVA_SHORT_UNALIGNED, offset) : memory.get(JAVA_BYTE, offset);
    }

    /** A load of native memory that is repeated each time, and that later accesses cannot move ahead of. */
    public static long loadAcquire(MemorySegment memory, long offset, int bytes) {
        long value = load(Natives.of(memory), offset, bytes);
        VarHandle.acquireFence();
        return value;
    }

    /** A plain store of the low bytes of {@code value}. */
    public static void store(MemorySegment memory, long offset, int bytes, long value) {
        if (bytes == Long.BYTES) {
            memory.set(JAVA_LONG_UNALIGNED, offset, value);
        } else if (bytes == Integer.BYTES) {
            memory.set(JAVA_INT_UNALIGNED, offset, (int) value);
        } else if (bytes == Short.BYTES) {
            memory.set(JAVA_SHORT_UNALIGNED, offset, (short) value);
        } else {
            memory.set(JAVA_BYTE, offset, (byte) value);
        }
    }

    /** Drops the sign extension of a loaded value. */
    public static long unsigned(long value, int bytes) {
        return value & (-1L >>> (Long.SIZE - Byte.SIZE * bytes));
    }
}
