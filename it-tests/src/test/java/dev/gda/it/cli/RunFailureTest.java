package dev.gda.it.cli;

import static dev.gda.it.cli.Command.gda;
import static org.assertj.core.api.Assertions.assertThat;

import dev.gda.it.cli.Command.Result;
import dev.gda.it.cli.Command.Running;
import dev.gda.testing.Eventually;
import dev.gda.testing.FullMatrixOnly;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

class RunFailureTest {
    @FullMatrixOnly
    @Test
    void theFirstFailureIsNamedEvenIfItsPeersExitSooner() {
        Result result =
                gda("run", "-n", 3, "--grace", "2m", Scenario.class, "throw").run();
        assertThat(result.err()).contains("PeerFailedException");
        assertThat(result.lastError())
                .isEqualTo("gda: rank 1 failed with status 1: java.lang.IllegalStateException: boom");
        assertThat(result.status()).isOne();
    }

    @Test
    void aRankThatReturnsWithoutClosingIsTheOneThatIsNamed() {
        Result result = gda("run", "-n", 3, Scenario.class, "forget-to-close").run();
        assertThat(result.lastError()).startsWith("gda: rank 1 exited without closing its job");
        assertThat(result.status()).isOne();
    }

    @ParameterizedTest
    @CsvSource({"20, 1", "200, 64"})
    void tooFewDescriptorsAreRefusedWithTheCure(int limit, int ranks) {
        String script = "ulimit -n $1; exec \"$0\" run -n $2 $3 ring";
        Result result = Command.of("sh", "-c", script, Command.GDA, limit, ranks, Scenario.class)
                .run();
        assertThat(result.err()).hasLineCount(1).contains("'ulimit -n'");
        assertThat(result.status()).isOne();
    }

    @FullMatrixOnly
    @Test
    void aFailureStopsRanksThatDoNotNoticeIt() {
        Result result = gda("run", "-n", 2, "--grace", "100ms", Scenario.class, "exit-while-others-sleep", 300)
                .run();
        assertThat(result.err())
                .isEqualTo("gda: stopped 1 rank that was still running.\ngda: rank 1 failed with status 7\n");
        assertThat(result.status()).isEqualTo(7);
    }

    @FullMatrixOnly
    @Test
    void withKeepGoingTheOthersFinish() {
        Result result = gda("run", "-n", 2, "--grace", 0, "--keep-going", Scenario.class, "exit-while-others-sleep", 1)
                .run();
        assertThat(result.lines()).containsExactly("woke");
        assertThat(result.status()).isEqualTo(7);
    }

    @FullMatrixOnly
    @ParameterizedTest
    @CsvSource({"0, 1, rank 0 failed .*Rank 1 failed before the job started.*", "5, 5, rank 1 failed with status 5"})
    void aRankThatExitsBeforeJoiningHangsNobody(int exit, int status, String message) {
        Result result = gda("run", "-n", 2, "--keep-going", Scenario.class, "exit-before-joining", exit)
                .env("GDA_STARTUP", "off")
                .run();
        assertThat(result.lastError()).matches("gda: " + message);
        assertThat(result.status()).isEqualTo(status);
    }

    @Test
    void survivorsOfAKilledRankAreToldAndNothingIsLeft(@TempDir Path temporary) throws IOException {
        try (Running job = gda("run", "-n", 3, "--grace", "2m", "-Djava.io.tmpdir=" + temporary, Scenario.class, "wait")
                .in(temporary)
                .start()) {
            List<ProcessHandle> ranks = ranks(job, 3);
            long victim = ranks.get(1).pid();
            assertThat(Files.readAllLines(Path.of("/proc/" + victim + "/maps")))
                    .as("writable shared mappings, none of which has a file that could outlive the job")
                    .filteredOn(line -> line.contains(" rw-s "))
                    .isNotEmpty()
                    .allMatch(line -> line.endsWith("(deleted)") || line.contains("anon_inode"));
            ranks.get(1).destroyForcibly();

            Result result = job.await();
            assertThat(result.lines()).contains("0 lost 1", "2 lost 1", "0 closed", "2 closed");
            assertThat(result.lastError()).startsWith("gda: rank 1 failed with status 137 (SIGKILL");
            assertThat(result.status()).isEqualTo(137);
            assertThat(ranks).noneMatch(ProcessHandle::isAlive);
            assertThat(temporary).isEmptyDirectory();
        }
    }

    @FullMatrixOnly
    @ParameterizedTest
    @CsvSource({"INT, 130", "TERM, 143", "KILL, 137"})
    void noRankOutlivesTheLauncher(String signal, int status) {
        // A shell's background jobs inherit an ignored SIGINT.
        try (Running job = Command.of("env", "--default-signal", Command.GDA, "run", "-n", 2, Scenario.class, "sleep")
                .start()) {
            List<ProcessHandle> ranks = ranks(job, 2);
            if (!signal.equals("INT")) {
                signal("STOP", ranks.get(1).pid());
            }
            signal(signal, job.process().pid());
            assertThat(job.await().status()).isEqualTo(status);
            Eventually.await("the ranks' end", () -> ranks.stream().noneMatch(RunFailureTest::runs));
        }
    }

    @FullMatrixOnly
    @Test
    void theJobEndsWhenNobodyReadsItsOutput() {
        String script = "{ \"$0\" run -n 2 \"$1\" endless-output; echo $? >&2; } | head -1";
        Result result =
                Command.of("sh", "-c", script, Command.GDA, Scenario.class).run();
        assertThat(result).isEqualTo(new Result(0, "more\n", "141\n"));
    }

    private static List<ProcessHandle> ranks(Running job, int size) {
        return job.awaitLines("ready ", size).stream()
                .map(line ->
                        ProcessHandle.of(Long.parseLong(line.split(" ")[1])).orElseThrow())
                .toList();
    }

    private static void signal(String name, long pid) {
        Command.of("sh", "-c", "kill -" + name + " " + pid).run().succeeded();
    }

    /** An orphan stays a zombie where nobody reaps it; a zombie has no command. */
    private static boolean runs(ProcessHandle process) {
        return process.isAlive() && process.info().command().isPresent();
    }
}
