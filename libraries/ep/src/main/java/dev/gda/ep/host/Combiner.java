package dev.gda.ep.host;

import static java.lang.foreign.ValueLayout.JAVA_INT;
import static java.lang.foreign.ValueLayout.JAVA_INT_UNALIGNED;

import dev.gda.api.os.Memmove;
import dev.gda.ep.TokenType;
import dev.gda.ep.layout.Chunks;
import dev.gda.ep.layout.Links;
import dev.gda.ep.layout.ManifestLayout;
import dev.gda.ep.layout.PackedLink;
import dev.gda.ep.layout.RankPlacement;
import dev.gda.ep.layout.WindowLayout;
import dev.gda.ep.numeric.RowSum;
import dev.gda.ep.numeric.RowSums;
import dev.gda.ep.numeric.SumTerms;
import dev.gda.ep.round.CallKind;
import java.lang.foreign.MemorySegment;

/**
 * Brings results back the way that their tokens came, and sums them. Whoever handed a token out reads the mapped ranks'
 * results where they lie. A gateway packs them for its link, each by itself unless the link is {@link PackedLink#summed}.
 */
final class Combiner {
    private final Exchange exchange;
    private final Router router;
    private final WindowLayout layout;
    private final RankPlacement placement;
    private final Links links;
    private final Chunks chunks;
    private final Choices fedChoices;
    private final MemorySegment window;
    private final int[] readers;
    private final SumTerms terms;
    private final RowSum tokenSum;
    private final RowSum gradientSum = RowSums.of(TokenType.FLOAT);
    private final int topK;
    private final int firstBucket;
    private final int endBucket;

    /** {@code fedChoices} is scratch for those of other sources. */
    Combiner(Exchange exchange, Router router, Choices fedChoices) {
        this.exchange = exchange;
        this.router = router;
        this.fedChoices = fedChoices;
        layout = exchange.layout;
        placement = exchange.placement;
        links = exchange.links;
        chunks = layout.chunks;
        window = exchange.window(placement.me);
        readers = exchange.plan.readersOfResults();
        topK = layout.config.topK();
        terms = new SumTerms(layout.byExpert ? topK : Math.min(topK, layout.ranks));
        tokenSum = RowSums.of(layout.config.tokenType());
        firstBucket = layout.firstBucket(placement.me);
        endBucket = layout.firstBucket(placement.me + 1);
    }

    /** Returns how many rows the experts' results must have, up to the last that was received. */
    int resultRows(BufferSlot slot) {
        for (int bucket = endBucket - 1; bucket >= firstBucket; bucket--) {
            if (slot.counts.filled(bucket) > 0) {
                return slot.counts.firstRowFrom(bucket, layout.ranks);
            }
        }
        return 0;
    }

    boolean isInPlace(BufferSlot slot, MemorySegment results) {
        return results.isNative() && layout.holdsResultsAt(results.address() - slot.memory.address());
    }

    void send(BufferSlot slot, MemorySegment results) {
        exchange.announce(slot, stage(slot, results));
        collect(slot, 2);
        // If a rank has made another call, the receive half finds that on all, before any waits for these results.
        boolean sources = exchange.plan.awaitsSources(slot.kind);
        if (!(sources || exchange.plan.relays)
                || exchange.awaitFirstHand(slot, sources ? links.firstHand : placement.neighbours)) {
            collect(slot, 1);
        }
    }

    void receive(BufferSlot slot) {
        exchange.awaitAnnounced(slot);
        collect(slot, 0);
        exchange.finish(slot);
        exchange.awaitFinished(slot, readers); // the caller may now overwrite its results
    }

    /** Returns where in the slot the results then lie. */
    private long stage(BufferSlot slot, MemorySegment results) {
        boolean gradients = slot.kind == CallKind.COMBINE_GRADIENTS;
        if (!gradients && isInPlace(slot, results)) {
            return results.address() - slot.memory.address();
        }
        long area = gradients ? layout.gradients : layout.results;
        long bytes = resultBytes(slot);
        for (int bucket = firstBucket; bucket < endBucket; bucket++) {
            int first = slot.counts.firstRow(bucket);
            int rows = slot.counts.filled(bucket);
            if (gradients && layout.byExpert) {
                widenGradients(slot, results, first, first + rows);
            } else if (rows > 0) {
                MemorySegment.copy(results, first * bytes, slot.memory, area + first * bytes, rows * bytes);
            }
        }
        return area;
    }

    /** An expert's row has one gradient. Among zeros, at the place of its choice, it can be summed like any other. */
    private void widenGradients(BufferSlot slot, MemorySegment gradients, int first, int end) {
        for (long row = first; row < end; row++) {
            int mask = slot.labels[placement.me].rowChoices.getAtIndex(JAVA_INT, row);
            int bits = gradients.getAtIndex(JAVA_INT_UNALIGNED, row);
            for (int k = 0; k < topK; k++) {
                slot.memory.set(JAVA_INT, layout.gradients + (row * topK + k) * Float.BYTES, bits & -(mask >>> k & 1));
            }
        }
    }

    private void collect(BufferSlot slot, int tier) {
        for (int chunk = 0; chunk < chunks.count(); chunk++) {
            for (int feed = links.firstFeed(tier); feed < links.firstFeed(tier + 1); feed++) {
                collectChunk(slot, feed, chunk);
            }
        }
    }

