package dev.gda.ep.host;

import dev.gda.ep.layout.RankPlacement;
import dev.gda.ep.layout.WindowLayout;
import java.util.Arrays;

/** Writes what goes with the received rows: sources, ids, weights and the experts' counts. */
final class Labeller {
    private final WindowLayout layout;
    private final RankPlacement placement;
    private final Router router;
    private final int topK;

    // Both have an entry for -1 first.
    private final int[] expertTokens;
    private final int[] expertsLastRow;

    // One source's labels, gathered here since a segment's checks would cost more than the rest.
    private final int[] ids;
    private final int[] weightBits;
    private final int[] sources;

    Labeller(WindowLayout layout, RankPlacement placement, Router router) {
        this.layout = layout;
        this.placement = placement;
        this.router = router;
        topK = layout.config.topK();
        expertTokens = new int[1 + layout.localExperts];
        expertsLastRow = new int[1 + layout.localExperts];
        int rows = layout.lowLatency ? 0 : layout.config.maxTokens();
        ids = new int[rows * topK];
        weightBits = new int[rows * topK];
        sources = new int[rows * 2];
    }

    /** Needs {@link Router#placeRows}. */
    void label(BufferSlot slot) {
        Arrays.fill(expertTokens, 0);
        Arrays.fill(expertsLastRow, -1);
        for (int source : placement.alive) {
            slot.manifests[source].loadChoices();
            if (layout.lowLatency) {
                labelExpertsRows(slot, source);
            } else {
                labelSharedRows(slot, source);
            }
        }
        for (int expert = 0; expert < layout.localExperts; expert++) {
            slot.counts.setExpertTokens(expert, expertTokens[expert + 1]);
        }
    }

    private void labelExpertsRows(BufferSlot slot, int source) {
        int tokens = slot.manifests[source].tokens();
        for (int token = 0; token < tokens; token++) {
            labelExpertsRows(slot, source, token);
        }
    }

    private void labelExpertsRows(BufferSlot slot, int source, int token) {
        Manifest manifest = slot.manifests[source];
        for (int choices = router.localChoices(manifest, token); choices != 0; choices &= choices - 1) {
            int k = Integer.numberOfTrailingZeros(choices);
            int row = router.row(slot, source, token, k);
            slot.labels.setSource(row, source, token);
            count(router.localExpert(manifest.expert(token, k)), row);
        }
    }

    /** A source's rows are consecutive, and in the order of its tokens. */
    private void labelSharedRows(BufferSlot slot, int source) {
        Manifest manifest = slot.manifests[source];
        int first = slot.counts.rowsBefore(placement.me, source);
        int tokens = manifest.tokens();
        int rows = 0;
        for (int token = 0; token < tokens; token++) {
            sources[2 * rows] = source;
            sources[2 * rows + 1] = token;
            rows += gather(manifest, token, rows, first + rows);
        }
        slot.labels.setLabels(first, rows, ids, weightBits, sources);
    }

    /** Returns 1 if the token has a row here. If not, it returns 0, and the next token overwrites the labels. */
    private int gather(Manifest manifest, int token, int gathered, int row) {
        int allElsewhere = -1;
        for (int k = 0; k < topK; k++) {
            int local = router.localExpert(manifest.expert(token, k));
            ids[gathered * topK + k] = local;
            weightBits[gathered * topK + k] = manifest.weightBits(token, k) & ~(local >> 31);
            allElsewhere &= local;
            count(local, row);
        }
        return ~allElsewhere >>> 31;
    }

    /** An expert's rows come in ascending order, and one that names it twice counts once. */
    private void count(int localExpert, int row) {
        expertTokens[localExpert + 1] += (expertsLastRow[localExpert + 1] - row) >>> 31;
        expertsLastRow[localExpert + 1] = row;
    }
}
