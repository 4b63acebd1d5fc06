package dev.gda.bnxt;

import dev.gda.api.QueuePair;
import dev.gda.api.QueuePairOptions;
import dev.gda.api.base.AbstractDevice;
import dev.gda.ring.RingFormat;
import dev.gda.ring.RingQueuePair;
import dev.gda.ring.Rings;

/** The sizes of bnxt rings. */
final class BnxtFormat implements RingFormat {
    /** Every WQE then fits in four slots. */
    static final int INLINE_LIMIT = QueuePair.MESSAGE_LIMIT;

    /** The NIC needs room for 128 WQEs left unused, and one more tells a full ring from an empty one. */
    static final int RESERVED_REQUESTS = 129;

    @Override
    public String family() {
        return BnxtQueuePair.FAMILY;
    }

    @Override
    public int inlineLimit() {
        return INLINE_LIMIT;
    }

    @Override
    public int sendEntries(int requests, int inlineBytes) {
        return (requests + RESERVED_REQUESTS) * BnxtQueuePair.slotsOfInline(inlineBytes);
    }

    @Override
    public RingQueuePair newQueuePair(AbstractDevice device, Rings rings, QueuePairOptions options) {
        return new BnxtQueuePair(device, rings, options);
    }
}
