package dev.gda.ring;

import dev.gda.api.QueuePairOptions;
import dev.gda.api.base.AbstractDevice;

/** What one NIC family's rings hold, and the queue pair that writes them. Immutable. */
public interface RingFormat {
    /** The most bytes in one WQE that every family's length field and every known NIC take. */
    long LARGEST_MESSAGE = 1L << 30;

    /** Returns the name of the family, which is also that of its provider and its device header. */
    String family();

    /** Returns the most inline bytes worth their room in the ring. */
    int inlineLimit();

    /** Returns how deep a send ring must be for this many outstanding WQEs of any kind. */
    int sendEntries(int requests, int inlineBytes);

    /**
     * Makes a queue pair on the rings, and posts nothing.
     *
     * @throws dev.gda.api.GdaException if they have a shape that the family does not have
     */
    RingQueuePair newQueuePair(AbstractDevice device, Rings rings, QueuePairOptions options);
}
