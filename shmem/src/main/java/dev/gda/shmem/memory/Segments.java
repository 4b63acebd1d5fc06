package dev.gda.shmem.memory;

import java.lang.foreign.MemorySegment;
import java.util.Objects;

/** Checks on the segments that callers pass. */
public final class Segments {
    private Segments() {}

    /** Refuses a local range now that a NIC would only refuse, or use unchecked, later. */
    public static void checkLocal(MemorySegment local, long offset, long bytes, boolean written) {
        Objects.checkFromIndexSize(offset, bytes, local.byteSize());
        if (!local.scope().isAlive()) {
            throw new IllegalStateException("The local segment cannot be used: it has been freed or closed");
        }
        if (!local.isAccessibleBy(Thread.currentThread())) {
            throw new WrongThreadException("The local segment is confined to another thread");
        }
        if (written && local.isReadOnly()) {
            throw new IllegalArgumentException("The local segment is read-only, so nothing can be stored in it");
        }
    }

    /** Throws if a symmetric segment's block has been freed. */
    public static void requireNotFreed(MemorySegment symmetric) {
        if (!symmetric.scope().isAlive()) {
            throw new IllegalStateException("This segment cannot be used: it has been freed, or its Shmem is closed");
        }
    }

    /** Returns the bytes from the start of the first of some strided blocks to the end of the last. */
    public static long span(long stride, long bytes, long count) {
        if (bytes < 0 || count < 0 || stride < bytes) {
            throw new IllegalArgumentException("Cannot move " + count + " blocks of " + bytes + " bytes, " + stride
                    + " bytes apart: nothing may be negative, and a stride is at least a block");
        }
        if (count == 0 || bytes == 0) {
            return 0;
        }
        return count - 1 > (Long.MAX_VALUE - bytes) / stride ? Long.MAX_VALUE : (count - 1) * stride + bytes;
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
