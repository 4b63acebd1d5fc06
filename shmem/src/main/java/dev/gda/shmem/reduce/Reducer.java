package dev.gda.shmem.reduce;

import java.lang.foreign.MemorySegment;

/**
 * Combines two arrays of one type, element by element. Every reducer commutes bit for bit: a NaN result is always the
 * same NaN, since processors pass on the payload of whichever operand comes first.
 */
public interface Reducer {
    /** {@code dest} may be the same range as {@code a}. */
    void combine(
            MemorySegment dest,
            long destOffset,
            MemorySegment a,
            long aOffset,
            MemorySegment b,
            long bOffset,
            long bytes);
}
