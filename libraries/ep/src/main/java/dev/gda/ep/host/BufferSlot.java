package dev.gda.ep.host;

import dev.gda.ep.layout.CountTable;
import dev.gda.ep.layout.RowLabels;
import dev.gda.ep.layout.WindowLayout;
import java.lang.foreign.MemorySegment;

/** The host buffers and the state of one of the two live handles. */
final class BufferSlot {
    final int number;

    /** Where it starts in every rank's window. */
    final long start;

    final MemorySegment memory;
    final Manifest[] manifests;
    final Manifest own;
    final RowLabels labels;
    final CountTable counts;

    /** Staging buffer 0. */
    final MemorySegment stagedRows;

    final MemorySegment stagedScales;

    /** The last call that used this slot. */
    long call;

    /** The call that dispatched its handle. */
    long round;

    /** Where the combine in progress puts its sums. */
    MemorySegment output = MemorySegment.NULL;

    BufferSlot(int number, WindowLayout layout, MemorySegment window, int me) {
        this.number = number;
        start = number * layout.slotBytes;
        memory = window.asSlice(start, layout.slotBytes);
        manifests = new Manifest[layout.ranks];
        int words = layout.config.maxTokens() * layout.config.topK() * WindowLayout.CHOICE_WORDS;
        int[] othersChoices = new int[words];
        for (int rank = 0; rank < layout.ranks; rank++) {
            long offset = start + layout.manifests + rank * layout.manifestBytes;
            manifests[rank] = new Manifest(layout, window, offset, rank == me ? new int[words] : othersChoices);
        }
        own = manifests[me];
        labels = new RowLabels(layout, memory);
        counts = new CountTable(layout, memory.asSlice(layout.counts));
        stagedRows = memory.asSlice(layout.stagingRows);
        stagedScales = memory.asSlice(layout.stagingScales);
    }
}
