package dev.gda.ep.host;

import static java.lang.foreign.ValueLayout.JAVA_FLOAT;
import static java.lang.foreign.ValueLayout.JAVA_INT;
import static java.lang.foreign.ValueLayout.JAVA_LONG;

import dev.gda.ep.layout.RowLabels;
import dev.gda.ep.layout.WindowLayout;
import dev.gda.ep.numeric.NativeSegments;
import java.lang.foreign.MemorySegment;

/** Writes what goes with a received row: its source, and its ids and weights. */
final class Labeller {
    /** Shared rows are labelled so many at a time, since a segment's checks would cost more than the rest. */
    private static final int GATHERED_ROWS = 64;

    private final WindowLayout layout;
    private final int topK;
    private final int[] directRanks;
    private final Gathered[] gathered;

    /** The labels of consecutive rows on one rank. */
    private static final class Gathered {
        final int firstExpert;
        final int lastLocal;
        final int[] ids;
        final int[] weightBits;
        final int[] sources = new int[2 * GATHERED_ROWS];
        int endRow;
        int rows;

        Gathered(WindowLayout layout, int rank) {
            firstExpert = layout.owners.first(rank);
            lastLocal = layout.owners.count(rank) - 1;
            ids = new int[GATHERED_ROWS * layout.config.topK()];
            weightBits = new int[ids.length];
        }
    }

    Labeller(WindowLayout layout, int[] directRanks) {
        this.layout = layout;
        this.directRanks = directRanks;
        topK = layout.config.topK();
        gathered = new Gathered[layout.ranks];
        for (int rank : directRanks) {
            gathered[rank] = new Gathered(layout, rank);
        }
    }

    /** Until the next {@link #flush}, the source must stay the same and its tokens come in order. */
    void label(BufferSlot slot, int row, int source, Choices choices, int token, int choice) {
        int rank = choices.rank(choice);
        if (layout.byExpert) {
            NativeSegments.of(slot.labels[rank].sources).setAtIndex(JAVA_INT, 2L * row, source);
            NativeSegments.of(slot.labels[rank].sources).setAtIndex(JAVA_INT, 2L * row + 1, token);
            labelExpertsRow(slot.labels[rank], row, choices, token, choices.expert(choice));
            return;
        }
        Gathered to = gathered[rank];
        int at = to.rows * topK;
        for (int k = 0; k < topK; k++) {
            int local = choices.expert(token * topK + k) - to.firstExpert;
            int elsewhere = (local | (to.lastLocal - local)) >> 31;
            to.ids[at + k] = local | elsewhere;
            to.weightBits[at + k] = choices.weightBits(token * topK + k) & ~elsewhere;
        }
        to.sources[2 * to.rows] = source;
        to.sources[2 * to.rows + 1] = token;
        to.endRow = row + 1;
        if (++to.rows == GATHERED_ROWS) {
            write(to, slot.labels[rank]);
        }
    }

    void flush(BufferSlot slot) {
        for (int rank : directRanks) {
            if (gathered[rank].rows > 0) {
                write(gathered[rank], slot.labels[rank]);
            }
        }
    }

    /** A token that names an expert twice has one row there, with both weights. */
    private void labelExpertsRow(RowLabels labels, int row, Choices choices, int token, int expert) {
        float weight = -0f;
        int mask = 0;
        for (int k = 0; k < topK; k++) {
            boolean same = choices.expert(token * topK + k) == expert;
            weight += same ? Float.intBitsToFloat(choices.weightBits(token * topK + k)) : -0f;
            mask |= same ? 1 << k : 0;
        }
        NativeSegments.of(labels.rowWeights).setAtIndex(JAVA_FLOAT, row, weight);
        NativeSegments.of(labels.rowChoices).setAtIndex(JAVA_INT, row, mask);
    }

    private void write(Gathered from, RowLabels labels) {
        long firstRow = (long) from.endRow - from.rows;
        long first = firstRow * topK;
        int choices = from.rows * topK;
        if (layout.config.longIds()) {
            for (int i = 0; i < choices; i++) {
                NativeSegments.of(labels.ids).setAtIndex(JAVA_LONG, first + i, from.ids[i]);
            }
        } else {
            MemorySegment.copy(from.ids, 0, labels.ids, JAVA_INT, first * Integer.BYTES, choices);
        }
        MemorySegment.copy(from.weightBits, 0, labels.weights, JAVA_INT, first * Integer.BYTES, choices);
        MemorySegment.copy(from.sources, 0, labels.sources, JAVA_INT, 2 * firstRow * Integer.BYTES, 2 * from.rows);
        from.rows = 0;
    }
}
