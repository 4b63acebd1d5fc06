package dev.gda.ep.host;

import static java.lang.foreign.ValueLayout.JAVA_INT_UNALIGNED;
import static java.lang.foreign.ValueLayout.JAVA_LONG_UNALIGNED;

import dev.gda.ep.EpConfig;
import dev.gda.ep.layout.RankPlacement;
import dev.gda.ep.layout.WindowLayout;
import dev.gda.ep.round.InputChecks;
import java.lang.foreign.MemorySegment;
import java.util.Arrays;
import java.util.stream.IntStream;

/**
 * Turns a rank's ids into its manifest, and all ranks' manifests into the place of every row. Routing is random to a
 * branch predictor, so the loops over a token's choices use masks and tables, in which -1 has an entry too.
 */
final class Router {
    private final WindowLayout layout;
    private final RankPlacement placement;
    private final int topK;
    private final int[] experts;
    private final int[] weightBits;
    private final int[] bucketRows;
    private final int[] bucketsLastToken;
    private final int[] localOfExpert;
    private final long[] ranksLastVisit;
    private long visits;

    Router(WindowLayout layout, RankPlacement placement) {
        this.layout = layout;
        this.placement = placement;
        topK = layout.config.topK();
        experts = new int[layout.config.maxTokens() * topK];
        weightBits = new int[experts.length];
        bucketRows = new int[layout.buckets];
        bucketsLastToken = new int[layout.buckets];
        localOfExpert = IntStream.range(-1, layout.config.experts())
                .map(expert -> layout.rankOf(expert) == placement.me ? expert % layout.localExperts : -1)
                .toArray();
        ranksLastVisit = new long[1 + layout.ranks];
    }

    /** Checks the ids and keeps them for {@link #writeManifest}, so that a caller who changes them does no harm. */
    void readIds(MemorySegment ids, int tokens) {
        EpConfig config = layout.config;
        for (int i = 0; i < tokens * topK; i++) {
            long id = config.longIds() ? ids.getAtIndex(JAVA_LONG_UNALIGNED, i) : ids.getAtIndex(JAVA_INT_UNALIGNED, i);
            if (id < -1 || id >= config.experts()) {
                throw new IllegalArgumentException(InputChecks.badId(config, i / topK, i % topK, id));
            }
            experts[i] = (int) id;
        }
    }

    void writeManifest(BufferSlot slot, MemorySegment weights, int tokens) {
        Arrays.fill(bucketRows, 0);
        Arrays.fill(bucketsLastToken, -1);
        MemorySegment.copy(weights, JAVA_INT_UNALIGNED, 0, weightBits, 0, tokens * topK);
        int lostTokens = 0;
        for (int token = 0; token < tokens; token++) {
            int lost = writeChoices(slot.own, token);
            slot.labels.setLostChoices(token, lost);
            lostTokens += lost == 0 ? 0 : 1;
        }
        for (int bucket = 0; bucket < layout.buckets; bucket++) {
            slot.own.setRowsIn(bucket, bucketRows[bucket]);
        }
        slot.own.setTokens(tokens);
        slot.own.storeChoices();
        slot.counts.set(WindowLayout.COUNT_TOKENS, tokens);
        slot.counts.set(WindowLayout.COUNT_LOST_TOKENS, lostTokens);
    }

    /** Needs all manifests. A masked rank's is all zeros. */
    void placeRows(BufferSlot slot) {
        int received = 0;
        for (int bucket = 0; bucket < layout.buckets; bucket++) {
            int rows = 0;
            for (int source = 0; source < layout.ranks; source++) {
                rows += slot.manifests[source].rowsIn(bucket);
                slot.counts.setRowsBefore(bucket, source + 1, rows);
            }
            received += layout.ownerOf(bucket) == placement.me ? rows : 0;
        }
        slot.counts.set(WindowLayout.COUNT_RECEIVED, received);
    }

    /** Returns the row, on its expert's rank, of a source's choice that has an expert. */
    int row(BufferSlot slot, int source, int token, int k) {
        Manifest manifest = slot.manifests[source];
        int bucket = layout.bucketOf(manifest.expert(token, k));
        return layout.firstRow(bucket) + slot.counts.rowsBefore(bucket, source) + manifest.index(token, k);
    }

    /** Returns an expert's number on this rank, or -1 if it is none or another rank's. */
    int localExpert(int expert) {
        return localOfExpert[expert + 1];
    }

    /** Returns a mask of a token's choices that have an expert. */
    int validChoices(Manifest manifest, int token) {
        int valid = 0;
        for (int k = 0; k < topK; k++) {
            valid |= ~manifest.expert(token, k) >>> 31 << k;
        }
        return valid;
    }

    /** Returns a mask of the choices that are a token's first on their rank. */
    int firstChoices(Manifest manifest, int token) {
        long visit = ++visits;
        ranksLastVisit[0] = visit;
        int first = 0;
        for (int k = 0; k < topK; k++) {
            int rank = layout.rankOf(manifest.expert(token, k));
            first |= Long.signum(visit - ranksLastVisit[rank + 1]) << k;
            ranksLastVisit[rank + 1] = visit;
        }
        return first;
    }

    /** Returns a mask of a token's choices whose expert is on this rank. */
    int localChoices(Manifest manifest, int token) {
        int local = 0;
        for (int k = 0; k < topK; k++) {
            local |= ~localExpert(manifest.expert(token, k)) >>> 31 << k;
        }
        return local;
    }

    /** Returns the choices that were lost. */
    private int writeChoices(Manifest own, int token) {
        int lost = 0;
        for (int k = 0; k < topK; k++) {
            int expert = experts[token * topK + k];
            int index = -1;
            if (expert >= 0 && placement.peer(layout.rankOf(expert)) == RankPlacement.NONE) {
                lost |= 1 << k;
                expert = -1;
            } else if (expert >= 0) {
                int bucket = layout.bucketOf(expert);
                bucketRows[bucket] += Integer.signum(token - bucketsLastToken[bucket]);
                bucketsLastToken[bucket] = token;
                index = bucketRows[bucket] - 1;
            }
            own.setChoice(token, k, expert, index, weightBits[token * topK + k]);
        }
        return lost;
    }
}
