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
    private final WindowLayout layout;
    private final int topK;

    Labeller(WindowLayout layout) {
        this.layout = layout;
        topK = layout.config.topK();
    }

    void label(RowLabels labels, int row, int source, Choices choices, int token, int choice) {
        NativeSegments.of(labels.sources).setAtIndex(JAVA_INT, 2L * row, source);
        NativeSegments.of(labels.sources).setAtIndex(JAVA_INT, 2L * row + 1, token);
        if (layout.byExpert) {
            labelExpertsRow(labels, row, choices, token, choices.expert(choice));
        } else {
            labelSharedRow(labels, row, choices, token, choices.rank(choice));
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

    private void labelSharedRow(RowLabels labels, int row, Choices choices, int token, int rank) {
        MemorySegment ids = NativeSegments.of(labels.ids);
        MemorySegment weights = NativeSegments.of(labels.weights);
        int first = layout.owners.first(rank);
        int last = layout.owners.count(rank) - 1;
        long at = (long) row * topK;
        for (int k = 0; k < topK; k++) {
            int local = choices.expert(token * topK + k) - first;
            int elsewhere = (local | (last - local)) >> 31;
            if (layout.idBytes == Long.BYTES) {
                ids.setAtIndex(JAVA_LONG, at + k, local | elsewhere);
            } else {
                ids.setAtIndex(JAVA_INT, at + k, local | elsewhere);
            }
            weights.setAtIndex(JAVA_INT, at + k, choices.weightBits(token * topK + k) & ~elsewhere);
        }
    }
}
