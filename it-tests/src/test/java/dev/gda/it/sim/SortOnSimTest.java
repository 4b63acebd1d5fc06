package dev.gda.it.sim;

import static org.assertj.core.api.Assertions.assertThat;

import dev.gda.it.cli.Command;
import dev.gda.sim.Simulation;
import dev.gda.sim.Simulation.Atomics;
import dev.gda.sim.Simulation.Family;
import dev.gda.testing.FullMatrixOnly;
import dev.gda.testing.Matrix;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.Random;
import java.util.stream.Stream;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.MethodSource;

/** The sort example, with each rank a process of its own. */
@FullMatrixOnly
class SortOnSimTest {
    static Stream<Simulation> simulations() {
        return Stream.of(
                        SimContract.unruly(Family.MLX5),
                        Simulation.of(Family.IONIC)
                                .nics(2)
                                .isolatedRails()
                                .atomics(Atomics.FAILING)
                                .collapsedCompletions(),
                        SimContract.unruly(Family.BNXT),
                        SimContract.unruly(Family.IONIC))
                .limit(Matrix.EXHAUSTIVE ? 4 : 2);
    }

    @ParameterizedTest
    @MethodSource("simulations")
    void sorts(Simulation simulation, @TempDir Path folder) throws IOException {
        List<String> lines = new Random(1)
                .longs(Matrix.EXHAUSTIVE ? 50_000 : 10_000)
                .mapToObj(Long::toHexString)
                .toList();
        Path in = Files.write(folder.resolve("in"), lines);
        Path out = folder.resolve("out");
        Command command = Command.gda("run", "-n", 3, Command.ROOT.resolve("examples/Sort.java"), in, out);
        simulation.environment().forEach(command::env);

        Command.Result result = command.env("GDA_LOG", "info").run().succeeded();

        assertThat(result.err()).contains(simulation.environment().get("GDA_PROVIDER"));
        assertThat(Files.readAllLines(out)).isEqualTo(lines.stream().sorted().toList());
    }
}
