package dev.gda.sim.nic;

import static java.lang.foreign.ValueLayout.JAVA_BYTE;
import static java.lang.foreign.ValueLayout.JAVA_INT_UNALIGNED;
import static java.lang.foreign.ValueLayout.JAVA_LONG_UNALIGNED;

import dev.gda.sim.queue.Sge;
import java.lang.foreign.MemorySegment;

/**
 * The header of what goes between two simulated NICs. They share a host, so it is in the host's byte order.
 *
 * @param type a request's kind, or one of the constants here
 * @param flags {@link #LAST} and {@link #OVERTAKES}
 * @param payload how many bytes follow
 * @param key the rkey, a send's immediate, or the status of a refusal
 * @param linger see {@code InFlightWqe.linger}
 * @param address the start of the whole request, or in a hello the target's token
 * @param length the length of the whole request, so that each packet is checked against all of it
 * @param operand an atomic's operand, in a hello the caller's token, and otherwise the payload's offset
 * @param expected what a compare-swap expects
 * @param direct over a {@code LocalLink}, the requester's memory for this piece of a write or for a whole read
 */
record Packet(
        int type,
        int flags,
        int payload,
        int key,
        int linger,
        long address,
        long length,
        long operand,
        long expected,
        Sge direct) {
    static final int BYTES = 72;
    static final int MOST_PAYLOAD = 16 * 1024;

    /** The most bytes that one packet stands for without carrying them. */
    static final int MOST_DIRECT = 256 * 1024;

    /** The most that one side handles in a cycle, so that other queue pairs and the lock get their turn. */
    static final int PER_CYCLE = 128;

    static final int HELLO = 100;
    static final int ANSWER = 101;
    static final int REFUSAL = 102;

    /** No more packets of this request or answer follow. */
    static final int LAST = 1;

    /** May take effect before earlier reads and atomics. */
    static final int OVERTAKES = 2;

    static Packet hello(long target, long caller) {
        return new Packet(HELLO, LAST, 0, 0, 0, target, 0, caller, 0, Sge.NONE);
    }

    static Packet answer(long offset, int payload, boolean last) {
        return new Packet(ANSWER, last ? LAST : 0, payload, 0, 0, 0, 0, offset, 0, Sge.NONE);
    }

    static Packet refusal(int status, int payload) {
        return new Packet(REFUSAL, LAST, payload, status, 0, 0, 0, 0, 0, Sge.NONE);
    }

    static Packet read(MemorySegment from, long at) {
        return new Packet(
                from.get(JAVA_BYTE, at),
                from.get(JAVA_BYTE, at + 1),
                from.get(JAVA_INT_UNALIGNED, at + 4),
                from.get(JAVA_INT_UNALIGNED, at + 8),
                from.get(JAVA_INT_UNALIGNED, at + 12),
                from.get(JAVA_LONG_UNALIGNED, at + 16),
                from.get(JAVA_LONG_UNALIGNED, at + 24),
                from.get(JAVA_LONG_UNALIGNED, at + 32),
                from.get(JAVA_LONG_UNALIGNED, at + 40),
                new Sge(
                        from.get(JAVA_LONG_UNALIGNED, at + 48),
                        from.get(JAVA_INT_UNALIGNED, at + 64),
                        from.get(JAVA_LONG_UNALIGNED, at + 56)));
    }

    void write(MemorySegment to, long at) {
        to.set(JAVA_BYTE, at, (byte) type);
        to.set(JAVA_BYTE, at + 1, (byte) flags);
        to.set(JAVA_INT_UNALIGNED, at + 4, payload);
        to.set(JAVA_INT_UNALIGNED, at + 8, key);
        to.set(JAVA_INT_UNALIGNED, at + 12, linger);
        to.set(JAVA_LONG_UNALIGNED, at + 16, address);
        to.set(JAVA_LONG_UNALIGNED, at + 24, length);
        to.set(JAVA_LONG_UNALIGNED, at + 32, operand);
        to.set(JAVA_LONG_UNALIGNED, at + 40, expected);
        to.set(JAVA_LONG_UNALIGNED, at + 48, direct.address());
        to.set(JAVA_LONG_UNALIGNED, at + 56, direct.length());
        to.set(JAVA_INT_UNALIGNED, at + 64, direct.key());
    }

    boolean isDirect() {
        return direct.length() > 0;
    }

    boolean has(int flag) {
        return (flags & flag) != 0;
    }
}
