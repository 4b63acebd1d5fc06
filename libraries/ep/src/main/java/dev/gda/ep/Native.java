package dev.gda.ep;

import java.lang.foreign.MemorySegment;

/**
 * Tells the JIT that a segment is native. It otherwise goes by a profile that all code in the JVM shares, and once that
 * has seen a heap segment, it leaves type tests in every loop: that halves the speed of a vector loop.
 */
final class Native {
    private static final Class<? extends MemorySegment> TYPE = MemorySegment.NULL.getClass();

    private Native() {}

    static MemorySegment of(MemorySegment segment) {
        return TYPE.cast(segment);
    }
}
