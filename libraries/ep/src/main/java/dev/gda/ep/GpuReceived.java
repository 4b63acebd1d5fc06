package dev.gda.ep;

import dev.gda.ep.layout.CountTable;
import dev.gda.ep.layout.WindowLayout;
import dev.gda.gpu.GpuBuffer;
import java.lang.foreign.MemorySegment;
import java.util.Objects;

/**
 * Where a dispatch leaves what it brings to this rank, laid out as in {@link Received}. Work that follows the dispatch on
 * its stream sees the contents. The addresses depend only on whether the dispatch was an odd or an even one. Any thread
 * may use this.
 */
@SuppressWarnings("exports") // gda-gpu is optional, so whoever uses this requires it
public final class GpuReceived {
    private final WindowLayout layout;
    private final int me;
    private final GpuBuffer rows;
    private final GpuBuffer scales;
    private final GpuBuffer results;
    private final GpuBuffer ids;
    private final GpuBuffer weights;
    private final GpuBuffer rowWeights;
    private final GpuBuffer firstRows;
    private final GpuBuffer sources;
    private final GpuBuffer lost;
    private final GpuBuffer counts;
    private final GpuBuffer receivedRows;
    private final GpuBuffer expertTokens;
    private final GpuBuffer alignedExpertTokens;

    GpuReceived(WindowLayout layout, GpuBuffer slot, int me) {
        this.layout = layout;
        this.me = me;
        long capacity = layout.rowCapacity;
        long experts = (long) layout.owners.count(me) * Integer.BYTES;
        rows = slot.slice(layout.rows, capacity * layout.rowBytes);
        scales = slot.slice(layout.scales, layout.allScaleBytes);
        results = slot.slice(layout.results, capacity * layout.tokenBytes);
        ids = slot.slice(layout.ids, layout.receivedChoices * layout.idBytes);
        weights = slot.slice(layout.weights, layout.receivedChoices * Float.BYTES);
        rowWeights = slot.slice(layout.rowWeights, layout.expertRows * Float.BYTES);
        sources = slot.slice(layout.sources, capacity * 2 * Integer.BYTES);
        lost = slot.slice(layout.lost, (long) layout.config.maxTokens() * Integer.BYTES);
        counts = slot.slice(layout.counts, layout.countBytes);
        receivedRows = counts.slice(WindowLayout.COUNT_RECEIVED * Integer.BYTES, Integer.BYTES);
        expertTokens = counts.slice(WindowLayout.COUNT_EXPERTS * Integer.BYTES, experts);
        alignedExpertTokens =
                counts.slice(((long) WindowLayout.COUNT_EXPERTS + layout.mostExperts) * Integer.BYTES, experts);
        firstRows = counts.slice(
                (layout.firstRowsIndex() + layout.firstBucket(me)) * Integer.BYTES, layout.byExpert ? experts : 0);
    }

    /** Copies the counts to the host. Call {@link GpuExpertParallel#check} first. */
    public TokenCounts readCounts() {
        MemorySegment words = MemorySegment.ofArray(new int[Math.toIntExact(counts.size() / Integer.BYTES)]);
        counts.copyTo(words);
        return new TokenCounts(layout, new CountTable(layout, words), me);
    }

    /** See {@link Received#rows}. */
    public GpuBuffer rows() {
        return rows;
    }

    /** See {@link Received#scales}. */
    public GpuBuffer scales() {
        return scales;
    }

    /** See {@link Received#scaleStride}. */
    public long scaleStride() {
        return layout.scaleStride;
    }

    /** See {@link Received#rowWeights}. */
    public GpuBuffer rowWeights() {
        return rowWeights;
    }

    /** See {@link Received#combineBuffer}. */
    public GpuBuffer combineBuffer() {
        return results;
    }

    /** See {@link Received#expertIds}. */
    public GpuBuffer expertIds() {
        return ids;
    }

    /** See {@link Received#weights}. */
    public GpuBuffer weights() {
        return weights;
    }

    /** Returns two ints for each row: its source rank, and its token's number there. */
    public GpuBuffer sources() {
        return sources;
    }

    /** Returns an int for each of this rank's own tokens: see {@link Received#lostChoices}. */
    public GpuBuffer lostChoices() {
        return lost;
    }

    /** Returns one int: {@link TokenCounts#receivedRows}. */
    public GpuBuffer receivedRows() {
        return receivedRows;
    }

    /** Returns an int for each local expert: {@link TokenCounts#expertTokens}. */
    public GpuBuffer expertTokens() {
        return expertTokens;
    }

    /** Returns an int for each local expert: {@link TokenCounts#alignedExpertTokens}. */
    public GpuBuffer alignedExpertTokens() {
        return alignedExpertTokens;
    }

    /** If rows go by expert, returns an int for each local expert: {@link Received#firstRow}. Else it is empty. */
    public GpuBuffer firstRows() {
        return firstRows;
    }

    /** Returns the first of an expert's fixed slots. */
    public int firstRow(int localExpert) {
        layout.requireRowsByExpert();
        if (layout.fixedRows == 0) {
            throw new IllegalStateException("Where packed rows start only the GPU knows. Read firstRows() there.");
        }
        return Objects.checkIndex(localExpert, layout.owners.count(me)) * layout.fixedRows;
    }
}
