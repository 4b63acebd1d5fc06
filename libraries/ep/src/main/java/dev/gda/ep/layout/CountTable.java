package dev.gda.ep.layout;

import static java.lang.foreign.ValueLayout.JAVA_INT;

import java.lang.foreign.MemorySegment;

/** The counts of one dispatch, as {@link WindowLayout#counts} holds them. */
public final class CountTable {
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

    public void setExpertTokens(int localExpert, int tokens) {
        int multiple = layout.config.expertAlignment();
        set(WindowLayout.COUNT_EXPERTS + localExpert, tokens);
        set(WindowLayout.COUNT_EXPERTS + layout.localExperts + localExpert, Math.ceilDiv(tokens, multiple) * multiple);
    }

    public void set(long index, int value) {
        words.setAtIndex(JAVA_INT, index, value);
    }

    public int get(long index) {
        return words.getAtIndex(JAVA_INT, index);
    }

    private long tableIndex(int bucket, int source) {
        return WindowLayout.COUNT_EXPERTS + 2L * layout.localExperts + (long) source * layout.buckets + bucket;
    }
}
