package dev.gda.it.shape;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.gda.api.Status;
import dev.gda.sim.Simulation;
import dev.gda.sim.Simulation.Atomics;
import dev.gda.sim.Simulation.Family;
import dev.gda.testing.FakeGpu;
import dev.gda.testing.FullMatrixOnly;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.EnumSource;
import org.junit.jupiter.params.provider.ValueSource;

/** Simulated servers whose GPUs are the stand-in driver's. */
class ServerShapesTest {
    private FakeGpu driver;
    private ServerShapes shapes;

    private Simulation servers(int gpus) {
        shapes = new ServerShapes(gpus);
        driver = FakeGpu.install(shapes.server(Family.MLX5).gpuAddresses());
        System.setProperty("gda.ep.threads", "64");
        return shapes.server(Family.MLX5);
    }

    @AfterEach
    void everythingIsGivenBack() {
        System.clearProperty("gda.ep.threads");
        driver.close();
        assertThat(driver.openThings()).isZero();
    }

    @ParameterizedTest
    @ValueSource(strings = {"connectx", "direct", "pollara", "thor2", "port-down", "half-the-nics"})
    @FullMatrixOnly
    void eightGpusEach(String shape) {
        Simulation server = servers(8);
        driver.withGpus(server.nics(shape.equals("half-the-nics") ? 4 : 8).gpuAddresses());
        shapes.withFetchingAtomics = false;
        shapes.withExperts = !shape.equals("direct");
        shapes.byName().get(shape).run();
    }

    @ParameterizedTest
    @ValueSource(strings = {"direct", "thor2", "port-down", "half-the-nics"})
    @FullMatrixOnly
    void fourGpusEachRaceForWords(String shape) {
        Simulation server = servers(4);
        driver.withGpus(server.nics(shape.equals("half-the-nics") ? 2 : 4).gpuAddresses());
        shapes.withExperts = shape.equals("direct");
        shapes.byName().get(shape).run();
    }

    @ParameterizedTest
    @ValueSource(strings = {"connectx", "pollara"})
    void twoGpusEach(String shape) {
        servers(2);
        shapes.withExperts = false;
        shapes.byName().get(shape).run();
    }

    @ParameterizedTest
    @EnumSource(names = {"FAILING_ON_GPU", "REFUSED_ON_GPU"})
    @FullMatrixOnly
    void atomicsThatFailOnlyInGpuMemoryOnOneNicAreFoundAndEmulated(Atomics atomics) {
        Simulation server = servers(2);
        TwoServers run = new TwoServers(server, server.atomics(atomics, 1)).transfers();
        assertThat(run.warnings).singleElement().asString().contains("emulated", "sim1 of rank 2, in GPU memory");
        run.atomics();
        assertThatThrownBy(new TwoServers(server, server.atomics(atomics), "atomics", "native")::transfers)
                .hasMessageContainingAll("GDA_ATOMICS is native", "in GPU memory");
    }

    @Test
    @FullMatrixOnly
    void gpuMemoryThatNicsTakeButCannotReachIsStagedOnThatHost() {
        Simulation server = servers(2);
        TwoServers run = new TwoServers(server, server.gpusBlocked(0, 1)).transfers();
        assertThat(run.warnings)
                .as("one for each rank of the second host")
                .hasSize(2)
                .allMatch(line -> line.matches(".*staged through pinned.* memory of GPU .* cannot reach it.*IOMMU.*"));
        run.atomics();
    }

    @Test
    @FullMatrixOnly
    void aGpuOtherThanTheFirstThatItsNicCannotReachIsStagedAlone() {
        Simulation server = servers(2);
        TwoServers run = new TwoServers(server, server.gpusBlocked(shapes.nearestNic(1))).transfers();
        assertThat(run.warnings)
                .filteredOn(line -> line.contains("staged"))
                .anyMatch(line -> line.contains("GPU " + server.gpuAddresses().get(1)))
                .allMatch(line -> line.contains("sim0"));
        run.atomics();
    }

