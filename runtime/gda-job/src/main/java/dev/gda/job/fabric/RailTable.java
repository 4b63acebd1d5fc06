package dev.gda.job.fabric;

import dev.gda.api.wire.WireReader;
import dev.gda.api.wire.WireWriter;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.stream.IntStream;
import org.jspecify.annotations.Nullable;

/** Which NIC of each rank is on which rail. A rail keeps its number where its port is down or missing. Immutable. */
final class RailTable {
    /**
     * A port of one rank.
     *
     * @param place equal for its like on hosts of one build, or empty
     * @param device its index in the rank's devices; meaningless if it has a problem
     * @param problem why it cannot be used, or empty
     */
    record Slot(String name, String place, int device, String problem) {
        static Slot read(WireReader in) {
            return new Slot(in.getString(), in.getString(), in.getInt(-1, Short.MAX_VALUE), in.getString());
        }

        void write(WireWriter out) {
            out.putString(name).putString(place).putInt(device).putString(problem);
        }

        boolean isUp() {
            return problem.isEmpty();
        }
    }

    private final List<Map<Integer, Slot>> slots;
    private final int count;

    private RailTable(List<Map<Integer, Slot>> slots, int count) {
        this.slots = slots;
        this.count = count;
    }

    /** Takes each rank's ports in its own order. A port that is up on no host is no rail: it has no cable. */
    static RailTable of(List<List<Slot>> ports) {
        List<String> fullest = ports.stream().max((a, b) -> a.size() - b.size()).orElseThrow().stream()
                .map(Slot::place)
                .toList();
        boolean distinct = !fullest.contains("") && fullest.stream().distinct().count() == fullest.size();
        List<Map<Integer, Slot>> placed = new ArrayList<>();
        for (List<Slot> own : ports) {
            boolean alike = distinct && own.stream().allMatch(slot -> fullest.contains(slot.place));
            Map<Integer, Slot> byPosition = new HashMap<>();
            own.forEach(slot -> byPosition.put(alike ? fullest.indexOf(slot.place) : byPosition.size(), slot));
            placed.add(byPosition);
        }
        List<Integer> cabled = placed.stream()
                .flatMap(own -> own.entrySet().stream())
                .filter(port -> port.getValue().isUp())
                .map(Map.Entry::getKey)
                .distinct()
                .sorted()
                .toList();
        List<Map<Integer, Slot>> slots = new ArrayList<>();
        for (Map<Integer, Slot> own : placed) {
            Map<Integer, Slot> byRail = new HashMap<>();
            for (int rail = 0; rail < cabled.size(); rail++) {
                byRail.computeIfAbsent(rail, number -> own.get(cabled.get(number)));
            }
            slots.add(byRail);
        }
        return new RailTable(slots, cabled.size());
    }

    int count() {
        return count;
    }

    /** Returns null if the rank has no port on that rail. */
    @Nullable
    Slot find(int rank, int rail) {
        return slots.get(rank).get(rail);
    }

    Slot get(int rank, int rail) {
        return Objects.requireNonNull(find(rank, rail));
    }

    boolean isUp(int rank, int rail) {
        Slot slot = find(rank, rail);
        return slot != null && slot.isUp();
    }

    List<Integer> up(int rank) {
        return IntStream.range(0, count)
                .filter(rail -> isUp(rank, rail))
                .boxed()
                .toList();
    }

    List<Integer> upEverywhere() {
        return IntStream.range(0, count)
                .filter(rail -> IntStream.range(0, slots.size()).allMatch(rank -> isUp(rank, rail)))
                .boxed()
                .toList();
    }

    /** Returns the way from one rank's NIC on a rail to another's. Both are up. */
    Rail between(int from, int fromRail, int to, int toRail) {
        return new Rail(get(from, fromRail).device, get(to, toRail).device);
    }

    /** Returns a table in which these ranks' ports on a rail are down. */
    RailTable without(List<Integer> ranks, int rail, String problem) {
        List<Map<Integer, Slot>> changed = new ArrayList<>(slots);
        for (int rank : ranks) {
            Map<Integer, Slot> own = new HashMap<>(slots.get(rank));
            own.computeIfPresent(rail, (_, slot) -> slot.isUp() ? new Slot(slot.name, slot.place, -1, problem) : slot);
            changed.set(rank, own);
        }
        return new RailTable(changed, count);
    }
}
