package dev.gda.it.cli;

import static org.assertj.core.api.Assertions.assertThat;

import dev.gda.it.cli.Command.Result;
import dev.gda.testing.FullMatrixOnly;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import javax.xml.parsers.DocumentBuilderFactory;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.w3c.dom.Element;

class BenchmarkScriptsTest {
    @FullMatrixOnly
    @Test
    void freshRowsReplaceOldOnesInTheTableAndSweepsArePlotted(@TempDir Path folder) throws Exception {
        Path page = Files.copy(Command.ROOT.resolve("docs/performance.md"), folder.resolve("performance.md"));
        Files.writeString(folder.resolve("all"), """
        shm,barrier,0,ns,50,100,0.50,<= 0.6,met,a
        shm,get_lat,8,ns,9,20,0.45,<= 0.5,met,a
        """.replace(',', '\t'));
        Files.writeString(folder.resolve("fresh"), """
        shm,get_lat,8,ns,12345.6,20,617.28,<= 0.5,MISSED,b
        shm,put_sweep,8,GB/s,1,,,,,not measured
        shm,put_sweep,64,GB/s,10,,,,,not measured
        """.replace(',', '\t'));
        Path java = Path.of(System.getProperty("java.home"), "bin", "java");
        Command.of(java, Command.ROOT.resolve("benchmarks/Figures.java"), "fresh", "all", ".")
                .in(folder)
                .run()
                .succeeded();

        assertThat(page).content().contains("## Method", """
        |---|---|--:|--:|--:|--:|---|---|
        | shm | `barrier` |  | 50 ns | 100 ns | 0.50 | at most 0.6: met | a |
        | shm | `get_lat` | 8 B | 12.3 \u00b5s | 20 ns | 617.28 | at most 0.5: **missed** | b |
        <!-- end of figures -->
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
        assertThat(ratios(folder, "tcp").succeeded().lines().getLast().replaceAll(" +", " "))
                .isEqualTo("put_sweep 8 GB/s 9.000 1.000 9.00 a");
    }

    @Test
    void ratiosTakeTheBestOfEachSideAndJudgeIt(@TempDir Path folder) throws IOException {
        Files.writeString(
                folder.resolve("peer"), "get_lat\t8\t30\tns\ta\nget_lat\t8\t20\tns\tb\nput_rate\t8\t80\tMops/s\ta\n");
        Files.writeString(
                folder.resolve("gda"),
                "get_lat\t8\t9\tns\nget_lat\t8\t11\tns\nput_rate\t8\t200\tMops/s\nput_rate\t8\t90\tMops/s\n");
        Result result = ratios(folder, "shm");
        assertThat(result.lines().stream().skip(1).map(line -> line.replaceAll(" +", " ")))
                .containsExactly(
                        "get_lat 8 ns 9.000 20.000 0.45 <= 0.5 met b",
                        "put_rate 8 Mops/s 200.000 80.000 2.50 >= 3 MISSED a");
        assertThat(result.status()).isOne();
    }

    private static Result ratios(Path folder, String mode) {
        Path benchmarks = Command.ROOT.resolve("benchmarks");
        return Command.of(
                        "awk",
                        "-v",
                        "mode=" + mode,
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