    private void collectChunk(BufferSlot slot, int feed, int chunk) {
        int source = links.sourceOf(feed);
        Manifest manifest = slot.manifests[source];
        int first = chunks.firstToken(chunk, manifest.tokens());
        int end = chunks.firstToken(chunk + 1, manifest.tokens());
        for (PackedLink link : links.down) {
            if (link.source == source && returnsIn(manifest, link, chunk) > 0) {
                exchange.awaitReturns(slot, link, chunk);
            }
        }
        if (feed == 0) {
            for (int token = first; token < end; token++) {
                collectToken(slot, 0, token, first);
            }
            return;
        }
        PackedLink link = links.up[feed - 1];
        long bytes = resultBytes(slot);
        long skipped =
                bytes * (link.returnsByRow ? manifest.rowsBefore(chunk, link.group) : (long) first * link.mostTerms);
        long from = link.returnsAt(placement.me, slot.number);
        if (link.returnsInPlace) {
            from = slot.start + slot.own.resultsAt() + slot.counts.firstRowFrom(placement.me, source) * bytes;
        } else {
            manifest.load(fedChoices, first, end);
            for (int token = first; token < end; token++) {
                collectToken(slot, feed, token, first);
            }
        }
        int returns = returnsIn(manifest, link, chunk);
        if (returns > 0) {
            long to = link.returnsAt(link.upper, slot.number);
            exchange.putReturns(slot, feed, chunk, to + skipped, from + skipped, returns * bytes);
        }
    }

    /** Sums a token's results into the output, or into its feed's link; or copies each there. */
    private void collectToken(BufferSlot slot, int feed, int token, int firstOfChunk) {
        Choices choices = feed == 0 ? slot.ownChoices : fedChoices;
        int source = links.sourceOf(feed);
        long bytes = resultBytes(slot);
        long to = token * bytes;
        terms.clear();
        int flag = layout.byExpert ? ManifestLayout.CHOSEN : 1 << ManifestLayout.RANK_LEVEL;
        for (int rest = choices.having(flag, token); rest != 0; rest &= rest - 1) {
            int k = Integer.numberOfTrailingZeros(rest);
            int choice = token * topK + k;
            int rank = choices.rank(choice);
            int hop = links.hops[feed][rank];
            if (hop >= 0 && links.down[hop].summed) {
                if (choices.isFirstAt(ManifestLayout.HOST_LEVEL, choice)) {
                    long from = returnAt(slot, links.down[hop], choices, choice, firstOfChunk);
                    terms.add(layout.ranks + topK + placement.host(rank), window, from, 1);
                }
            } else if (hop != Links.NOT_SERVED) {
                MemorySegment memory = hop >= 0 ? window : exchange.window(rank);
                long from = hop >= 0
                        ? returnAt(slot, links.down[hop], choices, choice, firstOfChunk)
                        : slot.start
                                + slot.manifests[rank].resultsAt()
                                + router.row(slot, source, choices, choice) * bytes;
                to = feed == 0 ? to : returnAt(slot, links.up[feed - 1], choices, choice, firstOfChunk);
                if (feed > 0 && !links.up[feed - 1].summed) {
                    Memmove.copyOut(memory, from, window, to, bytes);
                } else if (slot.kind != CallKind.COMBINE_GRADIENTS || choices.isFirstAt(layout.bucketLevel(), choice)) {
                    terms.add(layout.byExpert ? k : rank, memory, from, weightOf(slot, source, choices, choice));
                }
            }
        }
        MemorySegment target = feed == 0 ? slot.output : window;
        if (terms.count == 1 && terms.weights[0] == 1) {
            MemorySegment.copy(terms.memory[0], terms.offsets[0], target, to, bytes);
        } else if (feed == 0 || terms.count > 0) {
            boolean gradients = slot.kind == CallKind.COMBINE_GRADIENTS;
            (gradients ? gradientSum : tokenSum).into(target, to, terms, 0, gradients ? topK : layout.config.hidden());
        }
    }

    private float weightOf(BufferSlot slot, int source, Choices choices, int choice) {
        if (slot.kind == CallKind.COMBINE_WEIGHTED) {
            return slot.manifests[source].weight(choice);
        }
        return slot.kind == CallKind.COMBINE && layout.byExpert ? Float.intBitsToFloat(choices.weightBits(choice)) : 1;
    }

    private long returnAt(BufferSlot slot, PackedLink link, Choices choices, int choice, int firstOfChunk) {
        long place = link.returnsByRow
                ? choices.index(link.level, choice)
                : (long) firstOfChunk * link.mostTerms + choices.term(link.level, choice);
        return link.returnsAt(placement.me, slot.number) + place * resultBytes(slot);
    }

    private static int returnsIn(Manifest manifest, PackedLink link, int chunk) {
        return link.returnsByRow
                ? manifest.rowsBefore(chunk + 1, link.group) - manifest.rowsBefore(chunk, link.group)
                : manifest.terms(chunk, link.group);
    }

    private long resultBytes(BufferSlot slot) {
        return slot.kind == CallKind.COMBINE_GRADIENTS ? layout.gradientBytes() : layout.tokenBytes;
    }
}
