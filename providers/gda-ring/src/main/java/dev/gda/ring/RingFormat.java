package dev.gda.ring;

import dev.gda.api.QueuePairOptions;

/** What one NIC family's rings hold, and the queue pair that writes them. */
public interface RingFormat {
    /** The most bytes in one request that every family's length field and every known NIC take. */
    long LARGEST_MESSAGE = 1L << 30;

    /** Returns the name of the family: mlx5, bnxt or ionic. */
    String family();

    /** Returns the most inline bytes worth their room in the ring. */
    int inlineLimit();

    /** Returns how deep a send ring must be for this many outstanding requests of any kind. */
    int sendEntries(int requests, int inlineBytes);

    /**
     * Makes a queue pair on the rings, and posts nothing.
     *
     * @throws dev.gda.api.GdaException if they have a shape that the family does not have
     */
    RingQueuePair newQueuePair(RingDevice device, Rings rings, QueuePairOptions options);
}
