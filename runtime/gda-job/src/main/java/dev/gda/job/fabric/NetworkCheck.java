package dev.gda.job.fabric;

import dev.gda.api.Device;
import dev.gda.api.concurrent.RunningClock;
import dev.gda.api.failure.ResourceStack;
import dev.gda.job.Group;
import dev.gda.job.control.MeshGroup;
import dev.gda.job.fabric.LinkOutcome.Link;
import java.util.ArrayList;
import java.util.List;
import java.util.function.IntUnaryOperator;
import java.util.stream.IntStream;

/**
 * The try of every rail between every two hosts, with atomics and GPU memory, and of every pair of rails between each host
 * and the next. Immutable.
 *
 * @param provider which one a job would try first between hosts
 * @param unusedNics says why, if the hosts have faster NICs than that provider drives
 * @param hostOf the number of each rank's host
 * @param ports for each host and rail
 * @param outcomes of the links whose ports are both up
 */
public record NetworkCheck(
        String provider,
        List<String> unusedNics,
        List<Integer> hostOf,
        List<List<End>> ports,
        List<LinkOutcome> outcomes) {
    /** A host's port on a rail, and why it cannot be used; that is empty if it can, and the name if there is none. */
    public record End(String name, String problem) {}

    /** Collective. The members are on two hosts or more. */
    public static NetworkCheck run(Group members) {
        MeshGroup group = members.control();
        List<Device> devices = new ArrayList<>();
        ResourceStack resources = new ResourceStack();
        resources.add(() -> devices.forEach(Device::close));
        try {
            ProviderChoice choice = new ProviderChoice(group, devices);
            ProviderChoice.Opened opened = choice.openNext();
            NetworkCheck check = run(group, choice, opened, devices);
            resources.close();
            return check;
        } catch (RuntimeException e) {
            throw resources.closeAfter(e);
        }
    }

    private static NetworkCheck run(
            MeshGroup group, ProviderChoice choice, ProviderChoice.Opened opened, List<Device> devices) {
        Placement placement = choice.placement;
        RailTable table = opened.table();
        int me = group.rank();
        int home = placement.hostOf(me);
        List<Link> along = new ArrayList<>();
        List<Link> across = new ArrayList<>();
        List<LinkOutcome> outcomes = new ArrayList<>();
        IntUnaryOperator gpuOfRail = rail -> placement.rankAt(home, rail) == me
                ? HostGpus.nearestTo(opened.ports(), table.get(me, rail).name())
                : LinkProbe.NO_GPU;
        try (LinkProbe probe = new LinkProbe(group, table, devices, gpuOfRail)) {
            for (int rail : table.up(me)) {
                for (int host = 0; host < placement.hosts() && placement.rankAt(home, rail) == me; host++) {
                    for (int other = 0; other < table.count() && host != home; other++) {
                        int peer = placement.rankAt(host, other);
                        if (other == rail && probe.hasGpu(peer, rail)) {
                            along.add(new Link(me, rail, peer, rail, true));
                        }
                        if (table.isUp(peer, other) && (other == rail || host == (home + 1) % placement.hosts())) {
                            (other == rail ? along : across).add(new Link(me, rail, peer, other, false));
                        }
                    }
                }
            }
            long start = RunningClock.nanos();
            outcomes.addAll(probe.tryAll(along, true, NetworkSurvey.LIMIT));
            outcomes.addAll(probe.tryAll(across, false, NetworkSurvey.limitAcross(start)));
        }
        return new NetworkCheck(
                opened.provider(),
                choice.slowPaths(),
                IntStream.range(0, group.size()).mapToObj(placement::hostOf).toList(),
                IntStream.range(0, placement.hosts())
                        .mapToObj(host -> endsOf(host, placement, table))
                        .toList(),
                outcomes);
    }

    private static List<End> endsOf(int host, Placement placement, RailTable table) {
        return IntStream.range(0, table.count())
                .mapToObj(rail -> {
                    RailTable.Slot slot = table.find(placement.rankAt(host, rail), rail);
                    return slot == null ? new End("", "") : new End(slot.name(), slot.problem());
                })
                .toList();
    }
}
