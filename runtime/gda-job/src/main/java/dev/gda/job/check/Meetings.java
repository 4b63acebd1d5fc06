package dev.gda.job.check;

import dev.gda.job.check.CheckLinks.Message;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;

/** The collectives that this rank leads: once all members have entered one, it tells each what all knew. Thread-safe. */
final class Meetings {
    private final CheckLinks links;

    /** By team, the collectives that some members have entered, oldest first, with the arrivals by rank. */
    private final Map<String, List<Map<Integer, Message>>> open = new HashMap<>();

    Meetings(CheckLinks links) {
        this.links = links;
    }

    synchronized void arrive(Message arrival) {
        String team = arrival.in().getString();
        int members = arrival.in().getInt();
        int rank = arrival.sent().rank;
        List<Map<Integer, Message>> rounds = open.computeIfAbsent(team, _ -> new ArrayList<>());
        if (rounds.isEmpty() || rounds.getLast().containsKey(rank)) {
            rounds.add(new HashMap<>());
        }
        rounds.stream()
                .filter(round -> !round.containsKey(rank))
                .findFirst()
                .orElseThrow()
                .put(rank, arrival);
        if (rounds.getFirst().size() == members) {
            Map<Integer, Message> all = rounds.removeFirst();
            long[] known = new long[arrival.sent().seen.length];
            all.values().forEach(member -> member.sent().addTo(known));
            all.values().forEach(member -> links.answer(member, 0, known));
        }
        if (rounds.isEmpty()) {
            open.remove(team);
        }
    }
}
