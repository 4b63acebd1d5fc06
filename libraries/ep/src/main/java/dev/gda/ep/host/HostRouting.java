package dev.gda.ep.host;

import dev.gda.ep.EpConfig;
import dev.gda.ep.round.HandleTable;
import dev.gda.ep.round.KeptRouting;

/** A kept routing on the Java heap. */
public final class HostRouting {
    final KeptRouting state;
    final int[] ids;
    final int[] weightBits;

    /** The call that first dispatched it. */
    long round;

    HostRouting(EpConfig config, HandleTable handles) {
        state = new KeptRouting(handles);
        ids = new int[config.maxTokens() * config.topK()];
        weightBits = new int[ids.length];
    }
}
