package dev.gda.it.cli;

import static org.assertj.core.api.Assertions.assertThat;

import dev.gda.testing.FullMatrixOnly;
import org.junit.jupiter.api.Test;

@FullMatrixOnly
class PerfRowsTest {
    /** Each row checks its data. Whether a target is met is no concern of a test: a miss gives status 3. */
    @Test
    void compareMeasuresSignals() {
        Command.Result result = Command.of(Command.ROOT.resolve("benchmarks/compare"), "shm", "signals")
                .env("COMPARE_LAUNCHES", 1)
                .run();
        assertThat(result.status()).as(result.err()).isIn(0, 3);
        assertThat(result.lines())
                .anyMatch(row -> row.matches("gin_signal_lat +2 +8 \\w*s .* <= 1.1 +(met|MISSED) +signal_lat"));
    }
}
