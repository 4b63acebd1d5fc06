package dev.gda.it.shmem;

import static org.assertj.core.api.Assertions.assertThat;

import dev.gda.it.cli.Command;
import dev.gda.testing.FullMatrixOnly;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

/** Each example checks its own result, and fails the job if it is wrong. */
@FullMatrixOnly
class ExamplesTest {
    @ParameterizedTest
    @CsvSource({
        "Jacobi, sim-bnxt, 2, 21, 40, 40 steps on 2 PEs equal the serial result",
        "Gups, shm, 3, 1000, 200000, '600000 updates, all correct'"
    })
    void runsAsProcesses(String example, String provider, int pes, int size, int work, String verdict) {
        var source = Command.ROOT.resolve("examples/" + example + ".java");
        var result = Command.gda("run", "-n", pes, "--provider", provider, source, size, work)
                .run();
        assertThat(result.succeeded().out()).startsWith(verdict);
    }
}
