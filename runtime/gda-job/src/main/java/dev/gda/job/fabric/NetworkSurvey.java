package dev.gda.job.fabric;

import dev.gda.api.Capabilities;
import dev.gda.api.Device;
import dev.gda.api.Settings;
import dev.gda.api.concurrent.RunningClock;
import dev.gda.job.control.MeshGroup;
import dev.gda.job.fabric.LinkOutcome.Link;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Set;
import java.util.stream.Collectors;
import java.util.stream.IntStream;
import org.slf4j.LoggerFactory;

/**
 * Finds out what no NIC says of itself: which rails carry traffic, whether they reach each other, and whether atomics work
 * across hosts and on GPU memory. Each host tries each rail to the next host, so the cost does not grow with the job.
 */
final class NetworkSurvey {
    static final Duration LIMIT = Duration.ofSeconds(10);

    /** Isolated rails drop packets in silence, and every job on them waits this out. A busy host gets longer. */
    private static final Duration LEAST_LIMIT_ACROSS = Duration.ofSeconds(2);

    private static final int BUSY_FACTOR = 4;

    /** A host reaches no other. */
    static final class NoRail extends Exception {
        private static final long serialVersionUID = 1;

        NoRail(String message) {
            super(message);
        }
    }

    private final MeshGroup group;
    private final Placement placement;
    private final int me;
    private final int partner;
    private RailTable table;

    private NetworkSurvey(MeshGroup group, Placement placement, RailTable table) {
        this.group = group;
        this.placement = placement;
        this.table = table;
        this.me = group.rank();
        this.partner = placement.hosts() == 1
                ? (me + 1) % group.size()
                : placement.rankAt((placement.hostOf(me) + 1) % placement.hosts(), placement.localIndex(me));
    }

    /**
     * Collective.
     *
     * @throws NoRail on all ranks, if a host is left without a rail
     */
    static Topology.Network of(MeshGroup group, Placement placement, ProviderChoice.Opened opened, List<Device> devices)
            throws NoRail {
        Settings settings = group.member().providerSettings();
        RailTable table = opened.table();
        if (!opened.hasPorts() || (placement.hosts() == 1 && table.count() == 1)) {
            return new Topology.Network(table, table.count() > 1, null);
        }
        boolean atomics = settings.get(FabricSettings.ATOMICS) != FabricSettings.Wanted.EMULATED
                && opened.nodes().stream().noneMatch(node -> node.far().atomics() == Capabilities.Atomics.NONE);
        // For atomics one GPU of each host will do. Whether a NIC reaches a GPU is tried at its first window.
        int gpu = atomics && placement.localIndex(group.rank()) == 0 ? 0 : LinkProbe.NO_GPU;
        try (LinkProbe probe = new LinkProbe(group, table, devices, _ -> gpu)) {
            return new NetworkSurvey(group, placement, table)
                    .run(probe, atomics, settings.get(FabricSettings.ISOLATED));
        }
    }

    /** Returns how long to wait for a link across rails, if trying those along them began at {@code start}. */
    static Duration limitAcross(long start) {
        long scaled = BUSY_FACTOR * (RunningClock.nanos() - start);
        return Duration.ofNanos(Math.clamp(scaled, LEAST_LIMIT_ACROSS.toNanos(), LIMIT.toNanos()));
    }

    private Topology.Network run(LinkProbe probe, boolean atomics, boolean toldIsolated) throws NoRail {
        long start = RunningClock.nanos();
        List<LinkOutcome> along = probe.tryAll(linksAlong(probe), atomics, LIMIT);
        dropDeadRails(along.stream().filter(outcome -> !outcome.link().gpu()).toList());
        boolean isolated = table.count() > 1
                && (toldIsolated
                        || !probe.tryAll(linksAcross(), false, limitAcross(start)).stream()
                                .allMatch(LinkOutcome::carriesData));
        String brokenAtomics = along.stream()
                .filter(outcome -> outcome.verdict() == LinkOutcome.Verdict.NO_ATOMICS)
                .findFirst()
                .map(outcome -> "the NICs' own fail " + describe(outcome.link()) + " ("
                        + outcome.detail().replaceFirst("\\.$", "") + ")")
                .orElse(null);
        nameNicsThatMissGpu(along);
        return new Topology.Network(table, isolated, brokenAtomics);
    }

