package dev.gda.job.control;

import java.util.List;

/** Names sets of ranks in messages. */
final class Ranks {
    private static final int MOST_NAMED = 16;

    private Ranks() {}

    static String describe(List<Integer> ranks) {
        if (ranks.size() == 1) {
            return "rank " + ranks.getFirst();
        }
        int more = ranks.size() - MOST_NAMED;
        return "ranks " + (more <= 0 ? ranks : ranks.subList(0, MOST_NAMED) + " and " + more + " more");
    }
}
