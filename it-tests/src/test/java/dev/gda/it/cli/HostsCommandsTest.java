package dev.gda.it.cli;

import static dev.gda.it.cli.Command.gda;
import static org.assertj.core.api.Assertions.assertThat;

import com.google.gson.GsonBuilder;
import com.google.gson.Strictness;
import dev.gda.it.cli.Command.Result;
import dev.gda.sim.Simulation;
import dev.gda.sim.Simulation.Atomics;
import dev.gda.sim.Simulation.Family;
import dev.gda.testing.FakeGpu;
import dev.gda.testing.FullMatrixOnly;
import java.io.IOException;
import java.net.InetAddress;
import java.net.ServerSocket;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

/** {@code gda info} and {@code gda verify} on simulated servers. */
@FullMatrixOnly
class HostsCommandsTest {
    private static final Simulation SERVER =
            Simulation.server(Family.BNXT).gpus(4).nics(4);

    record Listing(String betweenHosts, List<ListedGpu> gpus, List<ListedNic> nics) {}

    record ListedGpu(List<String> nearestNics) {}

    record ListedNic(String name, boolean used) {}

    @TempDir
    Path folder;

    @Test
    void infoShowsWhichGpusAndNicsBelongTogether() {
        Map<String, String> server =
                SERVER.stockLibraries().frontEnd(Family.MLX5).portsDown(1).environment();
        assertThat(with(gda("info"), server).run().succeeded().out())
                .containsPattern("GPU 0 +5100:10:00.0 .*; on one PCIe switch with sim3\n")
                .containsPattern("GPU 2 +5102:12:00.0 .*; on one socket with sim0\n")
                .containsPattern("NIC sim0 +5103:80:00.0 +400 Gb/s Ethernet\n")
                .containsPattern("NIC sim1 .* is down")
                .containsPattern("NIC front .* not used")
                .contains("between hosts sim-verbs");
        Listing listing = new GsonBuilder()
                .setStrictness(Strictness.STRICT)
                .create()
                .fromJson(with(gda("info", "--json"), server).run().succeeded().out(), Listing.class);
        assertThat(listing.gpus()).flatMap(ListedGpu::nearestNics).containsExactly("sim3", "sim2", "sim0", "sim0");
        assertThat(listing.nics())
                .filteredOn(ListedNic::used)
                .map(ListedNic::name)
                .containsExactly("sim0", "sim2", "sim3");
    }

    @Test
    void verifyPassesIsolatedRailsThatWork() throws IOException {
        Result result = verify(SERVER.isolatedRails(), SERVER.isolatedRails());
        assertThat(result.succeeded().out())
                .containsPattern("(?m)^0 h0 +\\.\\.\\.\\.$")
                .contains("0 of 24 links from one rail to another work", "isolated", "Passed")
                .doesNotContain("GPU memory was not tried");
    }

    @Test
    void verifyNamesEachBrokenLinkAndItsCure() throws IOException {
        Result result = verify(
                SERVER.portsDown(0), SERVER.cablesCut(1).atomics(Atomics.FAILING_ON_GPU, 2), SERVER.withoutGpuDirect());
        assertThat(result.out())
                .containsPattern("(?m)^0 h0 +DXA\\. +DGGG$")
                .containsPattern("(?m)^1 h1 +DX\\.\\. +GXGG$")
                .containsPattern("(?m)^2 h2 +D\\.\\.\\. +\\.XA\\.$")
                .contains(
                        "D rail 0, h0 sim0: The link of sim0 is down",
                        "X rail 1, h2 sim1 to h1 sim1: ",
                        "A rail 2, h0 sim2 to h1 sim2, in GPU memory: ",
                        "G rail 3, h1 sim3 to h2 sim3, in GPU memory: Cannot register",
                        "To do: Check the cable",
                        "To do: Load the GPU driver's peer-memory module",
                        "the rails are routable");
        assertThat(result.status()).isOne();
        assertThat(folder.resolve("report")).content().contains("X rail 1, h2 sim1 to h1 sim1");
    }

    @Test
    void verifyFailsIfTheJobWouldFallBackOnASlowerNetwork() throws IOException {
        Simulation server = SERVER.frontEnd(Family.MLX5);
        Result result = verify(server, server.portsDown(0, 1, 2, 3));
        assertThat(result.out()).contains("fastest RDMA NICs are not used", "Every simulated link is down");
        assertThat(result.status()).isOne();
    }

    /** Starts a task on each server, as torchrun would, and returns the first's result. */
    private Result verify(Simulation... servers) throws IOException {
        int port;
        try (ServerSocket free = new ServerSocket(0, 1, InetAddress.getLoopbackAddress())) {
            port = free.getLocalPort();
        }
        List<Command.Running> tasks = new ArrayList<>();
        try (FakeGpu driver = FakeGpu.install(SERVER.gpuAddresses())) {
            for (Simulation server : servers) {
                Command task = gda("verify", "--report", folder.resolve("report"))
                        .env("RANK", tasks.size())
                        .env("WORLD_SIZE", servers.length)
                        .env("GDA_RENDEZVOUS", "127.0.0.1:" + port)
                        .env("GDA_SECRET", "a secret of this test alone");
                tasks.add(with(
                                with(task, driver.environment()),
                                server.onHost("h" + tasks.size()).environment())
                        .start());
            }
            Result first = tasks.getFirst().await();
            tasks.stream()
                    .skip(1)
                    .forEach(task -> assertThat(task.await().succeeded().out()).isEmpty());
            return first;
        } finally {
            tasks.forEach(Command.Running::close);
        }
    }

    private static Command with(Command command, Map<String, String> variables) {
        variables.forEach(command::env);
        return command;
    }
}
