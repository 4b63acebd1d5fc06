package dev.gda.shmem.memory;

import static java.lang.foreign.ValueLayout.JAVA_LONG_UNALIGNED;

import dev.gda.api.os.Memmove;
import java.lang.foreign.MemorySegment;

/** Copies between segments. */
public final class Copies {
    private Copies() {}

    public static void copy(MemorySegment source, long from, MemorySegment dest, long to, long bytes) {
        if (bytes == Long.BYTES) {
            // One load and one store, which a reader never sees torn, and which the JIT can keep in a caller's loop.
            dest.set(JAVA_LONG_UNALIGNED, to, source.get(JAVA_LONG_UNALIGNED, from));
        } else {
            Memmove.copy(source, from, dest, to, bytes);
        }
    }

    /** Returns whether the two ranges share a byte. */
    public static boolean overlap(
            MemorySegment a, long aOffset, long aBytes, MemorySegment b, long bOffset, long bBytes) {
        long aStart = a.address() + aOffset;
        long bStart = b.address() + bOffset;
        return aBytes > 0 && bBytes > 0 && aStart < bStart + bBytes && bStart < aStart + aBytes && sameMemory(a, b);
    }

    /** Returns whether the two segments start at the same byte. */
    public static boolean sameStart(MemorySegment a, MemorySegment b) {
        return a.address() == b.address() && sameMemory(a, b);
    }

    /** An array's addresses count from its own start, so they compare only within one array. */
    private static boolean sameMemory(MemorySegment a, MemorySegment b) {
        if (a.isNative() || b.isNative()) {
            return a.isNative() && b.isNative();
        }
        return a.equals(b) || a.asOverlappingSlice(b).isPresent();
    }
}
