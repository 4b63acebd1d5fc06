package dev.gda.job.fabric;

import dev.gda.api.Capabilities;
import dev.gda.api.GdaException;
import dev.gda.api.Settings;
import dev.gda.job.fabric.FabricSettings.Wanted;
import java.util.ArrayList;
import java.util.List;
import java.util.function.IntUnaryOperator;
import java.util.stream.IntStream;
import org.jspecify.annotations.Nullable;

/** Works out every pair's route from what all ranks have published, so both ends pick the same without talking. */
final class Topology {
    /**
     * One provider's devices on one rank.
     *
     * @param first the index of the first in the rank's device list
     * @param atomics the weakest among them
     * @param mapsPeers whether they hand out mappings
     */
    record Devices(int first, Capabilities.Atomics atomics, boolean mapsPeers) {}

    /**
     * One rank.
     *
     * @param near serves the neighbours
     * @param far serves the rest, and has the rails; equal to {@code near} if one provider does both
     */
    record Node(Devices near, Devices far) {
        boolean hasOneProvider() {
            return near.first == far.first;
        }
    }

    /**
     * What is known of the network.
     *
     * @param isolated whether a NIC reaches only those on its own rail
     * @param brokenAtomics how the NICs' atomics fail, as a clause; or null
     */
    record Network(
            RailTable table, boolean isolated, @Nullable String brokenAtomics) {}

    private final Placement placement;
    private final List<Node> nodes;
    private final Network network;
    private final RailTable table;
    private final Settings settings;
    private final IntUnaryOperator jobRank;
    private final boolean shortCuts;
    private final List<Integer> everywhere;
    private final @Nullable String whyEmulated;
    private final AtomicMode mode;
    private final OwnNics own;

    /** Atomics keep to the NICs that were chosen first, since a word must never be changed through two. */
    private final OwnNics ownForAtomics;

    /** {@code closeness} is as in {@link OwnNics}. */
    Topology(
            Placement placement,
            List<Node> nodes,
            Network network,
            List<List<Integer>> closeness,
            Settings settings,
            IntUnaryOperator jobRank) {
        this(placement, nodes, network, closeness, settings, jobRank, null);
    }

    private Topology(
            Placement placement,
            List<Node> nodes,
            Network network,
            List<List<Integer>> closeness,
            Settings settings,
            IntUnaryOperator jobRank,
            @Nullable OwnNics ownForAtomics) {
        this.placement = placement;
        this.nodes = nodes;
        this.network = network;
        this.table = network.table;
        this.settings = settings;
        this.jobRank = jobRank;
        this.shortCuts = !settings.get(Settings.PROXY) && settings.get(FabricSettings.ATOMICS) != Wanted.EMULATED;
        this.everywhere = table.upEverywhere();
        List<Integer> map = nodes.getFirst().far.mapsPeers ? List.of() : settings.get(FabricSettings.RAILS);
        checkRails(map);
        this.whyEmulated = obstacleToNativeAtomics();
        this.mode = chooseMode(settings.get(FabricSettings.ATOMICS));
        // On isolated rails, every rank must be able to reach the NIC that takes a target's atomics.
        boolean common = network.isolated && mode == AtomicMode.ONE_NIC;
        this.own = new OwnNics(placement, table, closeness, map, rank -> common ? everywhere : table.up(rank));
        this.ownForAtomics = ownForAtomics == null ? own : ownForAtomics;
    }

    /** Returns the routes for data between other GPUs than were expected. */
    Topology withCloseness(List<List<Integer>> closeness) {
        return new Topology(placement, nodes, network, closeness, settings, jobRank, ownForAtomics);
    }

    Placement placement() {
        return placement;
    }

    Network network() {
        return network;
    }

    AtomicMode mode() {
        return mode;
    }

    int railOf(int rank) {
        return own.of(rank);
    }

    /** Returns whether a device emulates its atomics. One that maps its peers uses their CPUs' already. */
    boolean emulates(boolean mapsPeers) {
        return mode == AtomicMode.EMULATED && (settings.get(FabricSettings.ATOMICS) == Wanted.EMULATED || !mapsPeers);
    }

    Route route(int from, int to) {
        Node origin = nodes.get(from);
        boolean neighbours = placement.hostOf(from) == placement.hostOf(to);
        boolean mapped = neighbours && origin.near.mapsPeers && shortCuts;
        if (!neighbours || origin.hasOneProvider()) {
            Route route = overNetwork(from, to);
            return new Route(route.data(), route.atomics(), mapped, mapped && mode != AtomicMode.ONE_NIC);
        }
        Rail data = new Rail(origin.near.first, nodes.get(to).near.first);
        return mode == AtomicMode.ONE_NIC
                ? new Route(data, toAtomicNic(from, to), mapped, false)
                : new Route(data, data, mapped, mapped);
    }

    /** Returns the way through the NICs between two neighbours that have another, or null. */
    @Nullable
    Route detour(int from, int to) {
        Node origin = nodes.get(from);
        boolean exists = from != to && placement.hostOf(from) == placement.hostOf(to) && !origin.hasOneProvider();
        return exists ? overNetwork(from, to) : null;
    }

