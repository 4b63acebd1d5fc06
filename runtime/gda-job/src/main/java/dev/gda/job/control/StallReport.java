package dev.gda.job.control;

import dev.gda.job.control.ThreadSnapshot.State;
import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;

/** Who waits for whom across a job, and where. */
record StallReport(List<ThreadSnapshot> snapshots) {
    /** So that the one odd rank among a thousand stands out. */
    private static final int MOST_AT_ONE_PLACE = 4;

    /** Names the ranks that the others are likely to be waiting for. Each sentence is led by a space. */
    String verdict() {
        String suspects = sentence("Not waiting for any peer", State.ELSEWHERE)
                + sentence("Already closed", State.CLOSED)
                + sentence("Not answering", State.SILENT);
        return (suspects.isEmpty() ? " Every rank is waiting, so this may be a deadlock." : suspects)
                + sentence(
                        "Holding a lock",
                        ranksOf(snapshots.stream()
                                .filter(ThreadSnapshot::holdsLock)
                                .toList()));
    }

    String text() {
        Map<List<?>, List<ThreadSnapshot>> byPlace = new LinkedHashMap<>();
        for (ThreadSnapshot snapshot : snapshots) {
            byPlace.computeIfAbsent(
                            List.of(snapshot.state(), snapshot.frames(), snapshot.holdsLock()), _ -> new ArrayList<>())
                    .add(snapshot);
        }
        StringBuilder text = new StringBuilder("The job has stalled.").append(verdict());
        for (List<ThreadSnapshot> alike : byPlace.values()) {
            int shown = Math.min(alike.size(), MOST_AT_ONE_PLACE);
            for (ThreadSnapshot snapshot : alike.subList(0, shown)) {
                text.append("\n  rank ").append(snapshot.rank()).append(' ').append(snapshot.doing());
            }
            if (shown < alike.size()) {
                text.append("\n  and likewise ").append(Ranks.describe(ranksOf(alike.subList(shown, alike.size()))));
            }
            alike.getFirst()
                    .frames()
                    .forEach(frame -> text.append("\n      at ").append(frame));
        }
        return text.toString();
    }

    private String sentence(String words, State state) {
        List<Integer> ranks = new ArrayList<>(ranksIn(state));
        if (state == State.ELSEWHERE) {
            // A main thread may merely be joining the threads that wait.
            ranks.removeAll(ranksIn(State.WAITING));
            ranks.removeAll(ranksIn(State.CLOSED));
        }
        return sentence(words, ranks);
    }

    private static String sentence(String words, List<Integer> ranks) {
        return ranks.isEmpty() ? "" : " " + words + ": " + Ranks.describe(ranks) + ".";
    }

    private List<Integer> ranksIn(State state) {
        return ranksOf(
                snapshots.stream().filter(snapshot -> snapshot.state() == state).toList());
    }

    private static List<Integer> ranksOf(List<ThreadSnapshot> some) {
        return some.stream().map(ThreadSnapshot::rank).distinct().toList();
    }
}
