package dev.gda.ep.layout;

import dev.gda.ep.EpConfig;

/**
 * One source's way between two ranks that do not map each other. Its manifest and packed tokens go down, and their
 * results come back up. Both ends work out the same description. Offsets count from the start of a window, and each
 * buffer is there once for each slot.
 */
public final class PackedLink {
    public final int source;
    public final int upper;
    public final int lower;

    /** Its number among the upper rank's links downwards. */
    public final int number;

    /** If it leads to another host, it carries the tokens of all ranks there; if not, those of the lower rank. */
    public final boolean crosses;

    public final int level;

    /** Which link group of the manifest that is. */
    public final int group;

    /** Whether the lower rank adds up the results of a token. */
    public final boolean summed;

    /** Whether a token has one result, in the token's place. If not, it has up to {@link #mostTerms}, chunk by chunk. */
    public final boolean returnsByRow;

    public final int mostTerms;

    /** Whether the tokens are the lower rank's rows as they stand, and so can be put straight in their place. */
    public final boolean rowsInPlace;

    /** Whether its results can be put from where they lie. */
    public final boolean returnsInPlace;

    private final long rowBytes;
    private final long returnBytes;
    private final long upperRows;
    private final long lowerRows;
    private final long upperReturns;
    private final long lowerReturns;

    /** Takes its buffers from {@code ends}, which has the end of each rank's window so far. */
    PackedLink(WindowLayout layout, RankPlacement placement, int source, int lower, int number, long[] ends) {
        EpConfig config = layout.config;
        this.source = source;
        this.upper = placement.sender(source, lower);
        this.lower = lower;
        this.number = number;
        crosses = placement.host(upper) != placement.host(lower);
        level = crosses ? ManifestLayout.HOST_LEVEL : ManifestLayout.RANK_LEVEL;
        group = crosses ? layout.ranks + placement.host(lower) : lower;
        int served = crosses ? placement.ranksOnHostOf(lower) : 1;
        summed = crosses && config.sumWithinHost();
        returnsInPlace = served == 1 && !layout.byExpert;
        rowsInPlace = returnsInPlace && layout.scaleBytes == 0;
        returnsByRow = summed || returnsInPlace;
        mostTerms = returnsByRow ? 1 : layout.byExpert ? config.topK() : Math.min(config.topK(), served);

        long tokens = config.maxTokens();
        rowBytes = WindowLayout.aligned(tokens * layout.packedBytes);
        returnBytes = WindowLayout.aligned(tokens * mostTerms * Math.max(layout.tokenBytes, layout.gradientBytes()));
        upperRows = take(ends, upper, rowBytes);
        lowerRows = take(ends, lower, rowsInPlace ? 0 : rowBytes);
        upperReturns = take(ends, upper, returnBytes);
        lowerReturns = take(ends, lower, returnsInPlace ? 0 : returnBytes);
    }

    /** Returns where one of the two ends has the packed tokens. */
    public long rowsAt(int end, int slot) {
        return (end == upper ? upperRows : lowerRows) + slot * rowBytes;
    }

    public long returnsAt(int end, int slot) {
        return (end == upper ? upperReturns : lowerReturns) + slot * returnBytes;
    }

    private static long take(long[] ends, int rank, long bytes) {
        ends[rank] += WindowLayout.SLOTS * bytes;
        return ends[rank] - WindowLayout.SLOTS * bytes;
    }
}
