package dev.gda.ep.host;

import static java.lang.foreign.ValueLayout.JAVA_BYTE;
import static java.lang.foreign.ValueLayout.JAVA_INT;
import static java.lang.foreign.ValueLayout.JAVA_INT_UNALIGNED;

import dev.gda.ep.EpConfig;
import dev.gda.ep.Fp8;
import dev.gda.ep.layout.Chunks;
import dev.gda.ep.layout.Links;
import dev.gda.ep.layout.PackedLink;
import dev.gda.ep.layout.RankPlacement;
import dev.gda.ep.layout.RowLabels;
import dev.gda.ep.layout.WindowLayout;
import java.lang.foreign.MemorySegment;
import org.jspecify.annotations.Nullable;

/**
 * Moves tokens to their experts. Whoever holds a token stores it in its rows on the mapped ranks, once the counts have
 * come, and packs it for the links to the others. That goes span by span, so that the links are busy meanwhile.
 */
final class Dispatcher {
    private static final int TO_ROWS = 1;
    private static final int TO_LINKS = 2;

    private final Exchange exchange;
    private final Router router;
    private final Labeller labeller;
    private final WindowLayout layout;
    private final RankPlacement placement;
    private final Links links;
    private final Chunks chunks;
    private final Choices fedChoices;
    private final MemorySegment window;
    private final int[] directRanks;
    private final int topK;
    private final RowCopier copier;

    // Where the token at hand goes.
    private final MemorySegment[] dests;
    private final long[] offsets;

    /** {@code fedChoices} is scratch for those of other sources. */
    Dispatcher(Exchange exchange, Router router, Choices fedChoices) {
        this.exchange = exchange;
        this.router = router;
        this.fedChoices = fedChoices;
        layout = exchange.layout;
        placement = exchange.placement;
        links = exchange.links;
        chunks = layout.chunks;
        window = exchange.window(placement.me);
        directRanks = placement.select(placement::isDirect);
        labeller = new Labeller(layout, directRanks);
        topK = layout.config.topK();
        copier = new RowCopier(layout.rowBytes);
        dests = new MemorySegment[topK];
        offsets = new long[topK];
    }

    /** Needs this rank's manifest. If the call is a {@code half}, the tokens are free on return. */
    void send(BufferSlot slot, MemorySegment tokens, @Nullable MemorySegment scales, boolean half) {
        EpConfig config = layout.config;
        int count = slot.own.tokens();
        slot.counts.set(WindowLayout.COUNT_NETWORK_ROWS, 0);
        exchange.announce(slot, 0);
        slot.rows = slot.stagedRows;
        slot.scales = slot.stagedScales;
        if (config.fp8Dispatch() && scales == null) {
            Fp8.quantize(
                    slot.rows,
                    slot.scales,
                    tokens,
                    config.tokenType(),
                    config.hidden(),
                    count,
                    config.fp8Format(),
                    config.scaleType());
        } else if (half) {
            MemorySegment.copy(tokens, 0, slot.rows, 0, count * layout.rowBytes);
            MemorySegment.copy(scales == null ? tokens : scales, 0, slot.scales, 0, count * layout.scaleBytes);
        } else {
            slot.rows = tokens;
            slot.scales = scales == null ? MemorySegment.NULL : scales;
        }
        slot.packedChunks = exchange.plan.chunksPackedFirst(half);
        spread(slot, 0, 0, slot.packedChunks, TO_LINKS);
    }

    void receive(BufferSlot slot) {
        exchange.awaitAnnounced(slot);
        if (slot.kind.routes()) {
            router.placeRows(slot);
        }
        spread(slot, 0, slot.packedChunks, chunks.count(), TO_ROWS | TO_LINKS);
        spread(slot, 0, 0, slot.packedChunks, TO_ROWS);
        for (int tier = 1; tier < Links.TIERS; tier++) {
            spread(slot, tier, 0, chunks.count(), TO_ROWS | TO_LINKS);
        }
        exchange.finish(slot);
        if (layout.config.packedByExpert()) {
            zeroGaps(slot);
        }
        exchange.awaitFinished(slot, directRanks);
    }

    private void spread(BufferSlot slot, int tier, int firstChunk, int endChunk, int targets) {
        for (int chunk = firstChunk; chunk < endChunk; chunk += chunks.span()) {
            for (int feed = links.firstFeed(tier); feed < links.firstFeed(tier + 1); feed++) {
                spreadSpan(slot, feed, chunk, targets);
            }
        }
    }

    private void spreadSpan(BufferSlot slot, int feed, int chunk, int targets) {
        int source = links.sourceOf(feed);
        Manifest manifest = slot.manifests[source];
        int first = chunks.firstToken(chunk, manifest.tokens());
        int end = chunks.firstToken(chunks.endOfSpan(chunk), manifest.tokens());
        if (feed > 0) {
            if (rowsInSpan(manifest, links.up[feed - 1], chunk) == 0) {
                return;
            }
            manifest.load(fedChoices, first, end);
            exchange.awaitRows(slot, links.up[feed - 1], chunk);
        }
        for (int token = first; token < end; token++) {
            spreadToken(slot, feed, token, targets);
        }
        labeller.flush(slot);
        for (PackedLink link : links.down) {
            if (link.source == source && (targets & TO_LINKS) != 0) {
                post(slot, manifest, link, chunk);
            }
        }
    }