    /** Returns a sentence on each slow path that no setting has asked for. */
    List<String> slowPaths() {
        List<String> lines = new ArrayList<>();
        if (whyEmulated != null && settings.get(FabricSettings.ATOMICS) == Wanted.AUTO) {
            lines.add("Atomics are emulated by the target's CPU, which is slower, because " + whyEmulated
                    + ". GDA_ATOMICS=emulated asks for that without trying.");
        }
        for (int host = 0; host < placement.hosts(); host++) {
            int rank = placement.rankAt(host, 0);
            for (int rail = 0; rail < table.count(); rail++) {
                RailTable.Slot slot = table.find(rank, rail);
                if (slot != null && !slot.isUp()) {
                    lines.add("The host of rank " + jobRank.applyAsInt(rank) + " goes without rail " + rail + ", "
                            + slot.name() + ", so its other NICs carry more. " + slot.problem());
                }
            }
        }
        return lines;
    }

    private Route overNetwork(int from, int to) {
        boolean oneNic = mode == AtomicMode.ONE_NIC;
        int arrival = from == to ? own.of(to) : own.towards(to, from);
        int departure = from == to ? arrival : own.towards(from, to);
        if (network.isolated && from != to) {
            arrival = oneNic ? arrival : commonRail(Math.min(from, to), Math.max(from, to));
            departure = arrival;
        }
        Rail data = table.between(from, departure, to, arrival);
        // A signal needs no wait for its data where both take one queue pair.
        return new Route(data, !oneNic || arrival == ownForAtomics.of(to) ? data : toAtomicNic(from, to), false, false);
    }

    /** A neighbour uses the target's NIC itself, which loops the request back without a trip to the switch. */
    private Rail toAtomicNic(int from, int to) {
        int rail = ownForAtomics.of(to);
        boolean loopsBack = placement.hostOf(from) == placement.hostOf(to) && table.isUp(from, rail);
        return table.between(from, network.isolated || loopsBack ? rail : own.towards(from, to), to, rail);
    }

    /** The two ends take turns to be the one with the near NIC, so that all rails carry even shares. */
    private int commonRail(int lower, int higher) {
        int turn = lower + higher;
        List<Integer> preferred = List.of(own.towards(lower, higher), own.towards(higher, lower));
        for (int rail : turn % 2 == 0 ? preferred : preferred.reversed()) {
            if (table.isUp(lower, rail) && table.isUp(higher, rail)) {
                return rail;
            }
        }
        List<Integer> common = table.up(lower).stream()
                .filter(rail -> table.isUp(higher, rail))
                .toList();
        return common.get(turn % common.size());
    }

    private void checkRails(List<Integer> map) {
        for (int rank = 0; rank < nodes.size() && !map.isEmpty(); rank++) {
            int rail = map.get(placement.localIndex(rank) % map.size());
            if (map.stream().anyMatch(named -> named >= table.count())) {
                throw new IllegalArgumentException("GDA_RAILS is " + map + ", but no rank has more than "
                        + table.count() + " NICs. Number them from 0 to " + (table.count() - 1) + ".");
            } else if (!table.isUp(rank, rail)) {
                RailTable.Slot slot = table.find(rank, rail);
                throw new IllegalArgumentException("GDA_RAILS puts rank " + jobRank.applyAsInt(rank) + " on rail "
                        + rail
                        + ", but it has only the rails " + table.up(rank) + ". "
                        + (slot == null ? "" : slot.problem() + " ") + "Without GDA_RAILS the job takes the others.");
            }
        }
        if (network.isolated && everywhere.isEmpty()) {
            List<List<Integer>> kinds = IntStream.range(0, nodes.size())
                    .mapToObj(table::up)
                    .distinct()
                    .toList();
            for (List<Integer> one : kinds) {
                for (List<Integer> other : kinds) {
                    if (one.stream().noneMatch(other::contains)) {
                        throw new GdaException("The rails are isolated, and one host has only " + one
                                + " while another has only " + other + ". 'gda verify' names the broken links.");
                    }
                }
            }
        }
    }

    private @Nullable String obstacleToNativeAtomics() {
        for (int rank = 0; rank < nodes.size(); rank++) {
            Node node = nodes.get(rank);
            if (node.near.atomics == Capabilities.Atomics.NONE || node.far.atomics == Capabilities.Atomics.NONE) {
                return "a device of rank " + jobRank.applyAsInt(rank) + " has no working atomics";
            }
        }
        if (network.brokenAtomics == null && network.isolated && everywhere.isEmpty() && !allCpu()) {
            return "the rails are isolated, and none is up on every host";
        }
        return network.brokenAtomics;
    }

    private AtomicMode chooseMode(Wanted wanted) {
        if (whyEmulated != null && wanted == Wanted.NATIVE) {
            throw new GdaException("GDA_ATOMICS is native, but " + whyEmulated + ". Set it to auto or emulated.");
        }
        if (whyEmulated != null || wanted == Wanted.EMULATED) {
            return AtomicMode.EMULATED;
        }
        return allCpu() ? AtomicMode.CPU : AtomicMode.ONE_NIC;
    }

    private boolean allCpu() {
        return nodes.stream()
                .allMatch(node ->
                        node.near.atomics == Capabilities.Atomics.CPU && node.far.atomics == Capabilities.Atomics.CPU);
    }
}
