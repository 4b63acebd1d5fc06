package dev.gda.job.fabric;

import static dev.gda.api.Capabilities.Atomics.CPU;
import static dev.gda.api.Capabilities.Atomics.DEVICE;
import static dev.gda.api.Capabilities.Atomics.NONE;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.gda.api.Capabilities;
import dev.gda.api.Settings;
import dev.gda.job.fabric.RailTable.Slot;
import dev.gda.job.fabric.Topology.Devices;
import dev.gda.job.fabric.Topology.Node;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.Map;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Test;

/** Two hosts of four ranks, with shared memory as device 0. A host is a letter for each port: up, down, or missing. */
class TopologyTest {
    private static final Devices SHM = new Devices(0, CPU, true);

    private final Settings.Builder settings = Settings.builder().environment(Map.of());
    private List<List<Integer>> closeness = Collections.nCopies(8, List.of());
    private Capabilities.Atomics atomics = DEVICE;
    private boolean isolated;
    private String brokenAtomics;

    private Topology hosts(String a, String b) {
        List<List<Slot>> ports =
                IntStream.range(0, 8).mapToObj(rank -> ports(rank < 4 ? a : b)).toList();
        return new Topology(
                new Placement(List.of("a", "a", "a", "a", "b", "b", "b", "b")),
                Collections.nCopies(8, new Node(SHM, new Devices(1, atomics, false))),
                new Topology.Network(RailTable.of(ports), isolated, brokenAtomics),
                closeness,
                settings.build(),
                rank -> rank);
    }

    private static List<Slot> ports(String states) {
        List<Slot> slots = new ArrayList<>();
        for (int port = 0, device = 1; port < states.length(); port++) {
            if (states.charAt(port) != '-') {
                boolean up = states.charAt(port) == 'u';
                slots.add(new Slot("nic" + port, "pci" + port, up ? device++ : -1, up ? "" : "Its link is down."));
            }
        }
        return slots;
    }

    /** Each rank's GPU is nearest to this rail. */
    private static List<List<Integer>> nearest(int... rails) {
        return IntStream.range(0, 8)
                .mapToObj(rank -> IntStream.range(0, 4)
                        .mapToObj(rail -> rail == rails[rank % rails.length] ? 5 : 1)
                        .toList())
                .toList();
    }

    @Test
    void onARoutableNetworkDataAndAtomicsGoFromOwnNicToOwnNic() {
        closeness = nearest(3, 2, 1, 0);
        Topology topology = hosts("uuuu", "uuuu");
        assertThat(topology.mode()).isEqualTo(AtomicMode.ONE_NIC);
        assertThat(topology.route(0, 6)).isEqualTo(new Route(new Rail(4, 2), new Rail(4, 2), false, false));
        assertThat(topology.slowPaths()).isEmpty();
    }

    @Test
    void equallyNearNicsAreSharedOut() {
        closeness = Collections.nCopies(8, List.of(1, 1, 9, 9));
        assertThat(IntStream.range(0, 8).map(hosts("uuuu", "uuuu")::railOf)).containsExactly(2, 3, 2, 3, 2, 3, 2, 3);
    }

    @Test
    void onIsolatedRailsNativeAtomicsAndTheirDataTakeTheTargetsRail() {
        isolated = true;
        assertThat(hosts("uuuu", "uuuu").route(1, 6))
                .isEqualTo(new Route(new Rail(3, 3), new Rail(3, 3), false, false));
    }

    @Test
    void withEmulationBothEndsPickOneRailAndAllRailsCarryTheSame() {
        isolated = true;
        brokenAtomics = "they hang";
        Topology topology = hosts("uuuu", "uuuu");
        int[] pairs = new int[5];
        for (int from = 0; from < 4; from++) {
            for (int to = 4; to < 8; to++) {
                Rail rail = topology.route(from, to).data();
                assertThat(topology.route(to, from).data()).isEqualTo(rail);
                assertThat(rail.device()).isEqualTo(rail.peerDevice()).isIn(1 + from, to - 3);
                pairs[rail.device()]++;
            }
        }
        assertThat(pairs).containsExactly(0, 4, 4, 4, 4);
        assertThat(topology.slowPaths()).singleElement().asString().contains("emulated", "they hang");
    }

