package dev.gda.ucx;

import static java.lang.foreign.ValueLayout.JAVA_BYTE;
import static java.lang.foreign.ValueLayout.JAVA_INT_UNALIGNED;
import static java.lang.foreign.ValueLayout.JAVA_LONG;
import static java.lang.foreign.ValueLayout.JAVA_LONG_UNALIGNED;

import dev.gda.api.os.Libc;
import dev.gda.api.os.MappedFiles;
import java.lang.foreign.MemorySegment;
import java.lang.invoke.VarHandle;

/**
 * Access by address. A user's own segment will not do, since it may be confined to another thread than the one that
 * makes progress. Callers hold the engine's lock and have checked the range with {@link Regions}; deregistering takes
 * that lock too.
 */
final class Memory {
    private static final MemorySegment ALL = Libc.memoryAt(0, Long.MAX_VALUE);
    private static final VarHandle WORD = JAVA_LONG.varHandle().withInvokeExactBehavior();

    private Memory() {}

    /** See {@link MappedFiles#reaches}. */
    static boolean reaches(long address) {
        return MappedFiles.reaches(ALL, address);
    }

    static byte getByte(long address) {
        return ALL.get(JAVA_BYTE, address);
    }

    static int getInt(long address) {
        return ALL.get(JAVA_INT_UNALIGNED, address);
    }

    static long getLong(long address) {
        return ALL.get(JAVA_LONG_UNALIGNED, address);
    }

    static void setByte(long address, int value) {
        ALL.set(JAVA_BYTE, address, (byte) value);
    }

    static void setInt(long address, int value) {
        ALL.set(JAVA_INT_UNALIGNED, address, value);
    }

    static void setLong(long address, long value) {
        ALL.set(JAVA_LONG_UNALIGNED, address, value);
    }

    static void read(long address, MemorySegment to, long offset, long bytes) {
        MemorySegment.copy(ALL, address, to, offset, bytes);
    }

    static void write(MemorySegment from, long offset, long address, long bytes) {
        MemorySegment.copy(from, offset, ALL, address, bytes);
    }

    /** Copies out of memory that others may be changing; an aligned word is read whole. */
    static void load(long from, long to, long bytes) {
        if (isWord(from, bytes)) {
            setLong(to, (long) WORD.getAcquire(ALL, from));
        } else {
            MemorySegment.copy(ALL, from, ALL, to, bytes);
        }
    }

    /** Copies into memory that others may be watching, after all earlier stores; an aligned word lands whole. */
    static void store(long from, long to, long bytes) {
        // Release, paired with the acquire of a thread that waits for these bytes and then reads those put before them.
        if (isWord(to, bytes)) {
            WORD.setRelease(ALL, to, getLong(from));
        } else {
            VarHandle.releaseFence();
            MemorySegment.copy(ALL, from, ALL, to, bytes);
        }
    }

    static long fetchAdd(long address, long value) {
        return (long) WORD.getAndAdd(ALL, address, value);
    }

    static long compareSwap(long address, long expected, long value) {
        return (long) WORD.compareAndExchange(ALL, address, expected, value);
    }

    private static boolean isWord(long address, long bytes) {
        return bytes == Long.BYTES && address % Long.BYTES == 0;
    }
}
