package dev.gda.ep.layout;

import dev.gda.ep.EpMode;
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
 * <p>A token for another host goes once, to a <b>staging buffer</b> of its source's <b>gateway</b> there: the rank with the same
 * place on its host, and so on the same rail. Staging buffer 0 holds a rank's own tokens.
 */
public final class RankPlacement {
    public static final int NONE = -1;

    public final int me;
    public final int ranks;

    /** The ranks that are not masked, ascending. */
    public final int[] alive;

    /** Those on this host, this one included. */
    public final int[] neighbours;

    /** This rank's gateways. */
    public final int[] gateways;

    /** The ranks whose gateway this one is. */
    public final int[] relayedSources;

    /** The ranks to whose rows this one writes with puts, in throughput mode. */
    public final int[] putTargets;

    /** The most staging buffers that any rank needs. */
    public final int stagingBuffers;

    /** Whether every rank maps every other. */
    public final boolean allMapped;

    private final boolean lowLatency;
    private final int[] peerOf;
    private final int[][] hostOf;
    private final boolean[] mapped;
    private final int[] holderHere;
    private final int[] stagingHere;
    private final int[] ownStagingAt;

    /** Collective over {@code gin}. {@code mapsPeer} tells whether this rank can load and store in a peer's window. */
    public RankPlacement(Group opened, int[] alive, Gin gin, EpMode mode, IntPredicate mapsPeer) {
        this.me = opened.rank();
        this.ranks = opened.size();
        this.alive = alive;
        this.lowLatency = mode == EpMode.LOW_LATENCY;
        peerOf = new int[ranks];
        Arrays.setAll(peerOf, rank -> Math.max(NONE, Arrays.binarySearch(alive, rank)));
        List<String> hosts = IntStream.range(0, ranks)
                .mapToObj(rank -> opened.job().host(opened.jobRank(rank)))
                .toList();
        hostOf = new int[ranks][];
        Arrays.setAll(hostOf, rank -> select(other -> hosts.get(other).equals(hosts.get(rank))));
        neighbours = hostOf[me];
        gateways = select(rank -> gateway(me, rank) == rank);
        relayedSources = select(rank -> gateway(rank, me) == me);

        holderHere = new int[ranks];
        stagingHere = new int[ranks];
        ownStagingAt = new int[ranks];
        int most = 0;
        for (int holder : alive) {
            int[] hosted = select(rank -> gateway(rank, holder) == holder);
            most = Math.max(most, hosted.length);
            ownStagingAt[holder] = Arrays.binarySearch(hosted, me) + 1;
            if (isNeighbour(holder)) {
                holderHere[holder] = holder;
                for (int i = 0; i < hosted.length; i++) {
                    holderHere[hosted[i]] = holder;
                    stagingHere[hosted[i]] = i + 1;
                }
            }
        }
        stagingBuffers = most + 1;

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
    public int peer(int rank) {
        return peerOf[rank];
    }

    /** Returns whether loads and stores reach a rank: it is this one, or the two map each other's windows. */
    public boolean isDirect(int rank) {
        return rank == me || mapped[rank];
    }

    /** Returns a number that the ranks of a host share. The rank must be alive. */
    public int host(int rank) {
        return hostOf[rank][0];
    }

    public boolean isNeighbour(int rank) {
        return areNeighbours(me, rank);
    }

    /** Both must be alive. */
    public boolean areNeighbours(int rank, int other) {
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
    public int holder(int source) {
        return holderHere[source];
    }

    /** Returns which of its {@link #holder}'s staging buffers has a source's tokens. */
    public int staging(int source) {
        return stagingHere[source];
    }

    /** Returns which staging buffer of one of the {@link #gateways} is for this rank. */
    public int ownStagingAt(int gateway) {
        return ownStagingAt[gateway];
    }

    private int[] select(IntPredicate wanted) {
        return Arrays.stream(alive).filter(wanted).toArray();
    }
}
