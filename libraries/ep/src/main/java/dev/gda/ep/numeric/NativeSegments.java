package dev.gda.ep.numeric;

import java.lang.foreign.MemorySegment;

/**
 * Tells the JIT that a segment is native. It otherwise goes by a profile that all code in the JVM shares, and once that
 * has seen a heap segment, it leaves type tests in every loop: that halves the speed of a vector loop.
 */
public final class NativeSegments {
    private static final Class<? extends MemorySegment> TYPE = MemorySegment.NULL.getClass();

    private NativeSegments() {}

    public static MemorySegment of(MemorySegment segment) {
        return TYPE.cast(segment);
    }
}
