package dev.gda.proxy.ring;

import dev.gda.proxy.layout.RingLayout;

/** Takes in a {@link RingLayout#STAMPED} command, whose three pieces may arrive in any order. Proxy thread only. */
public final class Stamps {
    private static final int HALF = 0xffff;

    private Stamps() {}

    /** Once the whole of this command is there, rewrites it in the usual form and returns true. */
    public static boolean tryUnpack(RingBuffer ring, long sequence) {
        long slot = ring.slot(sequence);
        // Each acquire keeps the read of its piece's other word behind it.
        long number = ring.acquire(slot + RingLayout.SEQUENCE);
        long first = ring.acquire(slot + RingLayout.VALUE_STAMP);
        long second = ring.acquire(slot + RingLayout.ADDRESS_STAMP);
        long expected = sequence << Short.SIZE;
        if (number != (sequence | RingLayout.STAMPED) || (first & ~HALF) != expected || (second & ~HALF) != expected) {
            return false;
        }
        ring.set(slot + RingLayout.REMOTE_ADDRESS, ring.get(slot + RingLayout.STAMPED_ADDRESS));
        ring.set(slot + RingLayout.REMOTE_KEY, (first & HALF) | (second & HALF) << Short.SIZE);
        return true;
    }

    /**
     * Clears a taken command's long inline data where a later lap would take it for its stamps. Call it before the release
     * of the tail, which orders these stores before the next producer's.
     */
    public static void clearLookalikes(RingBuffer ring, long sequence) {
        ring.set(ring.slot(sequence) + RingLayout.VALUE_STAMP, 0);
        ring.set(ring.slot(sequence) + RingLayout.ADDRESS_STAMP, 0);
    }
}
