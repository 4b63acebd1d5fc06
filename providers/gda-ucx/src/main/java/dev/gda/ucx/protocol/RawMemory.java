package dev.gda.ucx.protocol;

import static java.lang.foreign.ValueLayout.JAVA_BYTE;
import static java.lang.foreign.ValueLayout.JAVA_INT_UNALIGNED;
import static java.lang.foreign.ValueLayout.JAVA_LONG;
import static java.lang.foreign.ValueLayout.JAVA_LONG_UNALIGNED;
import static java.lang.foreign.ValueLayout.JAVA_SHORT_UNALIGNED;

import dev.gda.api.base.LocalMemory;
import dev.gda.api.base.MemoryFaultException;
import dev.gda.api.concurrent.MessageQueue;
import dev.gda.api.os.Libc;
import dev.gda.ucx.ucp.Ucp;
import java.lang.foreign.MemorySegment;
import java.lang.invoke.VarHandle;

/**
 * Access by address, to packets and to registered memory. Callers hold the engine's lock and have checked a region's
 * range with {@link AccessControl}.
 */
public final class RawMemory {
    private static final MemorySegment ALL = Libc.memoryAt(0, Long.MAX_VALUE);
    private static final VarHandle WORD = JAVA_LONG.varHandle().withInvokeExactBehavior();
    private static final MemorySegment MEMMOVE = Libc.function("memmove");

    /** From here on libc is quicker than the JVM, since it writes whole lines without fetching them first. */
    private static final long LONG_COPY = 4 << 10;

    private RawMemory() {}

    static void readWords(long address, long[] words, int count) {
        MemorySegment.copy(ALL, JAVA_LONG_UNALIGNED, address, words, 0, count);
    }

    static void writeWords(long[] words, long address, int count) {
        MemorySegment.copy(words, 0, ALL, JAVA_LONG_UNALIGNED, address, count);
    }

    static void writeBytes(byte[] from, int offset, long address, int bytes) {
        MemorySegment.copy(from, offset, ALL, JAVA_BYTE, address, bytes);
    }

    static boolean offer(MessageQueue queue, int immediate, long address, long bytes) {
        return queue.offer(immediate, ALL, address, bytes);
    }

    public static void copy(long from, long to, long bytes) {
        if (bytes >= LONG_COPY) {
            Ucp.call(MEMMOVE, to, from, bytes, 0, 0, 0, 0);
        } else {
            // The form without layouts has loops for short copies, which are much more for the JIT to compile.
            MemorySegment.copy(ALL, JAVA_BYTE, from, ALL, JAVA_BYTE, to, bytes);
        }
    }

    static byte getByte(long address) {
        return ALL.get(JAVA_BYTE, address);
    }

    static boolean isWord(long address, long bytes) {
        return bytes == Long.BYTES && address % Long.BYTES == 0;
    }

    static long loadWord(long address) {
        return (long) WORD.getAcquire(ALL, address);
    }

    /** Copies out of a region that others may be changing. Returns false if it is a file that ends too early. */
    static boolean load(LocalMemory region, long from, long to, long bytes) {
        if (region.mayShrink()) {
            return copyFile(region, false, from, to, bytes);
        }
        copyWhole(from, to, bytes);
        return true;
    }

    /** Copies into a region that others may be watching, after all earlier stores. Returns false as {@link #load} does. */
    static boolean store(long from, LocalMemory region, long to, long bytes) {
        if (region.mayShrink()) {
            return copyFile(region, true, to, from, bytes);
        }
        // Release, paired with the acquire of a thread that waits for these bytes and then reads those put before them.
        if (isWord(to, bytes)) {
            WORD.setRelease(ALL, to, ALL.get(JAVA_LONG_UNALIGNED, from));
        } else {
            VarHandle.releaseFence();
            copyWhole(from, to, bytes);
        }
        return true;
    }

    static long fetchAdd(long address, long value) {
        return (long) WORD.getAndAdd(ALL, address, value);
    }

    static long compareSwap(long address, long expected, long value) {
        return (long) WORD.compareAndExchange(ALL, address, expected, value);
    }

    /** Moves an int or a short in one access, so that an aligned one is never seen torn. */
    private static void copyWhole(long from, long to, long bytes) {
        if (bytes == Integer.BYTES) {
            ALL.set(JAVA_INT_UNALIGNED, to, ALL.get(JAVA_INT_UNALIGNED, from));
        } else if (bytes == Short.BYTES) {
            ALL.set(JAVA_SHORT_UNALIGNED, to, ALL.get(JAVA_SHORT_UNALIGNED, from));
        } else {
            copy(from, to, bytes);
        }
    }

    private static boolean copyFile(LocalMemory file, boolean into, long address, long buffer, long bytes) {
        try {
            if (into) {
                file.write(ALL, buffer, address, bytes);
            } else {
                file.read(address, ALL, buffer, bytes);
            }
            return true;
        } catch (MemoryFaultException cutShort) {
            return false;
        }
    }
}
