package dev.gda.ep.layout;

import static java.lang.foreign.ValueLayout.JAVA_INT;
import static java.lang.foreign.ValueLayout.JAVA_LONG_UNALIGNED;

import java.lang.foreign.MemorySegment;

/** The counts of one dispatch, as {@link WindowLayout#counts} holds them. */
public final class CountTable {
    private static final long NETWORK_BYTES = (long) WindowLayout.COUNT_NETWORK_BYTES * Integer.BYTES;

    private final WindowLayout layout;
    private final MemorySegment words;

    public CountTable(WindowLayout layout, MemorySegment words) {
        this.layout = layout;
        this.words = words;
    }

    public int rowsIn(int bucket, int source) {
        return rowsBefore(bucket, source + 1) - rowsBefore(bucket, source);
    }

    /** Returns how many of a bucket's rows came from ranks below {@code source}. */
    public int rowsBefore(int bucket, int source) {
        return get(tableIndex(bucket, source));
    }

    public void setRowsBefore(int bucket, int source, int rows) {
        set(tableIndex(bucket, source), rows);
    }

    public int filled(int bucket) {
        return rowsBefore(bucket, layout.ranks);
    }

    /** Returns the number of a bucket's first row among its owner's rows. */
    public int firstRow(int bucket) {
        return get(layout.firstRowsIndex() + bucket);
    }

    public void setFirstRow(int bucket, int row) {
        set(layout.firstRowsIndex() + bucket, row);
    }

    /** Returns the first of the rows that a source has in a bucket. */
    public int firstRowFrom(int bucket, int source) {
        return firstRow(bucket) + rowsBefore(bucket, source);
    }

    public int alignedExpertTokens(int localExpert) {
        return get((long) WindowLayout.COUNT_EXPERTS + layout.mostExperts + localExpert);
    }

    public void setExpertTokens(int localExpert, int tokens) {
        int multiple = layout.config.expertAlignment();
        set(WindowLayout.COUNT_EXPERTS + localExpert, tokens);
        set(WindowLayout.COUNT_EXPERTS + layout.mostExperts + localExpert, Math.ceilDiv(tokens, multiple) * multiple);
    }

    public long networkBytes() {
        return words.get(JAVA_LONG_UNALIGNED, NETWORK_BYTES);
    }

    public void setNetworkBytes(long bytes) {
        words.set(JAVA_LONG_UNALIGNED, NETWORK_BYTES, bytes);
    }

    public void add(long index, int value) {
        set(index, get(index) + value);
    }

    public void set(long index, int value) {
        words.setAtIndex(JAVA_INT, index, value);
    }

    public int get(long index) {
        return words.getAtIndex(JAVA_INT, index);
    }

    private long tableIndex(int bucket, int source) {
        return layout.firstRowsIndex() + (source + 1L) * layout.buckets + bucket;
    }
}
