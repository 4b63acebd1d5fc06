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
    private final MemorySegment sources;
    private final MemorySegment lost;

    Received(WindowLayout layout, MemorySegment slot, int me) {
        this.layout = layout;
        this.me = me;

        table = new CountTable(layout, slot.asSlice(layout.counts));
        counts = new TokenCounts(layout, table, me);
        rows = slot.asSlice(layout.rows, layout.rowCapacity * layout.rowBytes);
        scales = slot.asSlice(layout.scales, layout.rowCapacity * layout.scaleBytes);
        results = slot.asSlice(layout.results, layout.rowCapacity * layout.tokenBytes);
        RowLabels labels = new RowLabels(layout, slot);
        ids = labels.ids.asReadOnly();
        weights = labels.weights.asReadOnly();
        sources = labels.sources;
        lost = labels.lost;
    }

    public TokenCounts counts() {
        return counts;
    }

    /** Returns the rows, {@code hidden} elements each. Unless they are FP8, experts may overwrite them with results. */
    public MemorySegment rows() {
        return rows;
    }

    /** Returns {@link Fp8#scalesPerRow} floats for each row; empty without FP8. */
    public MemorySegment scales() {
        return scales;
    }

    /** Returns the buffer for the experts' results, row for row, which combine takes without a copy. */
    public MemorySegment combineBuffer() {
        return results;
    }

    /** Returns each row's {@link #localExpert}s, in 32 or 64 bits; empty in low-latency mode. Read-only. */
    public MemorySegment expertIds() {
        return ids;
    }

    /** Returns each row's {@link #weight}s; empty in low-latency mode. Read-only. */
    public MemorySegment weights() {
        return weights;
    }

    /** In low-latency mode, returns the first of an expert's {@link TokenCounts#expertTokens} rows. */
    public int firstRow(int localExpert) {
        return layout.firstRowOfExpert(localExpert);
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
        if (layout.lowLatency) {
            throw new IllegalStateException("Rows come with ids and weights only in THROUGHPUT mode");
        }
        return (long) checkRow(row) * layout.config.topK() + Objects.checkIndex(k, layout.config.topK());
    }

    private int checkRow(int row) {
        int bucket = me * layout.localBuckets + Objects.checkIndex(row, layout.rowCapacity) / layout.rowsPerBucket;
        int filled = table.rowsBefore(bucket, layout.ranks);
        if (row % layout.rowsPerBucket >= filled) {
            throw new IndexOutOfBoundsException("Row " + row + " was not received: only " + filled
                    + " rows were, from row " + layout.firstRow(bucket) + " on");
        }
        return row;
    }
}
