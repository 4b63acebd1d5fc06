package dev.gda.gin;

import java.util.Arrays;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.stream.IntStream;

/** Some ranks of a {@link Gin}, numbered from 0, the caller among them. Immutable. */
public final class GinTeam {
    final Gin gin;
    private final int[] ranks;
    private final int rank;

    private GinTeam(Gin gin, int[] ranks) {
        this.gin = gin;
        this.ranks = ranks;
        this.rank = Arrays.stream(ranks).boxed().toList().indexOf(gin.rank());
    }

    static GinTeam of(Gin gin, int[] ranks) {
        GinTeam team = new GinTeam(gin, ranks.clone());
        long valid = Arrays.stream(ranks)
                .distinct()
                .filter(rank -> rank >= 0 && rank < gin.size())
                .count();
        if (team.rank < 0 || valid != ranks.length) {
            throw new IllegalArgumentException("A team takes distinct ranks from 0 to " + (gin.size() - 1)
                    + ", and its caller's (" + gin.rank() + ") among them, not " + team);
        }
        return team;
    }

    static GinTeam world(Gin gin) {
        return new GinTeam(gin, IntStream.range(0, gin.size()).toArray());
    }

    static GinTeam ofHost(Gin gin, List<String> hosts) {
        return sharing(gin, hosts);
    }

    static GinTeam ofRail(Gin gin, List<String> hosts) {
        Map<String, Integer> seen = new HashMap<>();
        return sharing(
                gin,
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

    private static GinTeam sharing(Gin gin, List<?> traits) {
        Object own = traits.get(gin.rank());
        return new GinTeam(
                gin,
                IntStream.range(0, traits.size())
                        .filter(rank -> traits.get(rank).equals(own))
                        .toArray());
    }
}
