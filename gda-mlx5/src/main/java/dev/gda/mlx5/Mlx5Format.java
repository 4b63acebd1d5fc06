package dev.gda.mlx5;

import dev.gda.api.QueuePairOptions;
import dev.gda.api.base.AbstractDevice;
import dev.gda.ring.RingFormat;
import dev.gda.ring.RingQueuePair;
import dev.gda.ring.Rings;

/** The sizes of mlx5 rings. */
final class Mlx5Format implements RingFormat {
    /** What a write of two blocks carries. */
    static final int INLINE_LIMIT = 92;

    @Override
    public String family() {
        return Mlx5QueuePair.FAMILY;
    }

    @Override
    public int inlineLimit() {
        return INLINE_LIMIT;
    }

    @Override
    public int sendEntries(int requests, int inlineBytes) {
        return requests * Mlx5QueuePair.blocksOfInlineWrite(inlineBytes);
    }

    @Override
    public RingQueuePair newQueuePair(AbstractDevice device, Rings rings, QueuePairOptions options) {
        return new Mlx5QueuePair(device, rings, options);
    }
}
