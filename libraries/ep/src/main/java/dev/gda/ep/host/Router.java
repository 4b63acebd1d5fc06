package dev.gda.ep.host;

import static dev.gda.ep.layout.ManifestLayout.CHOICE_EXPERT;
import static dev.gda.ep.layout.ManifestLayout.CHOICE_INDEX;
import static dev.gda.ep.layout.ManifestLayout.CHOICE_PLACE;
import static dev.gda.ep.layout.ManifestLayout.CHOICE_TERM;
import static dev.gda.ep.layout.ManifestLayout.CHOICE_WEIGHT;
import static dev.gda.ep.layout.ManifestLayout.CHOICE_WORDS;
import static dev.gda.ep.layout.ManifestLayout.CHOSEN;
import static dev.gda.ep.layout.ManifestLayout.EXPERT_LEVEL;
import static dev.gda.ep.layout.ManifestLayout.FLAG_BITS;
import static dev.gda.ep.layout.ManifestLayout.HOST_LEVEL;
import static dev.gda.ep.layout.ManifestLayout.LOST;
import static dev.gda.ep.layout.ManifestLayout.RANK_LEVEL;
import static java.lang.foreign.ValueLayout.JAVA_INT;
import static java.lang.foreign.ValueLayout.JAVA_INT_UNALIGNED;
import static java.lang.foreign.ValueLayout.JAVA_LONG_UNALIGNED;

import dev.gda.ep.EpConfig;
import dev.gda.ep.layout.RankPlacement;
import dev.gda.ep.layout.WindowLayout;
import dev.gda.ep.round.InputChecks;
import java.lang.foreign.MemorySegment;
import java.util.Arrays;
import java.util.stream.IntStream;
import org.jspecify.annotations.Nullable;

/** Turns a rank's ids into its manifest, and all ranks' totals into the place of every row. */
final class Router {
    private final WindowLayout layout;
    private final RankPlacement placement;
    private final int topK;
    private final int experts;
    private final int[] ids;
    private final int[] weightBits;
    private final int[] lostChoices;

    /** For -1 and each expert, the place word of a choice that is not its token's first anywhere. */
    private final int[] places;

    private final int[] groupTokens;
    private final int[] groupsLastToken;
    private final int[] terms;

    Router(WindowLayout layout, RankPlacement placement) {
        this.layout = layout;
        this.placement = placement;
        topK = layout.config.topK();
        experts = layout.config.experts();
        ids = new int[layout.config.maxTokens() * topK];
        weightBits = new int[ids.length];
        lostChoices = new int[layout.config.maxTokens()];
        places = IntStream.range(-1, experts).map(this::placeOf).toArray();
        groupTokens = new int[layout.manifest.groups];
        groupsLastToken = new int[layout.manifest.groups];
        terms = new int[layout.manifest.linkGroups];
    }

    /** Checks the ids and keeps them for {@link #writeManifest}, so that a caller who changes them does no harm. */
    void read(MemorySegment givenIds, @Nullable MemorySegment weights, int tokens) {
        EpConfig config = layout.config;
        int count = tokens * topK;
        if (!config.longIds()) {
            MemorySegment.copy(givenIds, JAVA_INT_UNALIGNED, 0, ids, 0, count);
        }
        for (int i = 0; i < count; i++) {
            long id = config.longIds() ? givenIds.getAtIndex(JAVA_LONG_UNALIGNED, i) : ids[i];
            if (id < -1 || id >= experts) {
                throw new IllegalArgumentException(InputChecks.badId(config, i / topK, i % topK, id));
            }
            ids[i] = (int) id;
        }
        if (weights == null) {
            Arrays.fill(weightBits, 0, count, Float.floatToRawIntBits(1));
        } else {
            MemorySegment.copy(weights, JAVA_INT_UNALIGNED, 0, weightBits, 0, count);
        }
    }

    void read(HostRouting kept, int tokens) {
        System.arraycopy(kept.ids, 0, ids, 0, tokens * topK);
        System.arraycopy(kept.weightBits, 0, weightBits, 0, tokens * topK);
    }

