package dev.gda.api.os;

import java.lang.foreign.MemorySegment;
import java.lang.foreign.ValueLayout;
import java.lang.invoke.VarHandle;

/**
 * Guards against a mapped file that is cut short. A load, store or copy past its end goes on as if it had worked, and
 * the thread gets an {@link InternalError} at some later point. A compare-swap there, or a C library's copy, ends the
 * JVM.
 */
public final class MappedFiles {
    private static final VarHandle BYTE = ValueLayout.JAVA_BYTE.varHandle().withInvokeExactBehavior();

    private MappedFiles() {}

    /** Tells whether the memory may be a file's. The library's own mappings of files are known by being read-only. */
    public static boolean mayShrink(MemorySegment memory) {
        return memory.isMapped() || memory.isReadOnly();
    }

    /** Tells whether the file still has this byte's page, and so all before it. */
    public static boolean reaches(MemorySegment memory, long offset) {
        try {
            // The JIT drops a load whose value goes nowhere.
            callNative((byte) BYTE.getOpaque(memory, offset) == 0 ? BYTE : MappedFiles.class);
            return true;
        } catch (InternalError cutShort) {
            return false;
        }
    }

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
        callNative(BYTE);
    }

    /** The JVM delivers the error on return from a native method. This is a cheap one that the JIT does not replace. */
    private static void callNative(Object any) {
        var _ = Thread.holdsLock(any);
    }
}
