package dev.gda.api.os;

import java.lang.foreign.MemorySegment;

/** Sleeps on a 32-bit word that processes share, and wakes the sleeper. The word cannot be freed during a call. */
public final class Futex {
    private static final MemorySegment SYSCALL = Libc.function("syscall");
    private static final int NUMBER = System.getProperty("os.arch", "").equals("amd64") ? 202 : 98;
    private static final int WAIT = 0;
    private static final int WAKE = 1;

    private Futex() {}

    /** Sleeps if the word still holds {@code expected}. It may return for no reason. */
    public static void await(MemorySegment word, int expected) {
        Libc.invokeHolding(word, SYSCALL, NUMBER, word.address(), WAIT, expected, 0, 0);
    }

    /** Wakes one sleeper. Change the word first. */
    public static void wake(MemorySegment word) {
        Libc.invokeHolding(word, SYSCALL, NUMBER, word.address(), WAKE, 1, 0, 0);
    }
}