    @Test
    void aRailKeepsItsNumberWhereAPortIsDownOrMissing() {
        isolated = true;
        for (String broken : List.of("uduu", "u-uu")) {
            Topology topology = hosts(broken, "uuuu");
            assertThat(topology.route(0, 7).data()).as("rail 3").isEqualTo(new Rail(3, 4));
            assertThat(topology.railOf(5)).as("the other host cannot reach it").isNotEqualTo(1);
        }
        assertThat(hosts("uduu", "uuuu").slowPaths())
                .singleElement()
                .asString()
                .contains("rank 0", "rail 1, nic1", "down");
    }

    @Test
    void aRankThatHasLostItsNicSharesAllOthersButTakesAtomicsThroughOne() {
        Topology topology = hosts("uduu", "uuuu");
        assertThat(IntStream.range(4, 8).map(to -> topology.route(1, to).data().device()))
                .contains(1, 2, 3);
        assertThat(IntStream.range(0, 8)
                        .map(from -> topology.route(from, 1).atomics().peerDevice()))
                .containsOnly(1);
        assertThat(IntStream.range(4, 8)
                        .map(from -> topology.route(from, 1).data().peerDevice()))
                .contains(1, 2, 3);
        assertThat(topology.railOf(5)).isEqualTo(1);
    }

    @Test
    void aPortWithoutACableOnAnyHostIsNoRail() {
        Topology topology = hosts("udud", "udud");
        assertThat(IntStream.range(0, 4).map(topology::railOf)).containsExactly(0, 1, 0, 1);
        assertThat(topology.slowPaths()).isEmpty();
    }

    @Test
    void hostsWithNoRailInCommonAreRefused() {
        isolated = true;
        assertThatThrownBy(() -> hosts("ud", "du")).hasMessageContainingAll("isolated", "[0]", "[1]");
    }

    @Test
    void aManualMapReplacesTheNearest() {
        settings.set("rails", "1,1,0,0");
        assertThat(hosts("uu", "uu").route(0, 5).data()).isEqualTo(new Rail(2, 2));
        assertThat(hosts("uu", "uu").route(3, 4).data()).isEqualTo(new Rail(1, 2));
        assertThatThrownBy(() -> hosts("uu", "ud")).hasMessageContainingAll("rank 4 on rail 1", "[0]", "link is down");
        settings.set("rails", "0,2");
        assertThatThrownBy(() -> hosts("uu", "uu")).hasMessageContaining("0 to 1");
    }

    @Test
    void evenNeighboursSendAtomicsThroughTheTargetsNic() {
        Topology topology = hosts("u", "u");
        assertThat(topology.mode()).isEqualTo(AtomicMode.ONE_NIC);
        assertThat(topology.route(0, 1)).isEqualTo(new Route(new Rail(0, 0), new Rail(1, 1), true, false));
        assertThat(hosts("uu", "uu").route(0, 1).atomics()).isEqualTo(new Rail(2, 2));
    }

    @Test
    void dataFollowsOtherGpusThanWereExpectedButAtomicsStay() {
        closeness = nearest(0, 1, 2, 3);
        assertThat(hosts("uuuu", "uuuu").withCloseness(nearest(3, 2, 1, 0)).route(0, 5))
                .isEqualTo(new Route(new Rail(4, 3), new Rail(4, 2), false, false));
    }

    @Test
    void theWeakestAtomicsDecideTheMode() {
        atomics = CPU;
        assertThat(hosts("uu", "uu").mode()).isEqualTo(AtomicMode.CPU);
        atomics = NONE;
        assertThat(hosts("u", "u").mode()).isEqualTo(AtomicMode.EMULATED);
        settings.set("atomics", "native");
        assertThatThrownBy(() -> hosts("u", "u")).hasMessageContaining("no working atomics");
    }

    @Test
    void theProxyTurnsTheShortCutOff() {
        atomics = CPU;
        settings.proxy(true);
        assertThat(hosts("u", "u").route(0, 1).mapped()).isFalse();
    }
}
