package dev.gda.ionic;

import dev.gda.api.QueuePairOptions;
import dev.gda.api.base.AbstractDevice;
import dev.gda.ring.RingFormat;
import dev.gda.ring.RingQueuePair;
import dev.gda.ring.Rings;

/** The sizes of ionic rings. */
final class IonicFormat implements RingFormat {
    /** What a 64-byte slot carries. */
    static final int INLINE_LIMIT = 32;

    @Override
    public String family() {
        return IonicQueuePair.FAMILY;
    }

    @Override
    public int inlineLimit() {
        return INLINE_LIMIT;
    }

    /** A doorbell carries a wrapped index, so one slot must stay free. */
    @Override
    public int sendEntries(int requests, int inlineBytes) {
        return requests + 1;
    }

    @Override
    public RingQueuePair newQueuePair(AbstractDevice device, Rings rings, QueuePairOptions options) {
        return new IonicQueuePair(device, rings, options);
    }
}
