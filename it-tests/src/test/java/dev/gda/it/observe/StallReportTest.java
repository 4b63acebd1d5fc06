package dev.gda.it.observe;

import static dev.gda.it.cli.Command.gda;
import static org.assertj.core.api.Assertions.assertThat;

import dev.gda.it.cli.Command;
import dev.gda.it.cli.Command.Result;
import dev.gda.it.cli.Command.Running;
import dev.gda.it.cli.Scenario;
import dev.gda.testing.Eventually;
import dev.gda.testing.FullMatrixOnly;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

@FullMatrixOnly
class StallReportTest {
    private static final String HEADING = "The job has stalled.";

    @Test
    void aHealthyJobLogsOneLineAtInfo() {
        Result result = gda("run", "-n", 3, Scenario.class, "ring")
                .env("GDA_LOG", "Info")
                .run()
                .succeeded();
        assertThat(result.err()).hasLineCount(1).contains("INFO", "Using shm, the highest in priority that works.");
    }

    @Test
    void aTimeoutBringsOneReportOfWhoWaitsForWhomAndWhere() {
        Result result = gda("run", "-n", 3, "--timeout", "3s", "--grace", 0, StallingProgram.class, "late")
                .run();
        assertThat(result.err())
                .containsOnlyOnce(HEADING + " Not waiting for any peer: rank 2.\n")
                .containsPattern(
                        entry(0, "has waited .* s for the word at offset 0 on PE 0 to be EQ 7; it is 6", "awaitWord"))
                .containsPattern(entry(1, "has waited .* s for PE [02] in .*", "meet"))
                .containsPattern(entry(2, "is asleep or blocked, but not on a peer", "dawdle"));
        assertThat(result.lastError()).contains("GdaTimeoutException", "Not waiting for any peer: rank 2.");
    }

    @Test
    void withoutATimeoutTheJobGoesOnAfterTheReportWhichNamesAStoppedRank() {
        try (Running job = gda("run", "-n", 3, "-Dgda.stall=3s", StallingProgram.class, "all")
                .start()) {
            String first = job.awaitLines("ready 0 ", 1).getFirst();
            job.awaitLines("ready ", 3);
            Command.of("sh", "-c", "kill -STOP " + first).run().succeeded();
            Eventually.await("the report", () -> job.errorsSoFar().contains(HEADING));
            assertThat(job.process().isAlive()).isTrue();
            job.process().destroy();
            assertThat(job.await().err())
                    .containsOnlyOnce(HEADING)
                    .contains("Not answering: rank 0.", "rank 0 does not answer", "rank 2 (thread main) has waited");
        }
    }

    @Test
    void aRankThatClosedTooSoonIsNamedAndRanksAtOnePlaceAreFolded() {
        Result result = gda("run", "-n", 7, "-Dgda.deadlock=500ms", StallingProgram.class, "gone")
                .run();
        assertThat(result.err())
                .containsOnlyOnce(HEADING + " Already closed: rank 0.\n")
                .contains("for ranks [1, 2, 3, 4, 5, 6] to close", "\n  and likewise ranks [5, 6]\n      at ");
        assertThat(result.status()).isOne();
    }

    @Test
    void aDeadlockOnLocksShowsWhoHoldsWhich() {
        Result result = gda("run", "-n", 2, "--timeout", "3s", "--grace", 0, StallingProgram.class, "locks")
                .run();
        assertThat(result.err())
                .contains(
                        HEADING + " Every rank is waiting, so this may be a deadlock. Holding a lock: ranks [0, 1].\n")
                .containsPattern("rank 0 .* for (the lock at heap offset \\d+), with 1 ahead. It holds (.*)\n"
                        + "  rank 1 .* for \\2, with 1 ahead. It holds \\1\n");
    }

    @Test
    void aRankThatHasNotJoinedIsNamedAndMayStillCome(@TempDir Path folder) throws IOException {
        Path leave = folder.resolve("leave to join");
        try (Running job = gda("run", "-n", 2, "-Dgda.stall=200ms", StallingProgram.class, "absent", leave)
                .start()) {
            Eventually.await(
                    "the report", () -> job.errorsSoFar().contains("The job has not started. Not yet joined: rank 0."));
            Files.createFile(leave);
            job.await().succeeded();
        }
    }

    private static String entry(int rank, String doing, String method) {
        return "\n  rank " + rank + " \\(thread main\\) " + doing + "\n      at " + StallingProgram.class.getName()
                + "." + method + "\\(StallingProgram.java:\\d+\\)\n";
    }
}
