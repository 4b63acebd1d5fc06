package dev.gda.ep;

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
 * <p>A token for another host goes once, to a <b>depot</b> of its source's <b>gateway</b> there: the rank with the same
 * place on its host, and so on the same rail. Depot 0 holds a rank's own tokens.
 */
final class Placement {
    static final int NONE = -1;

    final int me;
    final int ranks;

    /** The ranks that are not masked, ascending. */
    final int[] alive;

    /** Those on this host, this one included. */
    final int[] neighbours;

    /** This rank's gateways. */
    final int[] gateways;

    /** The ranks whose gateway this one is. */
    final int[] guests;

    /** The ranks to whose rows this one writes with puts, in throughput mode. */
    final int[] putTargets;

    /** The most depots that any rank needs. */
    final int depots;

    /** Whether every rank maps every other. */
    final boolean allMapped;

    private final boolean lowLatency;
    private final int[] peerOf;
    private final int[][] hostOf;
    private final boolean[] mapped;
    private final int[] holderHere;
    private final int[] depotHere;
    private final int[] ownDepotAt;

    /** Collective over {@code gin}. {@code mapsPeer} tells whether this rank can load and store in a peer's window. */
    Placement(Group opened, int[] alive, Gin gin, boolean lowLatency, IntPredicate mapsPeer) {
        this.me = opened.rank();
        this.ranks = opened.size();
        this.alive = alive;
        this.lowLatency = lowLatency;
        peerOf = new int[ranks];
        Arrays.setAll(peerOf, rank -> Math.max(NONE, Arrays.binarySearch(alive, rank)));
        List<String> hosts = IntStream.range(0, ranks)
                .mapToObj(rank -> opened.job().host(opened.jobRank(rank)))
                .toList();
        hostOf = new int[ranks][];
        Arrays.setAll(hostOf, rank -> select(other -> hosts.get(other).equals(hosts.get(rank))));
        neighbours = hostOf[me];
        gateways = select(rank -> gateway(me, rank) == rank);
        guests = select(rank -> gateway(rank, me) == me);

        holderHere = new int[ranks];
        depotHere = new int[ranks];
        ownDepotAt = new int[ranks];
        int most = 0;
        for (int holder : alive) {
            int[] hosted = select(rank -> gateway(rank, holder) == holder);
            most = Math.max(most, hosted.length);
            ownDepotAt[holder] = Arrays.binarySearch(hosted, me) + 1;
            if (isNeighbour(holder)) {
                holderHere[holder] = holder;
                for (int i = 0; i < hosted.length; i++) {
                    holderHere[hosted[i]] = holder;
                    depotHere[hosted[i]] = i + 1;
                }
            }
        }
        depots = most + 1;

        BitSet own = new BitSet();
        IntStream.range(0, alive.length).filter(mapsPeer).forEach(own::set);
        List<BitSet> all = gin.group().allGather(own.toByteArray()).stream()
                .map(BitSet::valueOf)
                .toList();
        mapped = new boolean[ranks];
        for (int rank : alive) {
            mapped[rank] = own.get(peer(rank)) && all.get(peer(rank)).get(peer(me));
        }
        allMapped = all.stream().allMatch(peers -> peers.cardinality() == alive.length);
        putTargets = select(rank -> !isDirect(rank) && gateway(me, rank) == NONE);
    }

    /** Returns a rank's number in the Gin, or {@link #NONE} if it is masked. */
    int peer(int rank) {
        return peerOf[rank];
    }

    /** Returns whether loads and stores reach a rank: it is this one, or the two map each other's windows. */
    boolean isDirect(int rank) {
        return rank == me || mapped[rank];
    }

    /** Returns a number that the ranks of a host share. The rank must be alive. */
    int host(int rank) {
        return hostOf[rank][0];
    }

    boolean isNeighbour(int rank) {
        return areNeighbours(me, rank);
    }

    /** Both must be alive. */
    boolean areNeighbours(int rank, int other) {
        return host(rank) == host(other);
    }

    /** Returns the rank through which the source's tokens reach the destination's host, or {@link #NONE}. */
    private int gateway(int source, int destination) {
        int[] there = hostOf[destination];
        // Where places are known beforehand, a rank alone on its host gets its rows straight in them.
        if (areNeighbours(source, destination) || (there.length == 1 && !lowLatency)) {
            return NONE;
        }
        return there[Arrays.binarySearch(hostOf[source], source) % there.length];
    }

    /** Returns the rank on this host that holds a source's tokens. */
    int holder(int source) {
        return holderHere[source];
    }

    /** Returns which of its {@link #holder}'s depots has a source's tokens. */
    int depot(int source) {
        return depotHere[source];
    }

    /** Returns which depot of one of the {@link #gateways} is for this rank. */
    int ownDepotAt(int gateway) {
        return ownDepotAt[gateway];
    }

    private int[] select(IntPredicate wanted) {
        return Arrays.stream(alive).filter(wanted).toArray();
    }
}
