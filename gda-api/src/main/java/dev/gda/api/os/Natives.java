package dev.gda.api.os;

import java.lang.foreign.MemorySegment;

/**
 * Tells the JIT that a segment is native. Inside the JDK, every access makes virtual calls on its segment, with one type
 * profile for the whole JVM: once any code has used a few kinds of array, they stay calls. After a test of the segment's
 * class they are field loads, whatever the profile says.
 */
public final class Natives {
    /** The class of native segments. Mapped files are of a subclass. */
    public static final Class<? extends MemorySegment> CLASS = MemorySegment.NULL.getClass();

    private Natives() {}

    /** Returns its argument, which must be native. */
    public static MemorySegment of(MemorySegment memory) {
        return CLASS.cast(memory);
    }

    /** As {@link #of}, but cheaper, for memory that must be of {@link #CLASS}. Call it before branching: C2 inlines no call that is rare. */
    public static MemorySegment known(MemorySegment memory) {
        if (memory.getClass() != CLASS) {
            throw new AssertionError(memory);
        }
        return memory;
    }
}
