package dev.gda.it.cli;

import static java.util.stream.Collectors.joining;
import static org.assertj.core.api.Assertions.assertThat;

import dev.gda.it.cli.Command.Result;
import dev.gda.testing.FullMatrixOnly;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import javax.xml.parsers.DocumentBuilderFactory;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.w3c.dom.Element;

class BenchmarkScriptsTest {
    @FullMatrixOnly
    @Test
    void freshRowsReplaceOldOnesInTheTableAndSweepsArePlotted(@TempDir Path folder) throws Exception {
        Path page = Files.writeString(folder.resolve("performance.md"), """
        <!-- figures of large: written by benchmarks/report -->
        kept
        <!-- end of figures -->
        <!-- figures of small: written by benchmarks/report -->
        old
        <!-- end of figures -->
        ## Method
        """);
        Files.writeString(folder.resolve("small.tsv"), """
        # a machine
        shm,8,barrier,0,ns,3,900,800,2500,!,1000,1000,1000,,0.90,<= 0.5,MISSED,a
        shm,2,barrier,0,ns,3,50,40,60,,100,90,110,,0.50,<= 0.6,met,a
        shm,2,get_lat,8,ns,1,9,9,9,,20,20,20,,0.45,<= 0.5,met,a
        shm,2,get_lat,8,ns,1,12345.6,12345.6,12345.6,,20,20,20,,617.28,<= 0.5,MISSED,b
        shm,2,put_sweep,8,GB/s,1,1,1,1,,,,,,,,,not measured
        shm,2,put_sweep,64,GB/s,1,10,10,10,,,,,,,,,not measured
        """.replace(',', '\t'));
        Path java = Path.of(System.getProperty("java.home"), "bin", "java");
        Command.of(java, Command.ROOT.resolve("benchmarks/Figures.java"), "small.tsv", ".")
                .in(folder)
                .run()
                .succeeded();

        assertThat(page).content().doesNotContain("old").contains("kept", "Measured on a machine.", """
        |---|--:|---|--:|--:|--:|--:|--:|---|---|
        | shm | 2 | `barrier` |  | 3 | 50 ns (40 to 60) | 100 ns (90 to 110) | 0.50 | at most 0.6: met | a |
        | shm | 2 | `get_lat` | 8 B | 1 | 12.3 \u00b5s | 20 ns | 617.28 | at most 0.5: **missed** | b |
        | shm | 8 | `barrier` |  | 3 | 900 ns (800 to 2500) **!** | 1 \u00b5s | 0.90 | at most 0.5: **missed** | a |
        <!-- end of figures -->
        ## Method
        """);
        Element ours = (Element) DocumentBuilderFactory.newInstance()
                .newDocumentBuilder()
                .parse(folder.resolve("by-size.svg").toFile())
                .getElementsByTagName("polyline")
                .item(1);
        assertThat(ours.getAttribute("points"))
                .as("1 and 10 on an axis from 1 to 100")
                .isEqualTo("85.0,255.0 450.0,145.0");
    }

    @Test
    void aRuleWithoutABoundKeepsItsRowFromLaterRules(@TempDir Path folder) throws IOException {
        Files.writeString(folder.resolve("peer"), "put_sweep\t8\t1\tGB/s\ta\n");
        Files.writeString(folder.resolve("gda"), "put_sweep\t8\t9\tGB/s\n");
        assertThat(rows(ratios(folder, "tcp", 2).succeeded()))
                .containsExactly("put_sweep 2 8 GB/s 9 (9-9) 1 (1-1) 9.00 a");
    }

    @Test
    void ratiosTakeTheMedianOfEachSideAndJudgeIt(@TempDir Path folder) throws IOException {
        // a has the best launch and b the best median; c lost its trial, so one launch is all that it has.
        Files.writeString(
                folder.resolve("peer"),
                launches("get_lat 8 %d ns a", 30, 5, 31)
                        + launches("get_lat 8 %d ns b", 22, 20, 19)
                        + launches("get_lat 8 %d ns c", 15)
                        + launches("put_rate 8 %d Mops/s a", 70, 90)
                        + launches("put_rate 8 %d Mops/s b", 100, 40));
        Files.writeString(
                folder.resolve("gda"),
                launches("get_lat 8 %d ns", 11, 2, 9) + launches("put_rate 8 %d Mops/s", 900, 90, 200));
        Result result = ratios(folder, "shm", 2);
        assertThat(rows(result))
                .containsExactly(
                        "get_lat 2 8 ns 9 (2-11) 20 (19-22) 0.45 <= 0.5 met b",
                        "put_rate 2 8 Mops/s 200 (90-900)! 80 (70-90) 2.50 >= 5 MISSED a");
        assertThat(result.status()).isOne();
    }

    @Test
    void fromFourRanksOnOneSlowLaunchMissesTheTarget(@TempDir Path folder) throws IOException {
        Files.writeString(folder.resolve("peer"), launches("barrier 0 %d ns a", 100));
        Files.writeString(folder.resolve("gda"), launches("barrier 0 %d ns", 40, 81, 40));
        assertThat(rows(ratios(folder, "shm", 2)))
                .containsExactly("barrier 2 0 ns 40 (40-81)! 100 (100-100) 0.40 <= 0.6 met a");
        assertThat(rows(ratios(folder, "shm", 16)))
                .containsExactly("barrier 16 0 ns 40 (40-81)! 100 (100-100) 0.40 <= 0.5 MISSED a");
    }

    private static String launches(String row, int... values) {
        return IntStream.of(values).mapToObj(row::formatted).collect(joining("\n", "", "\n"));
    }

    private static Stream<String> rows(Result result) {
        return result.lines().stream().skip(1).map(line -> line.replaceAll(" +", " "));
    }

    private static Result ratios(Path folder, String mode, int ranks) {
        Path benchmarks = Command.ROOT.resolve("benchmarks");
        return Command.of(
                        "awk",
                        "-v",
                        "mode=" + mode,
                        "-v",
                        "ranks=" + ranks,
                        "-f",
                        benchmarks.resolve("ratios.awk"),
                        benchmarks.resolve("targets.txt"),
                        "side=peer",
                        "./peer",
                        "side=gda",
                        "./gda")
                .in(folder)
                .run();
    }
}