    void writeManifest(BufferSlot slot, int tokens) {
        Arrays.fill(groupTokens, 0);
        Arrays.fill(groupsLastToken, -1);
        int lostTokens = 0;
        for (int chunk = 0; chunk < layout.chunks.count(); chunk++) {
            Arrays.fill(terms, 0);
            int end = layout.chunks.firstToken(chunk + 1, tokens);
            for (int token = layout.chunks.firstToken(chunk, tokens); token < end; token++) {
                lostChoices[token] = writeChoices(slot.ownChoices.words, token);
                lostTokens += lostChoices[token] == 0 ? 0 : 1;
            }
            slot.own.endChunk(chunk, groupTokens, terms);
        }
        slot.own.setTotals(tokens, groupTokens, experts + layout.ranks);
        if (!placement.allMapped) {
            slot.own.store(slot.ownChoices);
        }
        MemorySegment.copy(lostChoices, 0, slot.labels[placement.me].lost, JAVA_INT, 0, tokens);
        slot.counts.set(WindowLayout.COUNT_TOKENS, tokens);
        slot.counts.set(WindowLayout.COUNT_LOST_TOKENS, lostTokens);
    }

    /** Needs all totals. A masked rank's are zeros. */
    void placeRows(BufferSlot slot) {
        int alignment = layout.config.expertAlignment();
        for (int rank = 0; rank < layout.ranks; rank++) {
            int first = 0;
            int received = 0;
            for (int bucket = layout.firstBucket(rank); bucket < layout.firstBucket(rank + 1); bucket++) {
                int rows = 0;
                for (int source = 0; source < layout.ranks; source++) {
                    rows += slot.manifests[source].total(layout.byExpert ? bucket : experts + bucket);
                    slot.counts.setRowsBefore(bucket, source + 1, rows);
                }
                slot.counts.setFirstRow(bucket, first);
                first += layout.fixedRows > 0 ? layout.fixedRows : Math.ceilDiv(rows, alignment) * alignment;
                received += rows;
            }
            if (rank == placement.me) {
                slot.counts.set(WindowLayout.COUNT_RECEIVED, received);
            }
        }
        int firstExpert = layout.owners.first(placement.me);
        for (int local = layout.owners.count(placement.me) - 1; local >= 0; local--) {
            int tokens = 0;
            for (Manifest manifest : slot.manifests) {
                tokens += manifest.total(firstExpert + local);
            }
            slot.counts.setExpertTokens(local, tokens);
        }
    }

    /** Returns the row, on its expert's rank, of a source's choice. */
    int row(BufferSlot slot, int source, Choices choices, int choice) {
        int bucket = layout.byExpert ? choices.expert(choice) : choices.rank(choice);
        return slot.counts.firstRowFrom(bucket, source) + choices.index(layout.bucketLevel(), choice);
    }

    private int placeOf(int expert) {
        if (expert < 0) {
            return 0;
        }
        int rank = layout.owners.rankOf(expert);
        return placement.peer(rank) == RankPlacement.NONE ? LOST : rank << FLAG_BITS | CHOSEN;
    }

    /** Returns the choices that were lost. */
    private int writeChoices(int[] words, int token) {
        int lost = 0;
        for (int k = 0; k < topK; k++) {
            int choice = token * topK + k;
            int at = choice * CHOICE_WORDS;
            int place = places[ids[choice] + 1];
            if ((place & CHOSEN) != 0) {
                int rank = place >>> FLAG_BITS;
                place |= count(words, at, EXPERT_LEVEL, ids[choice], token);
                place |= count(words, at, RANK_LEVEL, experts + rank, token);
                if (!placement.allMapped) {
                    int host = layout.ranks + placement.host(rank);
                    int results = layout.byExpert ? 1 : place >>> RANK_LEVEL & 1;
                    place |= count(words, at, HOST_LEVEL, experts + host, token);
                    words[at + CHOICE_TERM + RANK_LEVEL] = terms[rank];
                    words[at + CHOICE_TERM + HOST_LEVEL] = terms[host];
                    terms[rank] += results;
                    terms[host] += results;
                }
            }
            lost |= Integer.signum(place & LOST) << k;
            words[at + CHOICE_EXPERT] = ids[choice];
            words[at + CHOICE_WEIGHT] = weightBits[choice];
            words[at + CHOICE_PLACE] = place;
        }
        return lost;
    }

    /** Counts a token once in a group, with no branch, and returns the level's flag if this choice is the first there. */
    private int count(int[] words, int at, int level, int group, int token) {
        int first = (groupsLastToken[group] - token) >>> 31;
        groupsLastToken[group] = token;
        groupTokens[group] += first;
        words[at + CHOICE_INDEX + level] = groupTokens[group] - 1;
        return first << level;
    }
}
