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
 * Clears what a later lap would take for its stamps, such as long inline data, from the slots of commands that have
 * been taken. Call it before the release of the tail: that orders these stores before the next producer's.
 */
public static void clearLookalikes(long firstSlot, int slots, long first, int count) {
    for (int index = 0; index < count; index++) {
        long slot = SlotWords.of(firstSlot, slots, first + index);
        // Neither word is above their OR, and clearing in vain does no harm.
        long both = SlotWords.get(slot, RingLayout.VALUE_STAMP) | SlotWords.get(slot, RingLayout.ADDRESS_STAMP);
        if ((both >>> Short.SIZE) > first + index) {
            SlotWords.set(slot, RingLayout.VALUE_STAMP, 0);
            SlotWords.set(slot, RingLayout.ADDRESS_STAMP, 0);
        }
    }
}
}
