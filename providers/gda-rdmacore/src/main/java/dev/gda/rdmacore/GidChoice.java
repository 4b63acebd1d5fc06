package dev.gda.rdmacore;

import java.util.Comparator;
import java.util.HashSet;
import java.util.List;
import java.util.Optional;
import java.util.Set;

/**
 * The addresses that a connection uses. Each end offers its usable GIDs, and both pick the same pair from the two offers
 * without talking further, so tables may differ in order, holes and address families.
 */
record GidChoice(Gid local, Gid remote) {
    static final int MAX_OFFERED = 16;

    private static final Comparator<Gid> BY_KIND =
            Comparator.comparing(Gid::type).thenComparing(Gid::family);
    private static final Comparator<Gid> BY_ADDRESS =
            Comparator.comparingLong(Gid::high).thenComparingLong(Gid::low);

    // No criterion may tell local from remote, or the two ends could disagree.
    private static final Comparator<GidChoice> BEST_FIRST = Comparator.comparing(GidChoice::worse, BY_KIND)
            .thenComparingInt(choice -> -choice.local.commonPrefixBits(choice.remote))
            .thenComparing(GidChoice::lower, BY_ADDRESS)
            .thenComparing(GidChoice::higher, BY_ADDRESS);

    /** Returns the entries of a table that are worth offering, best first. */
    static List<Gid> offer(List<Gid> table) {
        Set<Gid> seen = new HashSet<>();
        List<Gid> usable = table.stream()
                .filter(gid -> !gid.isEmpty())
                .sorted(BY_KIND.thenComparingInt(Gid::index))
                .filter(gid -> seen.add(new Gid(0, gid.type(), gid.high(), gid.low())))
                .toList();
        // Further InfiniBand entries are aliases of the first.
        boolean infiniBand = !usable.isEmpty() && usable.getFirst().type() == Gid.Type.INFINIBAND;
        return usable.stream().limit(infiniBand ? 1 : MAX_OFFERED).toList();
    }

    /** Picks the best kind that both have, and within it the closest addresses, which are likely on one subnet. */
    static Optional<GidChoice> between(List<Gid> local, List<Gid> remote) {
        return local.stream()
                .flatMap(mine -> remote.stream().map(theirs -> new GidChoice(mine, theirs)))
                .filter(choice -> choice.local.type() == choice.remote.type())
                .filter(choice -> choice.local.isIpv4() == choice.remote.isIpv4())
                .min(BEST_FIRST);
    }

    private Gid worse() {
        return BY_KIND.compare(local, remote) >= 0 ? local : remote;
    }

    private Gid lower() {
        return BY_ADDRESS.compare(local, remote) <= 0 ? local : remote;
    }

    private Gid higher() {
        return BY_ADDRESS.compare(local, remote) >= 0 ? local : remote;
    }
}