    @Test
    @FullMatrixOnly
    void aNicThatAloneCannotReachAGpuIsNamed() {
        Simulation server = servers(2);
        TwoServers run = new TwoServers(server, server.gpusBlocked(0), "rails", "1").transfers();
        assertThat(run.warnings)
                .noneMatch(line -> line.contains("staged"))
                .filteredOn(line -> line.contains("Some NICs do not reach a GPU"))
                .singleElement()
                .asString()
                .contains("to sim0 of rank 2");
    }

    @Test
    @FullMatrixOnly
    void ranksThatOpenOtherGpusThanExpectedStillUseTheNearestNics() {
        Simulation server = servers(2);
        TwoServers run = new TwoServers(server, server);
        run.gpuOf = index -> 1 - index;
        shapes.assertNicToNic(run.transfers(), index -> shapes.nearestNic(1 - index));
        assertThat(run.warnings).hasSize(4).allMatch(line -> line.contains("not the one with its local index"));
        run.atomics();
    }

    @Test
    @FullMatrixOnly
    void onARoutableNetworkOnlyTheHostWithTheDeadPortDoesWithoutIt() {
        Simulation server = servers(4).sockets(1);
        TwoServers run = new TwoServers(server.portsDown(1), server).transfers();
        assertThat(run.loadOf(1, 4)).containsOnly(16);
        long[] load = run.loadOf(0, 4);
        assertThat(load[1]).isZero();
        assertThat(Math.min(load[0], Math.min(load[2], load[3])))
                .as("all others help")
                .isGreaterThan(16);
    }

    @Test
    @FullMatrixOnly
    void aRailThatIsUpButCarriesNothingIsLeftOut() {
        Simulation server = servers(2);
        TwoServers run = new TwoServers(server, server.cablesCut(0)).transfers();
        assertThat(run.flows).allMatch(flow -> flow.nic() == 1 && flow.peerNic() == 1);
        assertThat(run.warnings)
                .anyMatch(line -> line.contains("Nothing gets from sim0 of rank 0 to sim0 of rank 2"))
                .anyMatch(line -> line.contains("through sim1 on the other socket"));
        assertThatThrownBy(new TwoServers(server, server.cablesCut(0, 1))::transfers)
                .hasMessageContainingAll("Nothing gets from sim", "gda verify");
    }

    @Test
    @FullMatrixOnly
    void aKernelsFailedRequestHasTheCauseThatTheNicReports() {
        Simulation faulty = servers(1).failAfter(0, Status.RETRIES_EXCEEDED);
        TwoServers run = new TwoServers(faulty, faulty, "host", "one", "provider", "sim-mlx5", "gpu.posting", "direct");
        assertThatThrownBy(run::transfers).hasMessageContainingAll("A kernel's request", "simulated NIC: injected");
    }

    @Test
    @FullMatrixOnly
    void settingsThatContradictTheMachineAreRefusedWithWhatWasFound() {
        Simulation server = servers(2);
        assertThatThrownBy(new TwoServers(server, server.portsDown(1), "rails", "0,1")::transfers)
                .hasMessageContainingAll("GDA_RAILS puts rank 3 on rail 1", "only the rails [0]", "sim1 is down");
        assertThatThrownBy(new TwoServers(server, server, "devices", "sim0,sim5")::transfers)
                .hasMessageContainingAll("no simulated NIC 'sim5'", "[sim0, sim1]");
        assertThatThrownBy(new TwoServers(server, server, "provider", "shm,sim-bnxt")::transfers)
                .hasMessageContaining("no NIC of this family");
        Simulation stock = shapes.server(Family.BNXT).stockLibraries();
        assertThatThrownBy(new TwoServers(stock, stock, "gpu.posting", "direct")::transfers)
                .hasMessageContainingAll("GDA_GPU_POSTING is direct", "through verbs");
    }
}
