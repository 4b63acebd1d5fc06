package dev.gda.it.shape;

import static org.assertj.core.api.Assertions.assertThat;

import dev.gda.ep.EpMode;
import dev.gda.gpu.Gpu;
import dev.gda.it.shape.TwoServers.Flow;
import dev.gda.sim.Simulation;
import dev.gda.sim.Simulation.Atomics;
import dev.gda.sim.Simulation.Family;
import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.function.IntUnaryOperator;
import java.util.stream.LongStream;

/**
 * What must happen, with no setting, on two servers of each shape that have {@code gpus} GPUs each. A pair of ranks trades
 * two blocks each way. {@link #main} runs them on a real GPU, without JUnit.
 */
public final class ServerShapes {
    private final int gpus;

    // Each is a job of its own, which on two cores takes seconds with 16 ranks and 128 NICs.
    boolean withFetchingAtomics = true;
    boolean withExperts = true;

    ServerShapes(int gpus) {
        this.gpus = gpus;
    }

    /** Takes the number of GPUs of a server, 4 or 8, and then the shapes if not all. */
    public static void main(String[] arguments) {
        Map<String, Runnable> shapes = new ServerShapes(Integer.parseInt(arguments[0])).byName();
        boolean failed = false;
        var _ = Gpu.open(0); // or each job would make a context anew, which takes a second
        for (String name : arguments.length > 1 ? List.of(arguments).subList(1, arguments.length) : shapes.keySet()) {
            long start = System.nanoTime();
            try {
                shapes.get(name).run();
                System.out.printf("ok      %-14s %6d ms%n", name, (System.nanoTime() - start) / 1_000_000);
            } catch (RuntimeException | AssertionError e) {
                System.out.printf("FAILED  %-14s %s%n", name, e);
                failed = true;
            }
        }
        System.exit(failed ? 1 : 0);
    }

    Map<String, Runnable> byName() {
        Map<String, Runnable> shapes = new LinkedHashMap<>();
        shapes.put("connectx", this::connectX);
        shapes.put("direct", this::connectXWithDirectPosting);
        shapes.put("pollara", this::pollaraOnIsolatedRails);
        shapes.put("thor2", this::thor2BesideAFrontEnd);
        shapes.put("port-down", this::aPortDownOnOneHost);
        shapes.put("half-the-nics", this::halfAsManyNicsAsGpus);
        return shapes;
    }

    Simulation server(Family family) {
        return Simulation.server(family).gpus(gpus).nics(gpus);
    }

    /** Asserts that every pair went from the sender's NIC to the receiver's, as given for each local index. */
    void assertNicToNic(TwoServers run, IntUnaryOperator nicOf) {
        Map<List<Integer>, Long> blocks = new LinkedHashMap<>();
        for (int rank = 0; rank < 2 * gpus; rank++) {
            for (int peer = 0; peer < gpus; peer++) {
                blocks.merge(List.of(rank, nicOf.applyAsInt(rank % gpus), nicOf.applyAsInt(peer)), 2L, Long::sum);
            }
        }
        List<Flow> expected = new ArrayList<>();
        blocks.forEach((path, count) -> expected.add(new Flow(path.get(0), path.get(1), path.get(2), count)));
        assertThat(run.flows).containsExactlyInAnyOrderElementsOf(expected);
    }

    int nearestNic(int gpu) {
        return gpus - 1 - gpu;
    }

    private void connectX() {
        TwoServers run = new TwoServers(server(Family.MLX5), server(Family.MLX5)).transfers();
        assertNicToNic(run, this::nearestNic);
        assertThat(run.warnings).as("slow paths, such as emulated atomics").isEmpty();
        rest(run, EpMode.THROUGHPUT);
    }

    /** It is refused unless atomics are native. */
    private void connectXWithDirectPosting() {
        TwoServers run = new TwoServers(server(Family.MLX5), server(Family.MLX5), "gpu.posting", "direct").transfers();
        assertNicToNic(run, this::nearestNic);
        rest(run, EpMode.LOW_LATENCY);
    }

    private void pollaraOnIsolatedRails() {
        Simulation server = server(Family.IONIC).isolatedRails().atomics(Atomics.LOCAL);
        TwoServers run = new TwoServers(server, server).transfers();
        assertThat(run.flows).allMatch(flow -> flow.nic() == flow.peerNic());
        assertThat(run.loadOf(0, gpus)).containsOnly(4L * gpus);
        assertThat(run.warnings)
                .satisfiesExactly(
                        line -> assertThat(line).contains("Atomics are emulated", "from sim0 of rank 0"),
                        line -> assertThat(line).contains("The rails are isolated"));
        rest(run, EpMode.LOW_LATENCY);
    }

    private void thor2BesideAFrontEnd() {
        Simulation server = server(Family.BNXT).stockLibraries().frontEnd(Family.MLX5);
        TwoServers run = new TwoServers(server, server).transfers();
        assertNicToNic(run, this::nearestNic); // only sim-verbs opens these
        assertThat(run.warnings).isEmpty();
        rest(run, EpMode.THROUGHPUT);
    }

    /** Were a rail a place in the list of live ports, the later ones would not reach each other. */
    private void aPortDownOnOneHost() {
        Simulation server = server(Family.MLX5).isolatedRails();
        TwoServers run = new TwoServers(server.portsDown(1), server).transfers();
        for (int host = 0; host < 2; host++) {
            long[] load = run.loadOf(host, gpus);
            assertThat(load[1]).isZero();
            assertThat(LongStream.of(load).sum()).isEqualTo(4L * gpus * gpus);
            assertThat(LongStream.of(load)
                            .filter(blocks ->
                                    blocks >= 4L * gpus && blocks <= 4L * (gpus + Math.ceilDiv(gpus, gpus / 2 - 1))))
                    .as("NICs with their own share, and an even part of the lost one's if they are on its socket")
                    .hasSize(gpus - 1);
        }
        assertThat(run.warnings)
                .filteredOn(line -> line.contains("goes without"))
                .singleElement()
                .asString()
                .contains("rank 0", "rail 1, sim1", "is down");
        rest(run, EpMode.THROUGHPUT);
    }

    private void halfAsManyNicsAsGpus() {
        Simulation server = server(Family.MLX5).nics(gpus / 2);
        TwoServers run = new TwoServers(server, server).transfers();
        assertNicToNic(run, gpu -> nearestNic(gpu) / 2);
        assertThat(run.warnings).isEmpty();
        rest(run, EpMode.LOW_LATENCY);
    }

    private void rest(TwoServers run, EpMode mode) {
        if (withFetchingAtomics) {
            run.atomics();
        }
        if (withExperts) {
            run.experts(mode);
        }
    }
}
