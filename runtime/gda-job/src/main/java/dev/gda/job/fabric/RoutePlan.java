package dev.gda.job.fabric;

import dev.gda.api.Device;
import dev.gda.api.os.PciTree;
import dev.gda.job.control.MeshGroup;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.stream.IntStream;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** Opens a group's devices, tries the network, gives each rank its NIC, and logs each slow path once. Collective. */
final class RoutePlan {
    private static final Logger LOG = LoggerFactory.getLogger(RoutePlan.class);

    final Topology topology;

    private final MeshGroup group;
    private final GpuCloseness closeness;
    private final boolean hasNics;

    /** Adds what it opens to {@code devices}, whose owner closes them, after a failure too. */
    RoutePlan(MeshGroup group, List<Device> devices) {
        this.group = group;
        ProviderChoice choice = new ProviderChoice(group, devices);
        ProviderChoice.Opened opened;
        Topology.Network network = null;
        do {
            opened = choice.openNext();
            try {
                network = NetworkSurvey.of(group, choice.placement, opened, devices);
            } catch (NetworkSurvey.NoRail e) {
                choice.reject(opened, String.valueOf(e.getMessage()));
            }
        } while (network == null);
        hasNics = opened.hasPorts();
        closeness = new GpuCloseness(group, choice.placement, network.table(), opened.ports());
        topology = new Topology(
                choice.placement,
                opened.nodes(),
                network,
                closeness.expected,
                group.member().providerSettings(),
                group::jobRank);
        if (group.rank() == 0) {
            int rails = network.table().count();
            LOG.info(
                    "Using {} Atomics: {}.{}",
                    choice.summary(),
                    topology.mode(),
                    rails == 1 ? "" : " Rails: " + rails + (network.isolated() ? ", isolated." : ", routable."));
            choice.slowPaths().forEach(LOG::warn);
            topology.slowPaths().forEach(LOG::warn);
        }
    }

    /** Returns this rank's routes between the GPUs that the ranks have opened. */
    GpuWays betweenGpus(String call, String gpu) {
        int me = group.rank();
        RailTable table = topology.network().table();
        Topology moved = table.count() == 1
                ? topology
                : topology.withCloseness(closeness.toOpened(call, gpu, topology.railOf(me)));
        List<Integer> near = closeness.to(gpu);
        String nic = table.get(me, moved.railOf(me)).name();
        if (near.get(moved.railOf(me)) == PciTree.OTHER_SOCKET) {
            LOG.warn(
                    "Rank {} reaches its GPU {} through {} on the other socket, which is slower. 'gda info' shows which NICs are near; GDA_DEVICES or GDA_RAILS may be keeping it from them.",
                    group.jobRank(me),
                    gpu,
                    nic);
        } else if (moved.railOf(me) != topology.railOf(me) && topology.mode() == AtomicMode.ONE_NIC) {
            LOG.warn(
                    "Rank {} has opened the GPU {}, which is not the one with its local index. Its data takes {}, and signals wait for that before they take {}. Show each rank its GPU alone (CUDA_VISIBLE_DEVICES, ROCR_VISIBLE_DEVICES), or set GDA_RAILS.",
                    group.jobRank(me),
                    gpu,
                    nic,
                    table.get(me, topology.railOf(me)).name());
        }
        if (me == 0
                && topology.network().isolated()
                && !closeness.expected.getFirst().isEmpty()) {
            LOG.warn(
                    "The rails are isolated, so between GPUs on different rails one end uses a NIC that is far from its GPU, which is slower. Where you can, send to the rank on your own rail.");
        }
        Placement placement = topology.placement();
        Map<Integer, Route> detours = new HashMap<>();
        for (int peer : hasNics ? placement.ranksOn(placement.hostOf(me)) : List.<Integer>of()) {
            detours.computeIfAbsent(peer, _ -> moved.detour(me, peer));
        }
        return new GpuWays(
                IntStream.range(0, group.size())
                        .mapToObj(peer -> moved.route(me, peer))
                        .toList(),
                detours,
                hasNics && placement.hosts() > 1 && placement.hosts() < group.size());
    }
}
