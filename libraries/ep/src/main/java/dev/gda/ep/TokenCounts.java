package dev.gda.ep;

import dev.gda.ep.layout.CountTable;
import dev.gda.ep.layout.WindowLayout;
import java.util.Objects;

/**
 * How one dispatch spread its tokens. Every rank knows the counts between all ranks. This is a view, for the thread that
 * makes the calls: it shows a later dispatch once its handle is stale.
 */
public final class TokenCounts {
    private final WindowLayout layout;
    final CountTable table;
    private final int me;

    TokenCounts(WindowLayout layout, CountTable table, int me) {
        this.layout = layout;
        this.table = table;
        this.me = me;
    }

    /** Returns how many tokens this rank dispatched. */
    public int tokens() {
        return table.get(WindowLayout.COUNT_TOKENS);
    }

    /** Returns how many rows this rank received. */
    public int receivedRows() {
        return table.get(WindowLayout.COUNT_RECEIVED);
    }

    /** Returns how many rows went from one rank to another, or to itself. */
    public int rowsBetween(int source, int destination) {
        Objects.checkIndex(source, layout.ranks);
        int end = layout.firstBucket(Objects.checkIndex(destination, layout.ranks) + 1);
        int rows = 0;
        for (int bucket = layout.firstBucket(destination); bucket < end; bucket++) {
            rows += table.rowsIn(bucket, source);
        }
        return rows;
    }

    public int rowsTo(int rank) {
        return rowsBetween(me, rank);
    }

    public int rowsFrom(int rank) {
        return rowsBetween(rank, me);
    }

    /** Returns how many tokens, of all ranks, chose one of this rank's experts. */
    public int expertTokens(int localExpert) {
        return table.get(WindowLayout.COUNT_EXPERTS + Objects.checkIndex(localExpert, layout.owners.count(me)));
    }

    /** Returns {@link #expertTokens} rounded up to the expert alignment. */
    public int alignedExpertTokens(int localExpert) {
        return table.alignedExpertTokens(Objects.checkIndex(localExpert, layout.owners.count(me)));
    }

    /** Returns how many of this rank's tokens chose an expert of a masked rank. */
    public int lostTokens() {
        return table.get(WindowLayout.COUNT_LOST_TOKENS);
    }

    /** Returns how many rows this rank's dispatch sent to other hosts. */
    public int networkRows() {
        return table.get(WindowLayout.COUNT_NETWORK_ROWS);
    }

    /** Returns how many bytes this rank sent to other hosts in the handle's latest call, labels included. */
    public long networkBytes() {
        return table.networkBytes();
    }

    /** Returns how many requests that call made to ranks that are not mapped. A put and its signal count as one. */
    public int requests() {
        return table.get(WindowLayout.COUNT_REQUESTS);
    }
}
