package dev.gda.ep.layout;

import dev.gda.gin.Gin;
import dev.gda.job.Group;
import java.util.Arrays;
import java.util.BitSet;
import java.util.List;
import java.util.function.IntPredicate;
import java.util.stream.IntStream;

/**
 * Who is alive, who maps whose memory, and which way a token takes to another host. Ranks keep the numbers of the group
 * that was opened; the {@link Gin} of the survivors has numbers of its own, called peers here.
 *
 * <p>A token for another host goes once, to its source's <b>gateway</b> there: the rank with the same place on its host,
 * and so on the same rail.
 */
public final class RankPlacement {
    public static final int NONE = -1;

    public final int me;
    public final int ranks;

    /** The ranks that are not masked, ascending. */
    public final int[] alive;

    /** Those on this host, this one included. */
    public final int[] neighbours;

    public final int hosts;

    /** Whether every rank maps every other. */
    public final boolean allMapped;

    private final int[] peerOf;
    private final int[] hostOf;
    private final int[][] ranksOfHost;
    private final List<BitSet> mappedPeers;

    /** Collective over {@code gin}. {@code mapsPeer} tells whether this rank can load and store in a peer's window. */
    public RankPlacement(Group opened, int[] alive, Gin gin, IntPredicate mapsPeer) {
        this.me = opened.rank();
        this.ranks = opened.size();
        this.alive = alive;
        peerOf = new int[ranks];
        Arrays.setAll(peerOf, rank -> Math.max(NONE, Arrays.binarySearch(alive, rank)));
        List<String> names = IntStream.range(0, ranks)
                .mapToObj(rank -> opened.job().host(opened.jobRank(rank)))
                .toList();
        List<String> distinct =
                Arrays.stream(alive).mapToObj(names::get).distinct().toList();
        hosts = distinct.size();
        hostOf = names.stream().mapToInt(distinct::indexOf).toArray();
        ranksOfHost = new int[hosts][];
        Arrays.setAll(ranksOfHost, host -> select(rank -> hostOf[rank] == host));
        neighbours = ranksOfHost[hostOf[me]];

        BitSet own = new BitSet();
        IntStream.range(0, alive.length).filter(mapsPeer).forEach(own::set);
        mappedPeers = gin.group().allGather(own.toByteArray()).stream()
                .map(BitSet::valueOf)
                .toList();
        allMapped = Arrays.stream(alive).allMatch(rank -> select(other -> !areDirect(rank, other)).length == 0);
    }

    /** Returns a rank's number in the Gin, or {@link #NONE} if it is masked. */
    public int peer(int rank) {
        return peerOf[rank];
    }

    /** Returns the number of a rank's host. Here and below, ranks must be alive. */
    public int host(int rank) {
        return hostOf[rank];
    }

    public int ranksOnHostOf(int rank) {
        return ranksOfHost[hostOf[rank]].length;
    }

    public boolean isNeighbour(int rank) {
        return hostOf[rank] == hostOf[me];
    }

    /** Returns whether loads and stores reach a rank: it is this one, or the two map each other's windows. */
    public boolean isDirect(int rank) {
        return areDirect(me, rank);
    }

    public boolean areDirect(int rank, int other) {
        return rank == other
                || (hostOf[rank] == hostOf[other]
                        && mappedPeers.get(peer(rank)).get(peer(other))
                        && mappedPeers.get(peer(other)).get(peer(rank)));
    }

    /** Returns the rank that hands a source's tokens to a destination: the source, or its gateway on that host. */
    public int sender(int source, int destination) {
        int[] there = ranksOfHost[hostOf[destination]];
        int gateway = there[Arrays.binarySearch(ranksOfHost[hostOf[source]], source) % there.length];
        return gateway == destination ? source : gateway;
    }

    public int[] select(IntPredicate wanted) {
        return Arrays.stream(alive).filter(wanted).toArray();
    }
}
