package dev.gda.ep.layout;

/** Which rank has which experts: consecutive ones, and on the first ranks one more if they do not divide evenly. */
public record ExpertOwners(int experts, int ranks) {
    public int first(int rank) {
        return rank * (experts / ranks) + Math.min(rank, experts % ranks);
    }

    public int count(int rank) {
        return first(rank + 1) - first(rank);
    }

    public int rankOf(int expert) {
        int larger = experts % ranks;
        return expert < first(larger) ? expert / count(0) : (expert - larger) / (experts / ranks);
    }
}
