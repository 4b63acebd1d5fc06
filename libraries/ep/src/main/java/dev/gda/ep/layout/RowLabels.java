package dev.gda.ep.layout;

import static java.lang.foreign.ValueLayout.JAVA_INT;
import static java.lang.foreign.ValueLayout.JAVA_LONG;

import dev.gda.ep.numeric.NativeSegments;
import java.lang.foreign.MemorySegment;

/** What comes with one slot's received rows: their ids, weights and sources, and this rank's own lost choices. */
public final class RowLabels {
    public final MemorySegment ids;
    public final MemorySegment weights;
    public final MemorySegment sources;
    public final MemorySegment lost;

    private final WindowLayout layout;

    public RowLabels(WindowLayout layout, MemorySegment slot) {
        this.layout = layout;
        ids = slot.asSlice(layout.ids, layout.receivedChoices * layout.idBytes);
        weights = slot.asSlice(layout.weights, layout.receivedChoices * Float.BYTES);
        sources = slot.asSlice(layout.sources);
        lost = slot.asSlice(layout.lost);
    }

    public void setLostChoices(int token, int mask) {
        NativeSegments.of(lost).setAtIndex(JAVA_INT, token, mask);
    }

    public void setSource(int row, int rank, int token) {
        NativeSegments.of(sources).setAtIndex(JAVA_INT, 2L * row, rank);
        NativeSegments.of(sources).setAtIndex(JAVA_INT, 2L * row + 1, token);
    }

    public void setLabels(int firstRow, int count, int[] localExperts, int[] weightBits, int[] sourcesAndTokens) {
        long first = (long) firstRow * layout.config.topK();
        int choices = count * layout.config.topK();
        if (layout.config.longIds()) {
            for (int i = 0; i < choices; i++) {
                NativeSegments.of(ids).setAtIndex(JAVA_LONG, first + i, localExperts[i]);
            }
        } else {
            MemorySegment.copy(localExperts, 0, ids, JAVA_INT, first * Integer.BYTES, choices);
        }
        MemorySegment.copy(weightBits, 0, weights, JAVA_INT, first * Integer.BYTES, choices);
        MemorySegment.copy(sourcesAndTokens, 0, sources, JAVA_INT, 2L * firstRow * Integer.BYTES, 2 * count);
    }
}
