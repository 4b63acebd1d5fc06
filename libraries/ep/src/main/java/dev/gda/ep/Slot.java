package dev.gda.ep;

import java.lang.foreign.MemorySegment;

/** The host buffers and the state of one of the two live handles. */
final class Slot {
    final int number;

    /** Where it starts in every rank's window. */
    final long start;

    final MemorySegment memory;
    final Manifest[] manifests;
    final Manifest own;
    final Received received;
    final TokenCounts counts;

    /** Depot 0. */
    final MemorySegment stagedRows;

    final MemorySegment stagedScales;

    /** The last call that used this slot. */
    long call;

    /** The call that dispatched its handle. */
    long round;

    /** Where the combine in progress puts its sums. */
    MemorySegment output = MemorySegment.NULL;

    Slot(int number, Layout layout, MemorySegment window, int me) {
        this.number = number;
        start = number * layout.slotBytes;
        memory = window.asSlice(start, layout.slotBytes);
        manifests = new Manifest[layout.ranks];
        int words = layout.config.maxTokens() * layout.config.topK() * Layout.CHOICE_WORDS;
        int[] othersChoices = new int[words];
        for (int rank = 0; rank < layout.ranks; rank++) {
            long offset = start + layout.manifests + rank * layout.manifestBytes;
            manifests[rank] = new Manifest(layout, window, offset, rank == me ? new int[words] : othersChoices);
        }
        own = manifests[me];
        received = new Received(layout, memory, me);
        counts = received.counts();
        stagedRows = memory.asSlice(layout.depotRows);
        stagedScales = memory.asSlice(layout.depotScales);
    }
}
