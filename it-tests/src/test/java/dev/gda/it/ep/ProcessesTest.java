package dev.gda.it.ep;

import static org.assertj.core.api.Assertions.assertThat;

import dev.gda.it.cli.Command;
import dev.gda.testing.FullMatrixOnly;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

@FullMatrixOnly
class ProcessesTest {
    @ParameterizedTest
    @ValueSource(strings = {"examples/MoeLayer.java", "examples/MoeTraining.java"})
    void theExamplesEqualTheOneProcessResult(String example) {
        var result = Command.gda("run", "-n", 3, Command.ROOT.resolve(example)).run();
        assertThat(result.succeeded().lines())
                .filteredOn(line -> line.endsWith("equal the one-process result"))
                .hasSize(3);
    }

    @Test
    void survivorsOfAKilledProcessGoOnServing() {
        try (var running = Command.gda("run", "-n", 3, "--keep-going", ServingProgram.class)
                .start()) {
            String victim = running.awaitLines("before [7.0, 70.0] lost 0", 3).stream()
                    .filter(line -> line.contains("rank 1"))
                    .findFirst()
                    .orElseThrow();
            long pid = Long.parseLong(victim.substring(victim.lastIndexOf(' ') + 1));
            ProcessHandle.of(pid).orElseThrow().destroyForcibly();
            assertThat(running.await().lines())
                    .filteredOn("after [5.0, 50.0] lost 2 without 1 [1]"::equals)
                    .hasSize(2);
        }
    }
}
