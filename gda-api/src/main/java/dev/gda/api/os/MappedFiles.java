package dev.gda.api.os;

import java.lang.foreign.MemorySegment;
import java.lang.foreign.ValueLayout;

/**
 * How the JVM meets a mapped file that is cut short. A load, store or copy past its end goes on as if it had worked, and
 * the thread gets an {@link InternalError} at some later point. A compare-swap there, or a C library's copy, ends the
 * JVM.
 */
public final class MappedFiles {
    private MappedFiles() {}

    /** Copies 2, 4 or 8 bytes with one load and one store, which the JVM survives. Returns false if a page is gone. */
    static boolean copyWord(MemorySegment from, long fromOffset, MemorySegment to, long toOffset, int bytes) {
        try {
            long word = switch (bytes) {
                case Short.BYTES -> from.get(ValueLayout.JAVA_SHORT_UNALIGNED, fromOffset);
                case Integer.BYTES -> from.get(ValueLayout.JAVA_INT_UNALIGNED, fromOffset);
                default -> from.get(ValueLayout.JAVA_LONG_UNALIGNED, fromOffset);
            };
            raiseFault();
            switch (bytes) {
                case Short.BYTES -> to.set(ValueLayout.JAVA_SHORT_UNALIGNED, toOffset, (short) word);
                case Integer.BYTES -> to.set(ValueLayout.JAVA_INT_UNALIGNED, toOffset, (int) word);
                default -> to.set(ValueLayout.JAVA_LONG_UNALIGNED, toOffset, word);
            }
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
