package dev.gda.shm.control;

import java.lang.foreign.MemorySegment;
import java.lang.foreign.ValueLayout;
import java.lang.invoke.VarHandle;

/** Ordered access to aligned 64-bit words that other processes share. */
public final class SharedWords {
    private static final VarHandle WORD = ValueLayout.JAVA_LONG.varHandle().withInvokeExactBehavior();

    private SharedWords() {}

    public static long acquire(MemorySegment memory, long offset) {
        return (long) WORD.getAcquire(memory, offset);
    }

    public static void release(MemorySegment memory, long offset, long value) {
        WORD.setRelease(memory, offset, value);
    }

    public static long fetchAdd(MemorySegment memory, long offset, long value) {
        return (long) WORD.getAndAdd(memory, offset, value);
    }

    public static long compareSwap(MemorySegment memory, long offset, long expected, long value) {
        return (long) WORD.compareAndExchange(memory, offset, expected, value);
    }
}
