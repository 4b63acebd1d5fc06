package dev.gda.it.cli;

import static org.assertj.core.api.Assertions.assertThat;

import dev.gda.it.cli.Command.Result;
import dev.gda.testing.ExhaustiveOnly;
import dev.gda.testing.FullMatrixOnly;
import dev.gda.testing.Prerequisites;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.stream.Stream;
import javax.tools.ToolProvider;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

/** The benchmark's programs and their C twins do the same work. How long they take is no concern of a test. */
@FullMatrixOnly
class WholeProgramsTest {
    private static final Path BENCHMARKS = Command.ROOT.resolve("benchmarks");
    private static final Path PROGRAMS = BENCHMARKS.resolve("programs");

    @TempDir
    static Path classes;

    private static List<String> peers;

    @BeforeAll
    static void compile() throws IOException {
        Prerequisites.requireProgram("oshcc", "openmpi-bin");
        Result header = Command.of("oshcc", "-E", "-include", "shmem.h", "-xc", "/dev/null")
                .run();
        Prerequisites.require(header.status() == 0, "shmem.h is missing (Debian package: libopenmpi-dev)");
        List<String> arguments =
                new ArrayList<>(List.of("-proc:none", "--add-modules=jdk.incubator.vector", "-d", classes.toString()));
        try (Stream<Path> files = Files.list(PROGRAMS)) {
            files.map(Path::toString).filter(file -> file.endsWith(".java")).forEach(arguments::add);
        }
        assertThat(ToolProvider.getSystemJavaCompiler().run(null, null, null, arguments.toArray(String[]::new)))
                .isZero();
        peers = Command.of(BENCHMARKS.resolve("peers/run"), "shm").run().succeeded().lines().stream()
                .filter(peer -> peer.endsWith("/mpi/ob1") || peer.endsWith("/shmem/ucx"))
                .toList();
    }

    @ParameterizedTest
    @CsvSource({"FirstSteps, first_steps", "Jacobi, jacobi", "IntSort, int_sort", "Bfs, bfs"})
    void twinsPrintTheSameResult(String java, String c) {
        String ours = result(Command.gda("run", "-n", 2, "-cp", classes, java, 21, 70));
        assertThat(ours).isNotEqualTo("0");
        assertThat(peers).hasSizeGreaterThanOrEqualTo(2).allSatisfy(peer -> {
            Command twin = Command.of(BENCHMARKS.resolve("peers/run"), "shm", peer, PROGRAMS.resolve(c + ".c"), 21, 70);
            assertThat(result(twin)).isEqualTo(ours);
        });
    }

    @ExhaustiveOnly
    @Test
    void compareSizesAProgramAndTimesFirstCalls() {
        Result result = Command.of(BENCHMARKS.resolve("compare"), "shm", "int_sort", "first_call")
                .env("COMPARE_LAUNCHES", 1)
                .env("PROGRAM_SECONDS", 0.01)
                .env("FIRST_CALLS", "broadcast")
                .run();
        assertThat(result.status()).as(result.err()).isIn(0, 3);
        assertThat(result.lines())
                .anyMatch(row -> row.matches("int_sort_command .* (met|MISSED) .*, \\d+x\\d+, \\d+% communication"))
                .anyMatch(row -> row.matches("first_call .* (met|MISSED) .*"));
    }

    @ExhaustiveOnly
    @Test
    void aPeerThatFailsAfterItsTrialGivesWayToTheOthers(@TempDir Path folder) throws IOException {
        Path fault = Files.writeString(folder.resolve("fault.h"), """
                #include <stdlib.h>
                #include <sys/stat.h>
                __attribute__((constructor)) static void fail_first_sized_launch(int argc) {
                    if (argc == 3 && mkdir(getenv("FAILED_ONCE"), 0700) == 0) _Exit(1);
                }
                """);
        Result result = Command.of(BENCHMARKS.resolve("compare"), "shm", "int_sort")
                .env("CC", "gcc -include " + fault)
                .env("FAILED_ONCE", folder.resolve("failed"))
                .env("PEERS", "/mpi/")
                .env("COMPARE_LAUNCHES", 1)
                .env("PROGRAM_SECONDS", 0.01)
                .run();
        assertThat(result.status()).as(result.err()).isEqualTo(1);
        assertThat(result.err()).containsOnlyOnce("its rows are left out");
        assertThat(result.lines()).anyMatch(row -> row.matches("int_sort_command .* (met|MISSED) .*/mpi/.*"));
    }

    private static String result(Command program) {
        return program.run().succeeded().lines().stream()
                .filter(line -> line.startsWith("result\t"))
                .findFirst()
                .orElseThrow()
                .split("\t")[2];
    }
}
