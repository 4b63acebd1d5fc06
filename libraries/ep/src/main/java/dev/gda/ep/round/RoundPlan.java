package dev.gda.ep.round;

import dev.gda.ep.EpConfig;
import dev.gda.ep.layout.Chunks;
import dev.gda.ep.layout.Links;
import dev.gda.ep.layout.PackedLink;
import dev.gda.ep.layout.RankPlacement;
import dev.gda.ep.layout.WindowLayout;
import java.util.Arrays;
import java.util.stream.Stream;

/** All that follows from a layer's shape and the places of its ranks, for the CPU and the GPU alike. */
public final class RoundPlan {
    public final RankPlacement placement;
    public final WindowLayout layout;
    public final Links links;

    /** Where the window has a word for each signal that mapped GPUs give each other by plain stores. */
    public final long flags;

    /** Whether this rank is a gateway with neighbours, whose tokens and results pass through it. */
    public final boolean relays;

    /** Whether it passes on what it got by a link, by links. */
    public final boolean relaysByLinks;

    private final boolean packsFirst;

    public RoundPlan(EpConfig config, RankPlacement placement, long chunkBytes) {
        this.placement = placement;
        int largestHost = Arrays.stream(placement.alive)
                .map(placement::ranksOnHostOf)
                .max()
                .orElseThrow();
        int served = placement.allMapped ? 0 : placement.hosts > 1 ? largestHost : 1;
        Chunks chunks = Chunks.of(config, placement.ranks, served, chunkBytes);
        layout = new WindowLayout(config, placement.ranks, placement.hosts, chunks);
        flags = WindowLayout.SLOTS * layout.slotBytes;
        long flagBytes = (long) RoundSignals.STOPPED * layout.ranks * Long.BYTES;
        links = new Links(layout, placement, flags + WindowLayout.aligned(flagBytes));
        relays = placement.neighbours.length > 1 && Stream.of(links.up).anyMatch(link -> link.crosses);
        relaysByLinks = Stream.of(links.down).anyMatch(link -> link.source != placement.me);
        packsFirst = links.down.length > 0 && Stream.of(links.down).noneMatch(link -> link.rowsInPlace);
    }

    /**
     * Returns how many chunks go to the links in a pass of their own, while the others' counts are on their way. A half
     * sends all. Rows that go straight to their places need the counts first.
     */
    public int chunksPackedFirst(boolean half) {
        return !packsFirst ? 0 : half ? layout.chunks.count() : layout.chunks.span();
    }

    /** Returns whether a gateway needs a source's announcement of this call, with its weights, before it can sum. */
    public boolean sendsWeights(CallKind kind) {
        return kind == CallKind.COMBINE_WEIGHTED && layout.config.sumWithinHost();
    }

    /**
     * Returns whether this gateway returns results only once their sources have announced the call. One that has made
     * another may have replaced its manifest, and by that the gateway would wait for results that no neighbour sends.
     */
    public boolean awaitsSources(CallKind kind) {
        return sendsWeights(kind) || relaysByLinks;
    }

    /** Returns the other ranks that read this one's results where they lie, by loads or through its puts. */
    public int[] readersOfResults() {
        return placement.select(rank -> rank != placement.me
                && (placement.isDirect(rank) || Stream.of(links.up).anyMatch(link -> readsInPlace(link, rank))));
    }

    private static boolean readsInPlace(PackedLink link, int rank) {
        return link.upper == rank && link.returnsInPlace;
    }
}
