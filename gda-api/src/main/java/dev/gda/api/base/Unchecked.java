package dev.gda.api.base;

import dev.gda.api.os.Libc;
import java.lang.foreign.MemorySegment;

/**
 * Stores to the send side of a queue pair by address. A segment's own checks would cost more than the rest of a post.
 *
 * <p>Two things take their place. An offset is always reduced to its ring's size. And such stores happen only in the
 * hooks of a usable queue pair, which frees its rings only after the last such call has returned.
 */
public final class Unchecked {
    /** All of memory. Being constant, it costs nothing at an address that comes from {@link #address}. */
    public static final MemorySegment MEMORY = Libc.memoryAt(0, Long.MAX_VALUE);

    private static final long ALIGNED_ADDRESSES = (1L << 60) - Integer.BYTES;

    private Unchecked() {}

    /** Adds a multiple of 4 to a base. The mask changes nothing, but shows the JIT that no check can fail. */
    public static long address(long base, long offset) {
        return (base + offset) & ALIGNED_ADDRESSES;
    }

    /** Returns the address of native memory that is at least this large and this well aligned. */
    public static long baseOf(MemorySegment memory, int bytes) {
        if (!memory.isNative() || memory.byteSize() < bytes || memory.address() % bytes != 0) {
            throw new IllegalArgumentException(memory + " is not " + bytes + " aligned bytes of native memory");
        }
        return memory.address();
    }
}
