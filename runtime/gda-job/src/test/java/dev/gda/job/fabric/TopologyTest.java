package dev.gda.job.fabric;

import static dev.gda.api.Capabilities.Atomics.CPU;
import static dev.gda.api.Capabilities.Atomics.DEVICE;
import static dev.gda.api.Capabilities.Atomics.NONE;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.gda.api.Capabilities;
import dev.gda.job.fabric.Topology.Devices;
import dev.gda.job.fabric.Topology.Node;
import dev.gda.job.fabric.Topology.Wanted;
import java.util.ArrayList;
import java.util.List;
import org.junit.jupiter.api.Test;

class TopologyTest {
    private static final Devices SHM = new Devices(0, 1, CPU, true);

    /** Two hosts of four ranks, with shared memory as device 0 and the NICs after it. */
    private static List<Node> hosts(int nicsOnA, int nicsOnB, Capabilities.Atomics atomics) {
        List<Node> nodes = new ArrayList<>();
        for (int rank = 0; rank < 8; rank++) {
            nodes.add(
                    new Node(rank < 4 ? "a" : "b", SHM, new Devices(1, rank < 4 ? nicsOnA : nicsOnB, atomics, false)));
        }
        return nodes;
    }

    @Test
    void bothEndsPickTheRailOfTheLargerLocalIndex() {
        Topology topology = new Topology(hosts(4, 3, DEVICE), List.of(), Wanted.AUTO, false);
        assertThat(topology.route(1, 6).data()).isEqualTo(new Rail(3, 3));
        assertThat(topology.route(6, 1).data()).isEqualTo(new Rail(3, 3));
        assertThat(topology.route(3, 4).data()).as("3 mod the lesser count").isEqualTo(new Rail(1, 1));
    }

    @Test
    void aManualMapReplacesTheIndex() {
        Topology topology = new Topology(hosts(2, 2, DEVICE), List.of(1, 1, 0, 0), Wanted.AUTO, false);
        assertThat(topology.route(0, 5).data()).isEqualTo(new Rail(2, 2));
        assertThat(topology.route(3, 4).data()).isEqualTo(new Rail(1, 1));
        assertThatThrownBy(() -> new Topology(hosts(2, 2, DEVICE), List.of(0, 2), Wanted.AUTO, false))
                .hasMessageContaining("0 to 1");
    }

    @Test
    void withOneNicEvenNeighboursSendAtomicsThroughIt() {
        Topology topology = new Topology(hosts(1, 1, DEVICE), List.of(), Wanted.AUTO, false);
        assertThat(topology.mode()).isEqualTo(AtomicMode.ONE_NIC);
        assertThat(topology.route(0, 1)).isEqualTo(new Route(new Rail(0, 0), new Rail(1, 1), true, false));
    }

    @Test
    void severalRailsOrBrokenAtomicsForceEmulation() {
        assertThat(new Topology(hosts(2, 2, DEVICE), List.of(), Wanted.AUTO, false).mode())
                .isEqualTo(AtomicMode.EMULATED);
        assertThat(new Topology(hosts(1, 1, NONE), List.of(), Wanted.AUTO, false).mode())
                .isEqualTo(AtomicMode.EMULATED);
        assertThat(new Topology(hosts(2, 2, CPU), List.of(), Wanted.AUTO, false).mode())
                .isEqualTo(AtomicMode.CPU);
    }

    @Test
    void forcedNativeAtomicsAllTakeTheFirstRail() {
        Topology topology = new Topology(hosts(2, 2, DEVICE), List.of(), Wanted.NATIVE, false);
        assertThat(topology.route(1, 5)).isEqualTo(new Route(new Rail(2, 2), new Rail(1, 1), false, false));
        assertThatThrownBy(() -> new Topology(hosts(1, 1, NONE), List.of(), Wanted.NATIVE, false))
                .hasMessageContaining("no working atomics");
    }

    @Test
    void theProxyTurnsTheShortCutOff() {
        assertThat(new Topology(hosts(1, 1, CPU), List.of(), Wanted.AUTO, true)
                        .route(0, 1)
                        .mapped())
                .isFalse();
    }
}
