package dev.gda.ep;

import static java.lang.foreign.ValueLayout.JAVA_INT;

import java.lang.foreign.MemorySegment;
import java.util.Objects;

/**
 * How one dispatch spread its tokens. Every rank knows the counts between all ranks. This is a view, for the thread that
 * makes the calls: it shows a later dispatch once its handle is stale.
 */
public final class TokenCounts {
    // Indices of 4-byte words. After these come the local experts' counts, the same aligned, and then a table with a
    // line for each source and one more: how many rows of each bucket came from lower ranks.
    static final int TOKENS = 0;
    static final int RECEIVED = 1;
    static final int LOST_TOKENS = 2;
    static final int NETWORK_ROWS = 3;
    static final int EXPERTS = 4;

    private final Layout layout;
    private final MemorySegment words;
    private final int me;

    TokenCounts(Layout layout, MemorySegment words, int me) {
        this.layout = layout;
        this.words = words;
        this.me = me;
    }

    static long bytes(int ranks, int localExperts, int buckets) {
        return (EXPERTS + 2L * localExperts + (ranks + 1L) * buckets) * Integer.BYTES;
    }

    /** Returns how many tokens this rank dispatched. */
    public int tokens() {
        return get(TOKENS);
    }

    /** Returns how many rows this rank received. */
    public int receivedRows() {
        return get(RECEIVED);
    }

    /** Returns how many rows went from one rank to another, or to itself. */
    public int rowsBetween(int source, int destination) {
        Objects.checkIndex(source, layout.ranks);
        int first = Objects.checkIndex(destination, layout.ranks) * layout.localBuckets;
        int rows = 0;
        for (int bucket = first; bucket < first + layout.localBuckets; bucket++) {
            rows += rowsIn(bucket, source);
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
        return get(EXPERTS + Objects.checkIndex(localExpert, layout.localExperts));
    }

    /** Returns {@link #expertTokens} rounded up to the expert alignment. */
    public int alignedExpertTokens(int localExpert) {
        return get(EXPERTS + layout.localExperts + Objects.checkIndex(localExpert, layout.localExperts));
    }

    /** Returns how many of this rank's tokens chose an expert of a masked rank. */
    public int lostTokens() {
        return get(LOST_TOKENS);
    }

    /** Returns how many rows this rank's dispatch sent to other hosts. */
    public int networkRows() {
        return get(NETWORK_ROWS);
    }

    int rowsIn(int bucket, int source) {
        return rowsBefore(bucket, source + 1) - rowsBefore(bucket, source);
    }

    /** Returns how many of a bucket's rows came from ranks below {@code source}. */
    int rowsBefore(int bucket, int source) {
        return get(tableIndex(bucket, source));
    }

    void setRowsBefore(int bucket, int source, int rows) {
        set(tableIndex(bucket, source), rows);
    }

    void setExpertTokens(int localExpert, int tokens) {
        int multiple = layout.config.expertAlignment();
        set(EXPERTS + localExpert, tokens);
        set(EXPERTS + layout.localExperts + localExpert, Math.ceilDiv(tokens, multiple) * multiple);
    }

    void set(long index, int value) {
        words.setAtIndex(JAVA_INT, index, value);
    }

    private int get(long index) {
        return words.getAtIndex(JAVA_INT, index);
    }

    private long tableIndex(int bucket, int source) {
        return EXPERTS + 2L * layout.localExperts + (long) source * layout.buckets + bucket;
    }
}
