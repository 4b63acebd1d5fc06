package dev.gda.job.fabric;

import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;

/** Which ranks of a group share a host. Hosts are numbered in the order of their first ranks. Immutable. */
final class Placement {
    private final List<List<Integer>> ranksOfHost = new ArrayList<>();
    private final int[] host;
    private final int[] localIndex;

    /** Takes a name for each rank, which is equal for neighbours. */
    Placement(List<String> names) {
        host = new int[names.size()];
        localIndex = new int[names.size()];
        Map<String, Integer> numbers = new HashMap<>();
        for (int rank = 0; rank < host.length; rank++) {
            if (numbers.putIfAbsent(names.get(rank), ranksOfHost.size()) == null) {
                ranksOfHost.add(new ArrayList<>());
            }
            host[rank] = numbers.getOrDefault(names.get(rank), 0);
            localIndex[rank] = ranksOn(host[rank]).size();
            ranksOn(host[rank]).add(rank);
        }
    }

    int size() {
        return host.length;
    }

    int hosts() {
        return ranksOfHost.size();
    }

    int hostOf(int rank) {
        return host[rank];
    }

    int localIndex(int rank) {
        return localIndex[rank];
    }

    List<Integer> ranksOn(int number) {
        return ranksOfHost.get(number);
    }

    /** Returns the rank of a host that has this local index, counting round if it has fewer. */
    int rankAt(int number, int index) {
        return ranksOn(number).get(index % ranksOn(number).size());
    }
}
