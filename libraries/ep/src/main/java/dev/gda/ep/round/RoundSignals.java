package dev.gda.ep.round;

import static dev.gda.ep.layout.WindowLayout.SLOTS;

/**
 * The kinds of signal that keep ranks in step. Each signal has one sender and only grows, so nothing is ever reset. The
 * first kinds have a signal for each rank, which holds the number of a call.
 */
public final class RoundSignals {
    /** The sender has begun this call. Its manifest, and its results if it is mapped, are visible. */
    public static final int ANNOUNCED = 0;

    /** One for each slot: the sender has passed on the manifests of the sources whose gateway it is. */
    public static final int RELAYED = 1;

    /** One for each slot: the sender has stored its rows, and reads no more of this call or an earlier one. */
    public static final int FINISHED = RELAYED + SLOTS;

    /** Only between GPUs: the sender makes no more calls. It holds the failing rank plus 1. */
    public static final int STOPPED = FINISHED + SLOTS;

    /** One for each slot and source: a link's tokens have arrived. It holds the call times the chunks, plus a chunk. */
    public static final int ROWS = STOPPED + 1;

    /** Likewise, for each slot and downward link: its results have. */
    public static final int RETURNS = ROWS + SLOTS;

    private RoundSignals() {}

    public static int returns(int ranks, int link, int slot) {
        return RETURNS * ranks + link * SLOTS + slot;
    }

    public static int count(int ranks, int mostLinks) {
        return returns(ranks, mostLinks, 0);
    }
}
