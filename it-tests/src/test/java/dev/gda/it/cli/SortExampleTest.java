package dev.gda.it.cli;

import static java.nio.charset.StandardCharsets.ISO_8859_1;
import static org.assertj.core.api.Assertions.assertThat;

import dev.gda.testing.ExhaustiveOnly;
import dev.gda.testing.FullMatrixOnly;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Random;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

class SortExampleTest {
    private static final Path SORT = Command.ROOT.resolve("examples/Sort.java");

    @TempDir
    Path folder;

    @FullMatrixOnly
    @ParameterizedTest
    @CsvSource({"1, odd", "2, huge", "3, empty", "4, duplicates", "5, short"})
    void equalsTheSystemsSort(int ranks, String kind) throws IOException {
        Path in = Files.writeString(folder.resolve("in put"), text(kind, new Random(ranks)), ISO_8859_1);
        Path out = Files.writeString(folder.resolve("out put"), "left from an earlier run\n".repeat(10));
        Path expected = sorted(in);
        Command.gda("run", "-n", ranks, SORT, in, out).run().succeeded();
        assertThat(Files.mismatch(out, expected)).isEqualTo(-1);
    }

    @ExhaustiveOnly
    @Test
    void equalsTheSystemsSortOnEightRanks() throws IOException {
        equalsTheSystemsSort(8, "odd");
    }

    @FullMatrixOnly
    @Test
    void sortsInPlace() throws IOException {
        Path file = Files.writeString(folder.resolve("file"), text("odd", new Random(0)), ISO_8859_1);
        Path expected = sorted(file);
        Command.gda("run", "-n", 2, SORT, file, file).run().succeeded();
        assertThat(Files.mismatch(file, expected)).isEqualTo(-1);
    }

    @ParameterizedTest
    @CsvSource({"cat /proc/filesystems |, /dev/stdin", "'', /proc/filesystems"})
    void sortsWhatHasNoSize(String pipe, String in) {
        Path out = folder.resolve("out");
        Command.of("sh", "-c", pipe + " \"$@\"", "sh", Command.GDA, "run", "-n", 2, SORT, in, out)
                .run()
                .succeeded();
        assertThat(out).isNotEmptyFile().hasSameBinaryContentAs(sorted(Path.of("/proc/filesystems")));
    }

    private Path sorted(Path in) {
        Path expected = folder.resolve("expected");
        Command.of("sort", "-o", expected, in).env("LC_ALL", "C").run().succeeded();
        return expected;
    }

    private static String text(String kind, Random random) {
        return switch (kind) {
            case "empty" -> "";
            case "short" -> "b\n\na";
            case "duplicates" -> "same\n".repeat(50_000) + "other\nsame\n";
            case "huge" -> "x".repeat(3_000_000) + "b\nx\n" + "x".repeat(3_000_000) + "a";
            default -> {
                // Short lines of awkward bytes, so many are equal or prefixes of others; no final line feed.
                StringBuilder text = new StringBuilder();
                random.ints(200_000, 0, 10).forEach(i -> text.append("\n\n\0\t\r aZ\u0080\u00ff".charAt(i)));
                yield text.append("last").toString();
            }
        };
    }
}