    /** Goes token by token, so that each is read from memory only once. */
    private void spreadToken(BufferSlot slot, int feed, int token, int targets) {
        Choices choices = feed == 0 ? slot.ownChoices : fedChoices;
        int source = links.sourceOf(feed);
        long from = token * layout.rowBytes;
        int places = 0;
        for (int rest = choices.having(1 << layout.bucketLevel(), token); rest != 0; rest &= rest - 1) {
            int choice = token * topK + Integer.numberOfTrailingZeros(rest);
            int rank = choices.rank(choice);
            int hop = links.hops[feed][rank];
            int row = -1;
            if (hop == Links.DIRECT && (targets & TO_ROWS) != 0) {
                row = router.row(slot, source, choices, choice);
                if (slot.kind.routes()) {
                    labeller.label(slot, row, source, choices, token, choice);
                }
                if (feed > 0 && links.up[feed - 1].rowsInPlace) {
                    continue;
                }
                dests[places] = exchange.window(rank);
                offsets[places] = slot.start + layout.rows + row * layout.rowBytes;
            } else if (hop >= 0 && (targets & TO_LINKS) != 0 && choices.isFirstAt(links.down[hop].level, choice)) {
                dests[places] = window;
                offsets[places] = packedAt(slot, links.down[hop], choices, choice);
            } else {
                continue;
            }
            from = feed == 0 ? from : packedAt(slot, links.up[feed - 1], choices, choice);
            if (layout.scaleBytes > 0) {
                copyScales(slot, feed, token, from, dests[places], row, offsets[places]);
            }
            places++;
        }
        copier.copy(feed == 0 ? slot.rows : window, from, dests, offsets, places);
    }

    /** Copies a token's scales to those of a row, or for -1 behind the token's new place. */
    private void copyScales(BufferSlot slot, int feed, int token, long from, MemorySegment there, int row, long to) {
        MemorySegment scales = feed == 0 ? slot.scales : window;
        long scalesFrom = feed == 0 ? token * layout.scaleBytes : from + layout.packedScales;
        long scalesTo = row < 0 ? to + layout.packedScales : slot.start + layout.scales + layout.scaleOffset(row, 0);
        if (row < 0 || layout.scaleStride == 0) {
            MemorySegment.copy(scales, scalesFrom, there, scalesTo, layout.scaleBytes);
        } else {
            for (long at = 0; at < layout.scaleBytes; at += Integer.BYTES) {
                there.set(
                        JAVA_INT, scalesTo + at * layout.scaleStride, scales.get(JAVA_INT_UNALIGNED, scalesFrom + at));
            }
        }
    }

    private long packedAt(BufferSlot slot, PackedLink link, Choices choices, int choice) {
        return link.rowsAt(placement.me, slot.number) + choices.index(link.level, choice) * layout.packedBytes;
    }

    private void post(BufferSlot slot, Manifest manifest, PackedLink link, int chunk) {
        int rows = rowsInSpan(manifest, link, chunk);
        if (rows == 0) {
            return;
        }
        long skipped = manifest.rowsBefore(chunk, link.group) * layout.packedBytes;
        long to = link.rowsInPlace
                ? slot.start + layout.rows + slot.counts.firstRowFrom(link.lower, link.source) * layout.rowBytes
                : link.rowsAt(link.lower, slot.number);
        long from = link.rowsAt(placement.me, slot.number);
        exchange.putRows(slot, link, chunk, to + skipped, from + skipped, rows * layout.packedBytes);
        slot.counts.add(WindowLayout.COUNT_NETWORK_ROWS, link.crosses ? rows : 0);
    }

    private int rowsInSpan(Manifest manifest, PackedLink link, int chunk) {
        return manifest.rowsBefore(chunks.endOfSpan(chunk), link.group) - manifest.rowsBefore(chunk, link.group);
    }

    /** A grouped GEMM reads the gaps too, and one that sums over rows must find nothing there. */
    private void zeroGaps(BufferSlot slot) {
        RowLabels labels = slot.labels[placement.me];
        int firstExpert = layout.owners.first(placement.me);
        for (int local = 0; local < layout.owners.count(placement.me); local++) {
            int first = slot.counts.firstRow(firstExpert + local);
            int end = first + slot.counts.alignedExpertTokens(local);
            for (int row = first + slot.counts.filled(firstExpert + local); row < end; row++) {
                zero(layout.rows + row * layout.rowBytes, layout.rowBytes, slot.memory);
                for (long at = 0; at < layout.scaleBytes; at += Integer.BYTES) {
                    zero(
                            layout.scales + layout.scaleOffset(row, at),
                            Math.min(Integer.BYTES, layout.scaleBytes - at),
                            slot.memory);
                }
                labels.rowWeights.setAtIndex(JAVA_INT, row, 0);
            }
        }
    }

    /** A slice to fill would be garbage. */
    private static void zero(long offset, long bytes, MemorySegment memory) {
        for (long at = offset; at < offset + bytes; at++) {
            memory.set(JAVA_BYTE, at, (byte) 0);
        }
    }
}
