package dev.gda.ep.round;

import dev.gda.ep.layout.WindowLayout;

/** The kinds of signal that keep ranks in step. A context has one of each kind for each sender. */
public final class RoundSignals {
    /** The sender has begun this call. Its manifest, and what it wrote before, are visible. */
    public static final int ANNOUNCED = 0;

    /** One for each slot: the staging buffers that the receiver is to read have been filled. */
    public static final int RELAYED = 1;

    /** One for each slot: the sender's rows have arrived, and it reads no more of this call or an earlier one. */
    public static final int FINISHED = RELAYED + WindowLayout.SLOTS;

    public static final int KINDS = FINISHED + WindowLayout.SLOTS;

    private RoundSignals() {}
}
