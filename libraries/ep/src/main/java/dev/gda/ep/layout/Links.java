package dev.gda.ep.layout;

import java.util.ArrayList;
import java.util.Arrays;
import java.util.Comparator;
import java.util.List;
import java.util.stream.Stream;

/**
 * This rank's part in every source's tree: from the source to its neighbours and gateways, and from those to their
 * neighbours. Each edge is loads and stores, or a {@link PackedLink}.
 *
 * <p>A <b>feed</b> is a source whose tokens this rank hands out: feed 0 is its own, and feed n + 1 comes by upward link n.
 * A feed's <b>tier</b> counts the links behind it. Work goes tier by tier, so that no ranks wait for each other.
 */
public final class Links {
    /** As a hop: this rank has nothing to do with that one for this feed. */
    public static final int NOT_SERVED = -1;

    /** As a hop: loads and stores reach it. Other hops are numbers of downward links. */
    public static final int DIRECT = -2;

    public static final int TIERS = 3;

    public final PackedLink[] down;

    /** In the order of their tiers. */
    public final PackedLink[] up;

    /** For each feed and rank, the next hop. */
    public final int[][] hops;

    /** The ranks that tell this one of their calls themselves, this one included. The rest are relayed. */
    public final int[] firstHand;

    /** The other neighbours that relay manifests to this one. */
    public final int[] relays;

    /** The other ranks that write to this one's window or read it, by stores or puts, and it to theirs. */
    public final int[] adjacent;

    /** The most downward links that any rank has. */
    public final int mostDown;

    /** Where this rank's window ends. */
    public final long end;

    private final int[] firstFeeds = new int[TIERS + 1];
    private final int me;

    /** The buffers begin at {@code start} of each window. */
    public Links(WindowLayout layout, RankPlacement placement, long start) {
        me = placement.me;
        long[] ends = new long[layout.ranks];
        Arrays.fill(ends, start);
        int[] numbers = new int[layout.ranks];
        List<PackedLink> own = new ArrayList<>();
        for (int source : placement.alive) {
            for (int lower : placement.alive) {
                int upper = placement.sender(source, lower);
                if (!placement.areDirect(upper, lower)) {
                    PackedLink link = new PackedLink(layout, placement, source, lower, numbers[upper]++, ends);
                    if (upper == me || lower == me) {
                        own.add(link);
                    }
                }
            }
        }
        end = ends[me];
        mostDown = Arrays.stream(numbers).max().orElseThrow();
        down = own.stream().filter(link -> link.upper == me).toArray(PackedLink[]::new);
        up = own.stream()
                .filter(link -> link.lower == me)
                .sorted(Comparator.comparingInt(this::tierOf))
                .toArray(PackedLink[]::new);
        Arrays.setAll(
                firstFeeds,
                tier -> tier == 0
                        ? 0
                        : 1
                                + (int) Stream.of(up)
                                        .filter(link -> tierOf(link) < tier)
                                        .count());
        hops = new int[1 + up.length][];
        Arrays.setAll(hops, feed -> hopsOf(placement, sourceOf(feed)));
        firstHand = placement.select(rank -> placement.sender(rank, me) == rank);
        relays = Arrays.stream(placement.alive)
                .filter(rank -> !placement.isNeighbour(rank) && placement.sender(rank, me) != rank)
                .map(rank -> placement.sender(rank, me))
                .distinct()
                .toArray();
        adjacent = placement.select(rank -> rank != me
                && (placement.isNeighbour(rank)
                        || placement.sender(rank, me) == rank
                        || placement.sender(me, rank) == me));
    }

    public int sourceOf(int feed) {
        return feed == 0 ? me : up[feed - 1].source;
    }

    /** Returns the first of a tier's feeds, which end where the next tier's start. */
    public int firstFeed(int tier) {
        return firstFeeds[tier];
    }

    /** Returns the tier, on this rank, of the feed that a link brings or takes. */
    public int tierOf(PackedLink link) {
        return (link.upper == link.source ? 0 : 1) + (link.lower == me ? 1 : 0);
    }

    private int[] hopsOf(RankPlacement placement, int source) {
        int[] next = new int[placement.ranks];
        Arrays.fill(next, NOT_SERVED);
        for (int rank : placement.neighbours) {
            if (rank == me || placement.sender(source, rank) == me) {
                next[rank] = DIRECT;
            }
        }
        for (PackedLink link : down) {
            if (link.source == source) {
                for (int rank : placement.alive) {
                    boolean served =
                            link.crosses ? placement.host(rank) == placement.host(link.lower) : rank == link.lower;
                    next[rank] = served ? link.number : next[rank];
                }
            }
        }
        return next;
    }
}
