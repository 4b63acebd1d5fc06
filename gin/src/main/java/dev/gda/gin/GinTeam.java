package dev.gda.gin;

import dev.gda.job.fabric.Fabric;
import java.util.Arrays;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.stream.IntStream;

/** Some ranks of a {@link Gin}, numbered from 0, the caller among them. Immutable. */
public final class GinTeam {
    final Fabric fabric;
    final int[] ranks;
    private final int rank;

    private GinTeam(Fabric fabric, int[] ranks) {
        this.fabric = fabric;
        this.ranks = ranks;
        this.rank = Arrays.stream(ranks).boxed().toList().indexOf(fabric.group().rank());
    }

    static GinTeam of(Fabric fabric, int[] ranks) {
        GinTeam team = new GinTeam(fabric, ranks.clone());
        long valid = Arrays.stream(ranks)
                .distinct()
                .filter(rank -> rank >= 0 && rank < fabric.group().size())
                .count();
        if (team.rank < 0 || valid != ranks.length) {
            throw new IllegalArgumentException(
                    "A team takes distinct ranks from 0 to " + (fabric.group().size() - 1) + ", and its caller's ("
                            + fabric.group().rank() + ") among them, not " + team);
        }
        return team;
    }

    static GinTeam world(Fabric fabric) {
        return new GinTeam(fabric, IntStream.range(0, fabric.group().size()).toArray());
    }

    static GinTeam ofHost(Fabric fabric, List<String> hosts) {
        return sharing(fabric, hosts);
    }

    static GinTeam ofRail(Fabric fabric, List<String> hosts) {
        Map<String, Integer> seen = new HashMap<>();
        return sharing(
                fabric,
                hosts.stream().map(host -> seen.merge(host, 1, Integer::sum)).toList());
    }

    /** Returns the caller's number in this team. */
    public int rank() {
        return rank;
    }

    public int size() {
        return ranks.length;
    }

    /** Returns the rank of a member, as operations name their peer. */
    public int peer(int member) {
        return ranks[Objects.checkIndex(member, ranks.length)];
    }

    @Override
    public String toString() {
        return Arrays.toString(ranks);
    }

    private static GinTeam sharing(Fabric fabric, List<?> traits) {
        Object own = traits.get(fabric.group().rank());
        return new GinTeam(
                fabric,
                IntStream.range(0, traits.size())
                        .filter(rank -> traits.get(rank).equals(own))
                        .toArray());
    }
}