    /** If no NIC reaches the GPU, the ranks that stage its memory say so. */
    private void nameNicsThatMissGpu(List<LinkOutcome> along) {
        List<LinkOutcome> tried = along.stream()
                .filter(outcome -> outcome.link().gpu() && outcome.verdict() != LinkOutcome.Verdict.NOT_REGISTERED)
                .filter(outcome -> placement.hostOf(outcome.link().to()) == placement.hostOf(me))
                .filter(outcome -> table.isUp(
                                outcome.link().from(), outcome.link().fromRail())
                        && table.isUp(outcome.link().to(), outcome.link().toRail()))
                .toList();
        String problem = tried.stream()
                .filter(outcome -> !outcome.carriesData())
                .findFirst()
                .map(outcome -> "nothing gets " + describe(outcome.link()) + ": " + outcome.detail()
                        + " Turn the IOMMU or PCIe's ACS off, or set iommu=pt. 'gda verify' tries every link.")
                .orElse(null);
        if (problem != null && placement.localIndex(me) == 0 && tried.stream().anyMatch(LinkOutcome::carriesData)) {
            LoggerFactory.getLogger(NetworkSurvey.class).warn("Some NICs do not reach a GPU: {}", problem);
        }
    }

    /** The ranks of a host share its rails out. */
    private List<Integer> ownShare() {
        int neighbours = placement.ranksOn(placement.hostOf(me)).size();
        return table.up(me).stream()
                .filter(rail -> rail % neighbours == placement.localIndex(me))
                .toList();
    }

    private List<Link> linksAlong(LinkProbe probe) {
        List<Link> links = new ArrayList<>();
        int lender = placement.rankAt(placement.hostOf(partner), 0);
        for (int rail : ownShare()) {
            if (table.isUp(partner, rail)) {
                links.add(new Link(me, rail, partner, rail, false));
            }
            if (probe.hasGpu(lender, rail)) {
                links.add(new Link(me, rail, lender, rail, true));
            }
        }
        return links;
    }

    /** If each rail reaches the next, round the circle, all are on one network. */
    private List<Link> linksAcross() {
        List<Link> links = new ArrayList<>();
        for (int rail : ownShare()) {
            IntStream.range(1, table.count())
                    .map(step -> (rail + step) % table.count())
                    .filter(other -> table.isUp(partner, other))
                    .findFirst()
                    .ifPresent(other -> links.add(new Link(me, rail, partner, other, false)));
        }
        return links;
    }

    /** Of a link that fails, an end that works with another host is spared, unless both do. */
    private void dropDeadRails(List<LinkOutcome> outcomes) throws NoRail {
        Set<List<Integer>> proven = outcomes.stream()
                .filter(LinkOutcome::carriesData)
                .flatMap(outcome -> endsOf(outcome.link()).stream())
                .collect(Collectors.toSet());
        for (LinkOutcome outcome : outcomes) {
            List<List<Integer>> ends = endsOf(outcome.link());
            for (List<Integer> end : outcome.carriesData() ? List.<List<Integer>>of() : ends) {
                if (!proven.contains(end) || proven.containsAll(ends)) {
                    String problem = "Nothing gets " + describe(outcome.link()) + ": " + outcome.detail();
                    List<Integer> ranks = placement.ranksOn(end.getFirst());
                    table = table.without(ranks, end.getLast(), problem + " 'gda verify' tries every link.");
                    if (ranks.stream().anyMatch(rank -> table.up(rank).isEmpty())) {
                        throw new NoRail(problem
                                + " Connect the hosts' NICs, or list those of one network, in the same order on every"
                                + " host, in GDA_DEVICES. 'gda verify' tries every link.");
                    }
                }
            }
        }
    }

    /** Each end is a host and a rail. */
    private List<List<Integer>> endsOf(Link link) {
        return List.of(
                List.of(placement.hostOf(link.from()), link.fromRail()),
                List.of(placement.hostOf(link.to()), link.toRail()));
    }

    private String describe(Link link) {
        return "from " + table.get(link.from(), link.fromRail()).name() + " of rank " + group.jobRank(link.from())
                + " to " + table.get(link.to(), link.toRail()).name() + " of rank " + group.jobRank(link.to())
                + (link.gpu() ? ", in GPU memory" : "");
    }
}
