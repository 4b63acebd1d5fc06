package dev.gda.proxy.layout;

import dev.gda.proxy.CommandError;

/**
 * The bytes of a command ring and of its commands, for every producer: Java threads, C and GPU kernels. Numbers are
 * unsigned and little-endian. Any change to the meaning of a byte needs a new {@link #VERSION}.
 *
 * <p>Commands are numbered from 1. Command {@code s} lies in slot {@code (s - 1) mod slots}, and may be written once
 * {@code s - tail <= slots}. Producers share out the numbers by a counter of their own, which the proxy never sees.
 * They write the fields, then a release fence, then {@code s} into {@link #SEQUENCE}. Fields that an operation does not
 * use are not looked at, but the whole {@link #HEADER} word always is.
 */
public final class RingLayout {
    /** "GDAR". */
    public static final int MAGIC = 0x52414447;

    public static final int VERSION = 1;

    /** 4 bytes: {@link #MAGIC}. */
    public static final long RING_MAGIC = 0;
    /** 4 bytes: {@link #VERSION}. */
    public static final long RING_VERSION = 4;
    /** 4 bytes: the number of slots, a power of two. */
    public static final long RING_SLOTS = 8;
    /** 4 bytes: the number of queue pairs. */
    public static final long RING_QUEUE_PAIRS = 12;
    /** 4 bytes: the number of counters. */
    public static final long RING_COUNTERS = 16;
    /** 8 bytes: where the counters start. Each is 8 bytes, and only the proxy writes it. */
    public static final long RING_COUNTERS_OFFSET = 24;
    /** 8 bytes: where the slots start. */
    public static final long RING_COMMANDS_OFFSET = 32;
    /** 8 bytes, written by the proxy: how many commands it has posted or refused. Their slots are free. */
    public static final long RING_TAIL = 128;
    /** 8 bytes, written by the host or a producer: once it is not 0, every wait on the ring must end. */
    public static final long RING_ABORT = 256;
    /** 8 bytes, written by the proxy: the ring's first {@link #errorWord}, or 0. */
    public static final long RING_ERROR = 264;
    /** The start of the queue pairs' states, {@link #STATE_BYTES} each, written by the proxy. */
    public static final long RING_STATES = 384;

    public static final long STATE_BYTES = 16;
    /** 8 bytes: this ring's commands to this queue pair have completed, up to and including this number. */
    public static final long STATE_COMPLETED = 0;
    /** 8 bytes: 0, or an {@link #errorWord}. The completed word is then final, and later commands are dropped. */
    public static final long STATE_ERROR = 8;

    public static final long COMMAND_BYTES = 128;
    /** 8 bytes: the command's number, written last. */
    public static final long SEQUENCE = 0;
    /** 8 bytes: see {@link #header}. */
    public static final long HEADER = 8;
    /** 8 bytes. */
    public static final long REMOTE_ADDRESS = 16;
    /** 4 bytes: the remote key, or the immediate of a {@link #SEND}. */
    public static final long REMOTE_KEY = 24;
    /** 4 bytes. */
    public static final long LOCAL_KEY = 28;
    /** {@link #INLINE_BYTES} bytes. Placed so that a put of up to 32 bytes touches one cache line. */
    public static final long INLINE = 32;
    /** 8 bytes: a put's source, a get's destination, or where an atomic's old value goes. */
    public static final long LOCAL_ADDRESS = 80;
    /** 8 bytes: the length of a {@link #PUT} or {@link #GET}. */
    public static final long LENGTH = 88;
    /** 8 bytes: what an atomic adds or stores. */
    public static final long OPERAND = 96;
    /** 8 bytes: what a {@link #COMPARE_SWAP} expects. The 16 bytes after it are reserved. */
    public static final long COMPARE = 104;

    /**
     * A bit of the {@link #SEQUENCE} word, for a {@link #PUT_INLINE} of up to 8 bytes that needs no fence. It is written
     * as three stores of 16 bytes, in any order, each of which must land whole: the sequence word with the header, the
     * inline data with {@link #VALUE_STAMP}, and {@link #STAMPED_ADDRESS} with {@link #ADDRESS_STAMP}. Before it frees a
     * slot, the proxy clears the longer inline data that could pass for a later stamp.
     */
    public static final long STAMPED = 1L << 63;
    /** 8 bytes: the command's number times 65,536, plus the low half of the remote key. */
    public static final long VALUE_STAMP = 40;
    /** 8 bytes: the remote address. */
    public static final long STAMPED_ADDRESS = 48;
    /** 8 bytes: the command's number times 65,536, plus the high half of the remote key. */
    public static final long ADDRESS_STAMP = 56;

    public static final int INLINE_BYTES = 48;
    /** The tag of {@link #PUT_INLINE} and {@link #SEND}. Other operations have tag 0 and inline length 0. */
    public static final int INLINE_TAG = 0xd1;

    /** Does nothing, and completes once the commands before it have, without waiting for any after it. */
    public static final int NOP = 1;

    public static final int PUT = 2;
    public static final int PUT_INLINE = 3;
    public static final int GET = 4;
    public static final int ADD = 5;
    public static final int COMPARE_SWAP = 6;
    public static final int SEND = 7;

    /** A flag of atomics: put the old value at the local address. */
    public static final int FETCH_REQUIRED = 1;
    /** A flag: start only after earlier gets and atomics on this queue pair are done. */
    public static final int FENCE = 2;
    /** A flag: report this command without waiting for the rest of its batch. All are reported in the end. */
    public static final int REPORT = 4;

    /** The counter of a command that has none. Counter {@code i} is named by {@code i + 1}. */
    public static final int NO_COUNTER = 0;

    public static final int MAX_QUEUE_PAIRS = 0xffff;
    public static final int MAX_COUNTERS = 0xffff;
    public static final int MAX_SLOTS = 1 << 20;

    private RingLayout() {}

    /** Returns a header word: operation (byte 0), flags (1), queue pair (2, 3), counter (6, 7). */
    public static long header(int operation, int flags, int queuePair, int counter) {
        return (operation & 0xffL) | (flags & 0xffL) << 8 | (queuePair & 0xffffL) << 16 | (counter & 0xffffL) << 48;
    }

    /** Returns what to OR into a header whose data is inline: the tag (byte 4) and the length (5). */
    public static long inline(int bytes) {
        return (long) INLINE_TAG << 32 | (bytes & 0xffL) << 40;
    }

    /** Returns an error word: the code (byte 0), then the failed command's number, or 0 if none was outstanding. */
    public static long errorWord(long sequence, CommandError error) {
        return sequence << 8 | error.code();
    }

    public static long state(int queuePair) {
        return RING_STATES + queuePair * STATE_BYTES;
    }

    public static long countersOffset(int queuePairs) {
        return aligned(state(queuePairs));
    }

    public static long commandsOffset(int queuePairs, int counters) {
        return aligned(countersOffset(queuePairs) + (long) counters * Long.BYTES);
    }

    public static int operation(long header) {
        return (int) header & 0xff;
    }

    public static int flags(long header) {
        return (int) (header >>> 8) & 0xff;
    }

    public static int queuePair(long header) {
        return (int) (header >>> 16) & 0xffff;
    }

    public static int tag(long header) {
        return (int) (header >>> 32) & 0xff;
    }

    public static int inlineLength(long header) {
        return (int) (header >>> 40) & 0xff;
    }

    public static int counter(long header) {
        return (int) (header >>> 48);
    }

    private static long aligned(long offset) {
        return (offset + COMMAND_BYTES - 1) & -COMMAND_BYTES;
    }
}
