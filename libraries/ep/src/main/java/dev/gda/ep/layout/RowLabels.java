package dev.gda.ep.layout;

import java.lang.foreign.MemorySegment;

/** What comes with the rows of one slot on one rank, and that rank's own lost choices. */
public final class RowLabels {
    public final MemorySegment ids;
    public final MemorySegment weights;
    public final MemorySegment rowWeights;
    public final MemorySegment rowChoices;
    public final MemorySegment sources;
    public final MemorySegment lost;

    public RowLabels(WindowLayout layout, MemorySegment slot) {
        ids = slot.asSlice(layout.ids, layout.receivedChoices * layout.idBytes);
        weights = slot.asSlice(layout.weights, layout.receivedChoices * Float.BYTES);
        rowWeights = slot.asSlice(layout.rowWeights, layout.expertRows * Float.BYTES);
        rowChoices = slot.asSlice(layout.rowChoices, layout.expertRows * Integer.BYTES);
        sources = slot.asSlice(layout.sources);
        lost = slot.asSlice(layout.lost);
    }
}
