package dev.gda.ep.host;

import dev.gda.ep.layout.CountTable;
import dev.gda.ep.layout.RowLabels;
import dev.gda.ep.layout.WindowLayout;
import dev.gda.ep.round.CallKind;
import java.lang.foreign.MemorySegment;
import java.util.Arrays;
import java.util.function.IntFunction;

/** The host buffers and the state of one of the two live handles. */
final class BufferSlot {
    final int number;

    /** Where it starts in every rank's window. */
    final long start;

    final MemorySegment memory;
    final Manifest[] manifests;
    final Manifest own;
    final Choices ownChoices;
    final CountTable counts;
    final MemorySegment stagedRows;
    final MemorySegment stagedScales;

    /** Those of each rank that is mapped. */
    final RowLabels[] labels;

    /** The last call that used this slot, and what it was. */
    long call;

    CallKind kind = CallKind.DISPATCH;

    /** The call that first dispatched its handle's routing. */
    long round;

    // Of the dispatch in progress: this rank's tokens as they travel, and how many chunks its links have already.
    MemorySegment rows = MemorySegment.NULL;
    MemorySegment scales = MemorySegment.NULL;
    int packedChunks;

    /** Where the combine in progress puts its sums. */
    MemorySegment output = MemorySegment.NULL;

    BufferSlot(int number, WindowLayout layout, IntFunction<MemorySegment> windows, int me) {
        this.number = number;
        start = number * layout.slotBytes;
        MemorySegment window = windows.apply(me);
        memory = window.asSlice(start, layout.slotBytes);
        manifests = new Manifest[layout.ranks];
        Arrays.setAll(
                manifests,
                rank -> new Manifest(layout, window, start + layout.manifests + rank * layout.manifestBytes));
        own = manifests[me];
        ownChoices = new Choices(layout.config.maxTokens(), layout.config.topK());
        labels = new RowLabels[layout.ranks];
        for (int rank = 0; rank < layout.ranks; rank++) {
            if (windows.apply(rank).byteSize() > 0) {
                labels[rank] = new RowLabels(layout, windows.apply(rank).asSlice(start));
            }
        }
        counts = new CountTable(layout, memory.asSlice(layout.counts));
        stagedRows = memory.asSlice(layout.stagedRows);
        stagedScales = memory.asSlice(layout.stagedScales);
    }

    /** Lets go of the caller's memory. */
    void endCall() {
        rows = MemorySegment.NULL;
        scales = MemorySegment.NULL;
        output = MemorySegment.NULL;
    }
}
