package dev.gda.it.shmem;

import static org.assertj.core.api.Assertions.assertThat;

import dev.gda.it.cli.Command;
import dev.gda.testing.FullMatrixOnly;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

/** The check with ranks that are processes. */
@FullMatrixOnly
class CheckProcessesTest {
    @TempDir
    private Path folder;

    @ParameterizedTest
    @CsvSource({"Jacobi, 50 100, 100 steps on 3 PEs equal the serial result", "PageRank, edges.txt, 3\t"})
    void theExamplesAreClean(String example, String arguments, String verdict) throws IOException {
        Files.writeString(folder.resolve("edges.txt"), "1 3\n2 3\n3 1\n4 3\n");
        List<Object> command =
                List.of("run", "-n", 3, "--check", Command.ROOT.resolve("examples/" + example + ".java"));
        var result = Command.gda(Stream.concat(command.stream(), Stream.of(arguments.split(" ")))
                        .toArray())
                .in(folder)
                .run();
        assertThat(result.succeeded().lines()).anyMatch(line -> line.startsWith(verdict));
    }

    @Test
    void aRaceFailsTheCommandAndNamesTheLinesOfASourceFile() throws IOException {
        Path source = Files.writeString(folder.resolve("Race.java"), """
                void main() {
                    try (var shmem = dev.gda.shmem.Shmem.init()) {
                        var table = shmem.mallocLongs(4);
                        if (shmem.myPe() == 0) table.set(1, 2, 42);
                        else table.atomicAdd(1, 2, 1);
                    }
                }
                """);
        var result = Command.gda("run", "-n", 2, source).env("GDA_CHECK", 1).run();
        assertThat(result.status()).isNotZero();
        assertThat(result.err())
                .contains(
                        "Race on bytes 16 to 23 of the block from Race.main(Race.java:3), on rank 1",
                        "rank 0: SymmetricLongs.set writes bytes 16 to 23, at Race.main(Race.java:4)",
                        "rank 1: SymmetricLongs.atomicAdd atomically updates bytes 16 to 23, at Race.main(Race.java:5)");
    }
}
