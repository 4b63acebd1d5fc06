package dev.gda.ep;

/** How received rows are laid out, and what combine computes, unless they are packed by expert. */
public enum EpMode {
    /**
     * A rank gets one row for each token that chose any of its experts, with no gaps, ordered by source rank and then
     * token. The experts' side applies the weights, and combine adds the ranks' rows in rank order.
     */
    THROUGHPUT,

    /**
     * Each expert has fixed slots, which fill from the first, ordered by source rank and then token. Combine adds the
     * experts' rows times their weights, in the order of the token's ids. Sending a dispatch waits for no other rank's
     * call.
     */
    LOW_LATENCY
}
