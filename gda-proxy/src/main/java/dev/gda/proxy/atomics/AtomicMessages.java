package dev.gda.proxy.atomics;

/**
 * What proxies that emulate atomics send each other. Immediates from {@link #RESERVED} to {@code RESERVED + 255} are
 * theirs; a user's message with such a number follows an {@link #ESCAPE}. Payloads are four little-endian 8-byte words.
 */
public final class AtomicMessages {
    public static final int RESERVED = 0xa70c1c00;
    public static final int ADD = RESERVED + 1;
    public static final int FETCH_ADD = RESERVED + 2;
    public static final int COMPARE_SWAP = RESERVED + 3;
    public static final int FETCH_COMPARE_SWAP = RESERVED + 4;
    public static final int REPLY = RESERVED + 5;
    static final int ESCAPE = RESERVED + 6;

    public static final int BYTES = 32;

    // An atomic.
    static final long TOKEN = 0;
    static final long ADDRESS = 8;
    public static final long OPERAND = 16;
    public static final long COMPARE = 24;

    // A reply: how many atomics have been applied in all; the old value of the last, which is the only one since the
    // previous reply that may have fetched; how many user messages have been consumed; why the next atomic was refused.
    static final long APPLIED = 0;
    static final long OLD_VALUE = 8;
    static final long CONSUMED = 16;
    static final long REFUSAL = 24;

    static final int NOT_REFUSED = 0;
    static final int OUTSIDE_REGIONS = 1;
    static final int MISALIGNED = 2;
    static final int GPU_MEMORY = 3;

    /** The most atomics that await a reply, which bounds what the target must remember. A power of two. */
    public static final int WINDOW = 128;

    private AtomicMessages() {}

    static boolean isReserved(int immediate) {
        return (immediate & ~0xff) == RESERVED;
    }

    static boolean fetches(int kind) {
        return kind == FETCH_ADD || kind == FETCH_COMPARE_SWAP;
    }

    /** Returns an atomic's place in the {@link #WINDOW}. */
    static int slot(long atomic) {
        return (int) atomic & (WINDOW - 1);
    }
}
