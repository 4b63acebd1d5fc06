package dev.gda.api.os;

import static java.lang.foreign.ValueLayout.JAVA_BYTE;

import java.lang.foreign.MemorySegment;

/**
 * How the JVM meets a mapped file that is cut short. Its copy stops, and the thread gets an {@link InternalError} at some
 * later point. A load or store mostly does the same, but ends the JVM if its signal handler cannot decode the
 * instruction, as with a compare-swap. A C library's copy always ends it.
 */
public final class MappedFiles {
    private MappedFiles() {}

    /**
     * Returns false if a page is gone. An aligned word moves whole. This form of the copy runs the JVM's
     * own routine, which has a way out for a fault. A plain load is whatever instruction the JIT picks.
     */
    public static boolean copy(MemorySegment from, long fromOffset, MemorySegment to, long toOffset, long bytes) {
        try {
            MemorySegment.copy(from, JAVA_BYTE, fromOffset, to, JAVA_BYTE, toOffset, bytes);
            raiseFault();
            return true;
        } catch (InternalError cutShort) {
            return false;
        }
    }

    /** Throws the {@link InternalError} that an earlier access has earned this thread, if any. It takes some 20 ns. */
    public static void raiseFault() {
        // The JVM delivers it on return from a native method. This is a cheap one that the JIT does not replace.
        var _ = Thread.holdsLock(MappedFiles.class);
    }
}
