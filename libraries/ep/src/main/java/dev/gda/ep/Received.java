package dev.gda.ep;

import static java.lang.foreign.ValueLayout.JAVA_FLOAT;
import static java.lang.foreign.ValueLayout.JAVA_INT;
import static java.lang.foreign.ValueLayout.JAVA_LONG;

import dev.gda.ep.layout.CountTable;
import dev.gda.ep.layout.RowLabels;
import dev.gda.ep.layout.WindowLayout;
import java.lang.foreign.MemorySegment;
import java.util.Objects;

/**
 * What one dispatch brought to this rank. This is a view of the library's buffers: it shows a later dispatch once its
 * handle is stale. Each segment has room for the worst case, and rows that were not received hold junk. Any thread may
 * use the segments from the end of the dispatch until the handle's next call.
 */
public final class Received {
    private final WindowLayout layout;
    private final int me;
    private final CountTable table;
    private final TokenCounts counts;
    private final MemorySegment rows;
    private final MemorySegment scales;
    private final MemorySegment results;
    private final MemorySegment ids;
    private final MemorySegment weights;
    private final MemorySegment rowWeights;
    private final MemorySegment sources;
    private final MemorySegment lost;

    Received(WindowLayout layout, MemorySegment slot, int me) {
        this.layout = layout;
        this.me = me;

        table = new CountTable(layout, slot.asSlice(layout.counts));
        counts = new TokenCounts(layout, table, me);
        rows = slot.asSlice(layout.rows, layout.rowCapacity * layout.rowBytes);
        scales = slot.asSlice(layout.scales, layout.allScaleBytes);
        results = slot.asSlice(layout.results, layout.rowCapacity * layout.tokenBytes);
        RowLabels labels = new RowLabels(layout, slot);
        ids = labels.ids.asReadOnly();
        weights = labels.weights.asReadOnly();
        rowWeights = labels.rowWeights.asReadOnly();
        sources = labels.sources;
        lost = labels.lost;
    }

    public TokenCounts counts() {
        return counts;
    }

    /** Returns the rows, {@link EpConfig#rowBytes} each. If they are of the token type, experts may overwrite them with results. */
    public MemorySegment rows() {
        return rows;
    }

    /** Returns {@link EpConfig#scaleBytes} for each row: row after row, or in columns of {@link #scaleStride}. */
    public MemorySegment scales() {
        return scales;
    }

    /**
     * With column-major scales, returns the 4-byte words from one column to the next: a multiple of 4. Fixed slots have
     * such a matrix for each expert, and other layouts one for all rows.
     */
    public long scaleStride() {
        return layout.scaleStride;
    }

    /** Returns where in {@link #scales} one of the bytes of a row's scales lies. */
    public long scaleOffset(int row, int scaleByte) {
        return layout.scaleOffset(
                Objects.checkIndex(row, layout.rowCapacity), Objects.checkIndex(scaleByte, layout.scaleBytes));
    }

    /** Returns the buffer for the experts' results, row for row, which combine takes without a copy. */
    public MemorySegment combineBuffer() {
        return results;
    }

    /** Returns each row's {@link #localExpert}s, in 32 or 64 bits; empty if rows go by expert. Read-only. */
    public MemorySegment expertIds() {
        return ids;
    }

    /** Returns each row's {@link #weight}s; empty if rows go by expert. Read-only. */
    public MemorySegment weights() {
        return weights;
    }

    /** If rows go by expert, returns each row's {@link #rowWeight}; else it is empty. Read-only. */
    public MemorySegment rowWeights() {
        return rowWeights;
    }

    /** If rows go by expert, returns the weight that dispatch gave a row's token for its expert. */
    public float rowWeight(int row) {
        layout.requireRowsByExpert();
        return rowWeights.getAtIndex(JAVA_FLOAT, checkRow(row));
    }

    /** If rows go by expert, returns the first of an expert's {@link TokenCounts#expertTokens} rows. */
    public int firstRow(int localExpert) {
        layout.requireRowsByExpert();
        return table.firstRow(layout.owners.first(me) + Objects.checkIndex(localExpert, layout.owners.count(me)));
    }

    /** In throughput mode, returns a row's choice {@code k} among this rank's experts, or -1 for any other. */
    public int localExpert(int row, int k) {
        long index = choice(row, k);
        return layout.config.longIds() ? (int) ids.getAtIndex(JAVA_LONG, index) : ids.getAtIndex(JAVA_INT, index);
    }

    /** In throughput mode, returns the weight of a row's choice {@code k}, or 0 if that is no expert of this rank. */
    public float weight(int row, int k) {
        return weights.getAtIndex(JAVA_FLOAT, choice(row, k));
    }

    public int sourceRank(int row) {
        return sources.getAtIndex(JAVA_INT, 2L * checkRow(row));
    }

    /** Returns the number that a row's token has on its source rank. */
    public int sourceToken(int row) {
        return sources.getAtIndex(JAVA_INT, 2L * checkRow(row) + 1);
    }

    /** For one of this rank's own tokens, returns a mask whose bit k is set if choice k lives on a masked rank. */
    public int lostChoices(int token) {
        return lost.getAtIndex(JAVA_INT, Objects.checkIndex(token, counts.tokens()));
    }

    private long choice(int row, int k) {
        if (layout.byExpert) {
            throw new IllegalStateException(
                    "Rows come with ids and weights only in THROUGHPUT mode, unless they are packed by expert");
        }
        return (long) checkRow(row) * layout.config.topK() + Objects.checkIndex(k, layout.config.topK());
    }

    private int checkRow(int row) {
        Objects.checkIndex(row, layout.rowCapacity);
        // The last bucket that starts at or before the row.
        int bucket = layout.firstBucket(me);
        int end = layout.firstBucket(me + 1);
        if (bucket == end) {
            throw new IndexOutOfBoundsException("Row " + row + " was not received: this rank has no experts");
        }
        while (end - bucket > 1) {
            int middle = (bucket + end) >>> 1;
            if (table.firstRow(middle) <= row) {
                bucket = middle;
            } else {
                end = middle;
            }
        }
        if (row - table.firstRow(bucket) >= table.filled(bucket)) {
            throw new IndexOutOfBoundsException("Row " + row + " was not received: only " + table.filled(bucket)
                    + " rows were, from row " + table.firstRow(bucket) + " on");
        }
        return row;
    }
}
