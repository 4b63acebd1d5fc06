package dev.gda.job.fabric;

import java.util.ArrayList;
import java.util.List;
import java.util.function.IntFunction;
import java.util.stream.IntStream;

/**
 * Gives each rank a NIC of its own, by its rail: the nearest to its GPU, and among equals the one that the fewest of its
 * neighbours have. All ranks work this out alike. Immutable.
 */
final class OwnNics {
    private final int[] own;
    private final List<List<Integer>> shares = new ArrayList<>();

    /**
     * @param closeness for each rank, how near each rail's NIC is to its GPU; empty if all are as near
     * @param map the rail for each local index, or empty
     * @param usable the rails that a rank may have; never empty
     */
    OwnNics(
            Placement placement,
            RailTable table,
            List<List<Integer>> closeness,
            List<Integer> map,
            IntFunction<List<Integer>> usable) {
        own = new int[placement.size()];
        int[][] load = new int[placement.hosts()][table.count()];
        // Ports that are down take part at first, so that all other ranks get the rails that they have on other hosts.
        for (int rank = 0; rank < own.length; rank++) {
            int me = rank;
            List<Integer> present = IntStream.range(0, table.count())
                    .filter(rail -> table.find(me, rail) != null)
                    .boxed()
                    .toList();
            List<Integer> best = map.isEmpty()
                    ? nearest(present, closeness.get(rank))
                    : List.of(map.get(placement.localIndex(rank) % map.size()));
            own[rank] = take(best, load[placement.hostOf(rank)], 0);
        }
        for (int rank = 0; rank < own.length; rank++) {
            List<Integer> allowed = usable.apply(rank);
            if (allowed.contains(own[rank])) {
                shares.add(List.of(own[rank]));
            } else {
                shares.add(nearest(allowed, closeness.get(rank)));
                own[rank] = take(shares.getLast(), load[placement.hostOf(rank)], placement.hostOf(rank));
            }
        }
    }

    int of(int rank) {
        return own[rank];
    }

    /** Returns a rank's rail for one peer: its own, or if it has lost that, each of the next nearest in turn. */
    int towards(int rank, int peer) {
        return shares.get(rank).get(peer % shares.get(rank).size());
    }

    private static List<Integer> nearest(List<Integer> rails, List<Integer> closeness) {
        int best = closeness.isEmpty()
                ? 0
                : rails.stream().mapToInt(closeness::get).max().orElseThrow();
        return rails.stream()
                .filter(rail -> closeness.isEmpty() || closeness.get(rail) == best)
                .toList();
    }

    /** Among equals it starts at {@code turn}. */
    private static int take(List<Integer> rails, int[] load, int turn) {
        int rail = IntStream.range(0, rails.size())
                .mapToObj(step -> rails.get((turn + step) % rails.size()))
                .min((a, b) -> load[a] - load[b])
                .orElseThrow();
        load[rail]++;
        return rail;
    }
}
