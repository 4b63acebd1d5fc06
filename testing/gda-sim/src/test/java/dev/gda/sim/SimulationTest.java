package dev.gda.sim;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatIllegalArgumentException;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.gda.api.Settings;
import dev.gda.api.Status;
import dev.gda.api.os.PciTree;
import dev.gda.api.spi.NicPort;
import dev.gda.api.spi.ProviderUnavailableException;
import dev.gda.ring.Ring;
import dev.gda.ring.RingBackEnd;
import dev.gda.ring.RingSizes;
import dev.gda.ring.RingSource;
import dev.gda.ring.Rings;
import dev.gda.sim.Simulation.Family;
import dev.gda.sim.nic.SimSettings;
import java.time.Duration;
import java.util.List;
import java.util.Map;
import java.util.ServiceLoader;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.EnumSource;

class SimulationTest {
    private static final Simulation IONIC = Simulation.of(Family.IONIC);

    @Test
    void settingsAndVariablesSayTheSame() {
        Simulation simulation =
                IONIC.nics(3).seed(-7).delay(Duration.ofMillis(2)).failAfter(5, Status.REMOTE_ACCESS);
        Settings inChild =
                Settings.builder().environment(simulation.environment()).build();
        for (Settings settings : List.of(simulation.settings(), inChild)) {
            assertThat(settings.get(Settings.PROVIDER)).containsExactly("sim-ionic");
            assertThat(source(Family.IONIC).devices(settings)).containsExactly("sim0", "sim1", "sim2");
            assertThat(settings.get(SimSettings.SEED)).isEqualTo(-7);
            assertThat(settings.get(SimSettings.DELAY)).isEqualTo(Duration.ofMillis(2));
            assertThat(settings.get(SimSettings.FAULT_AFTER)).isEqualTo(5);
            assertThat(settings.get(SimSettings.FAULT)).isEqualTo(Status.REMOTE_ACCESS);
        }
        assertThat(IONIC.environment()).containsOnlyKeys("GDA_PROVIDER");
    }

    @Test
    void badValuesAreRefusedAtOnce() {
        assertThatIllegalArgumentException().isThrownBy(() -> IONIC.nics(0)).withMessageContaining("from 1 to 64");
        assertThatIllegalArgumentException().isThrownBy(() -> IONIC.startAt(-1)).withMessageContaining("sim.start");
        assertThatIllegalArgumentException()
                .isThrownBy(() -> IONIC.inlineLimit(8))
                .withMessageContaining("from 32");
        assertThatIllegalArgumentException()
                .isThrownBy(() -> IONIC.largestMessage(8))
                .withMessageContaining("32 to 1G");
        assertThatIllegalArgumentException()
                .isThrownBy(() -> IONIC.delay(Duration.ofMillis(-1)))
                .withMessageContaining("sim.delay");
    }

    @Test
    void aServersSysfsPutsEachGpuBesideOneNicAndOnOneSocketWithHalfOfThem() {
        Simulation server = Simulation.server(Family.IONIC).frontEnd(Family.MLX5);
        List<NicPort> ports = source(Family.IONIC).ports(server.settings());
        String first = server.gpuAddresses().getFirst();
        assertThat(new PciTree(ports.getFirst().sysfs()).gpus()).hasSize(8).isEqualTo(server.gpuAddresses());
        assertThat(ports).map(port -> port.closenessTo(first)).containsExactly(1, 1, 1, 1, 2, 2, 2, 5);
        assertThat(source(Family.MLX5).devices(server.settings())).containsExactly("front");
        assertThat(source(Family.IONIC).ports(server.stockLibraries().settings()))
                .isEmpty();
    }

    @Test
    void aShapeThatContradictsItselfIsRefused() {
        assertThatIllegalArgumentException().isThrownBy(() -> IONIC.gpus(4)).withMessageContaining("GDA_SIM_SERVER");
        assertThatIllegalArgumentException()
                .isThrownBy(() -> Simulation.server(Family.BNXT).portsDown(8))
                .withMessageContaining("from 0 to 7");
        Settings typed = Settings.builder()
                .environment(Map.of("GDA_SIM_SERVER", " Ionic ", "GDA_SIM_DOWN", "0, 1"))
                .build();
        assertThat(source(Family.IONIC).devices(typed)).hasSize(6).startsWith("sim2");
        assertThatIllegalArgumentException()
                .isThrownBy(() -> source(Family.IONIC)
                        .devices(typed.toBuilder().set("sim.server", "pollara").build()))
                .withMessageContaining("mlx5, bnxt, ionic");
    }

    @Test
    void whatIsNotSimulatedIsRefused() {
        Settings collapsed = Simulation.of(Family.MLX5).collapsedCompletions().settings();
        assertThatThrownBy(() -> source(Family.MLX5).open("sim0", collapsed))
                .isInstanceOf(ProviderUnavailableException.class)
                .hasMessageContaining("DevX");
        assertThatThrownBy(() -> source(Family.IONIC).open("sim1", IONIC.settings()))
                .isInstanceOf(ProviderUnavailableException.class)
                .hasMessageContaining("GDA_SIM_NICS");
    }

    @ParameterizedTest
    @EnumSource
    void ringsAndDoorbellsStartOnPagesSoThatAGpuCanPinThem(Family family) {
        try (RingBackEnd nic = source(family).open("sim0", Simulation.of(family).settings())) {
            Rings rings = nic.createRings(new RingSizes(9, 32, 500, 4));
            for (Ring ring :
                    List.of(rings.send(), rings.sendCompletions(), rings.receive(), rings.receiveCompletions())) {
                assertThat(ring.entries().address() % 4096).isZero();
                assertThat(ring.doorbell().address() % 4096).isZero();
            }
            rings.release();
            assertThat(rings.send().entries().scope().isAlive()).isFalse();
        }
    }

    private static RingSource source(Family family) {
        return ServiceLoader.load(RingSource.class).stream()
                .map(ServiceLoader.Provider::get)
                .filter(source -> source.name().equals(family.provider()))
                .findFirst()
                .orElseThrow();
    }
}
