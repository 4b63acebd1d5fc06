package dev.gda.job.fabric;

import dev.gda.api.Capabilities;
import dev.gda.api.GdaException;
import dev.gda.api.Setting;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;

/** Works out every pair's route from what all ranks have published, so both ends pick the same without talking. */
final class Topology {
    /** What the setting {@code atomics} asks for. */
    enum Wanted {
        AUTO,
        NATIVE,
        EMULATED
    }

    static final Setting<Wanted> ATOMICS = Setting.choice("atomics", Wanted.AUTO);

    /** The rail for each local index, repeated if there are more ranks. Empty means the index itself. */
    static final Setting<List<Integer>> RAILS = Setting.of("rails", List.of(), Topology::parseRails);

    private static final Setting<Integer> RAIL = Setting.integer("rails", 0, 0, 255);

    /**
     * One provider's devices on one rank.
     *
     * @param first the index of the first in the rank's device list
     * @param count how many there are
     * @param atomics the weakest among them
     * @param mapsPeers whether they hand out mappings
     */
    record Devices(int first, int count, Capabilities.Atomics atomics, boolean mapsPeers) {}

    /**
     * One rank.
     *
     * @param host equal for neighbours
     * @param near serves the neighbours
     * @param far serves the rest; equal to {@code near} if one provider does both
     */
    record Node(String host, Devices near, Devices far) {}

    private final List<Node> nodes;
    private final List<Integer> rails;
    private final boolean proxied;
    private final boolean emulationForced;
    private final int[] localIndex;
    private final AtomicMode mode;

    Topology(List<Node> nodes, List<Integer> rails, Wanted wanted, boolean proxied) {
        this.nodes = nodes;
        this.rails = rails;
        this.proxied = proxied;
        this.emulationForced = wanted == Wanted.EMULATED;
        this.localIndex = new int[nodes.size()];
        Map<String, Integer> ranksOnHost = new HashMap<>();
        for (int rank = 0; rank < nodes.size(); rank++) {
            localIndex[rank] = ranksOnHost.merge(nodes.get(rank).host(), 1, Integer::sum) - 1;
        }
        checkRails();
        this.mode = chooseMode(wanted);
    }

    AtomicMode mode() {
        return mode;
    }

    /** Returns whether a device emulates its atomics. One that maps its peers uses their CPUs' already. */
    boolean emulates(boolean mapsPeers) {
        return mode == AtomicMode.EMULATED && (emulationForced || !mapsPeers);
    }

    Route route(int from, int to) {
        Node origin = nodes.get(from);
        Node target = nodes.get(to);
        boolean neighbours = origin.host().equals(target.host());
        Devices mine = neighbours ? origin.near() : origin.far();
        Devices theirs = neighbours ? target.near() : target.far();
        int rail = rail(Math.max(localIndex[from], localIndex[to])) % Math.min(mine.count(), theirs.count());
        Rail data = new Rail(mine.first() + rail, theirs.first() + rail);
        // The first NICs of two hosts reach each other even when rails are isolated.
        Rail atomics = mode == AtomicMode.ONE_NIC
                ? new Rail(origin.far().first(), target.far().first())
                : data;
        boolean mapped = neighbours && mine.mapsPeers() && !proxied && !emulationForced;
        return new Route(data, atomics, mapped, mapped && mode != AtomicMode.ONE_NIC);
    }

    private int rail(int index) {
        return rails.isEmpty() ? index : rails.get(index % rails.size());
    }

    private void checkRails() {
        int most = nodes.stream().mapToInt(node -> node.far().count()).max().orElse(1);
        boolean hasRails = !nodes.getFirst().far().mapsPeers();
        if (hasRails && rails.stream().anyMatch(rail -> rail >= most)) {
            throw new IllegalArgumentException("GDA_RAILS is " + rails + ", but no rank has more than " + most
                    + " NICs. Number them from 0 to " + (most - 1) + ".");
        }
    }

    private AtomicMode chooseMode(Wanted wanted) {
        boolean allCpu = true;
        boolean severalNics = false;
        boolean severalRails = false;
        for (int rank = 0; rank < nodes.size(); rank++) {
            Node node = nodes.get(rank);
            if (node.near().atomics() == Capabilities.Atomics.NONE
                    || node.far().atomics() == Capabilities.Atomics.NONE) {
                if (wanted == Wanted.NATIVE) {
                    throw new GdaException("GDA_ATOMICS is native, but a device of rank " + rank
                            + " has no working atomics. Set it to auto or emulated.");
                }
                return AtomicMode.EMULATED;
            }
            allCpu &= node.near().atomics() == Capabilities.Atomics.CPU
                    && node.far().atomics() == Capabilities.Atomics.CPU;
            severalNics |= node.far().count() > 1;
            severalRails |= rail(localIndex[rank]) != 0;
        }
        if (wanted == Wanted.EMULATED) {
            return AtomicMode.EMULATED;
        }
        if (allCpu) {
            return AtomicMode.CPU;
        }
        return severalNics && severalRails && wanted == Wanted.AUTO ? AtomicMode.EMULATED : AtomicMode.ONE_NIC;
    }

    private static List<Integer> parseRails(String text) {
        List<Integer> rails = new ArrayList<>();
        for (String rail : text.split(",", -1)) {
            rails.add(RAIL.parse(rail, "a NIC's number in a list such as 0,0,1,1"));
        }
        return List.copyOf(rails);
    }
}
