package dev.gda.it.cli;

import static dev.gda.it.cli.Command.gda;
import static org.assertj.core.api.Assertions.assertThat;

import com.google.gson.GsonBuilder;
import com.google.gson.Strictness;
import dev.gda.it.cli.Command.Result;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

class InfoAndPerfTest {
    private static final String NO_SUCH_DEVICE = "no\\\"such\tdevice";

    record Info(int processors, String withinHost, String betweenHosts, List<Entry> providers) {}

    record Entry(String name, boolean available, List<String> devices, String reason, String cure) {}

    @Test
    void infoSaysWhatWorksWhyNotTheRestAndWhatToDo() {
        String text = gda("info").env("GDA_DEVICES", "none").run().succeeded().out();
        assertThat(text).containsPattern("(?m)^shm +yes").containsPattern("(?m)^ucx +no +\\S");
        assertThat(text).contains("To do: ", "Ranks on this host would use shm; other hosts are out of reach.");
    }

    @Test
    void infoPrintsValidJson() {
        String json = gda("info", "--json")
                .env("GDA_DEVICES", NO_SUCH_DEVICE)
                .run()
                .succeeded()
                .out();
        Info info = new GsonBuilder().setStrictness(Strictness.STRICT).create().fromJson(json, Info.class);
        assertThat(info.withinHost()).isEqualTo("shm");
        assertThat(info.betweenHosts()).isNull();
        assertThat(info.providers().getFirst().devices()).isNotEmpty();
        assertThat(info.providers())
                .filteredOn(provider -> !provider.available())
                .isNotEmpty()
                .allSatisfy(provider ->
                        assertThat(List.of(provider.reason(), provider.cure())).noneMatch(String::isBlank));
    }

    @Test
    void perfPrintsThePeersRows() {
        Result result = gda("perf", "--tsv", "shmem", "barrier").run().succeeded();
        assertThat(result.lines().stream().map(row -> row.replaceFirst("\t[0-9]+\\.[0-9]{3}\t", " ")))
                .containsExactly(
                        "put_lat\t8 ns",
                        "get_lat\t8 ns",
                        "put_rate\t8 Mops/s",
                        "put_bw\t4096 GB/s",
                        "put_bw\t65536 GB/s",
                        "put_bw\t1048576 GB/s",
                        "put_bw\t16777216 GB/s",
                        "fadd_lat\t8 ns",
                        "barrier\t0 ns");
    }

    @Test
    void perfPrintsATableAndProgress() {
        Result result = gda("perf", "-n", 3, "GET-LAT").run().succeeded();
        assertThat(result.out()).matches("test +size +result +garbage\nget_lat +8 B +[0-9.,]+ ns +0\\.0 B/op\n");
        assertThat(result.err()).isEqualTo("measuring get_lat, 8 B\n");
    }

    @Test
    void ratiosTakeTheBestOfEachSideAndJudgeIt(@TempDir Path folder) throws IOException {
        Files.writeString(
                folder.resolve("peer"), "get_lat\t8\t30\tns\ta\nget_lat\t8\t20\tns\tb\nput_rate\t8\t80\tMops/s\ta\n");
        Files.writeString(
                folder.resolve("gda"),
                "get_lat\t8\t9\tns\nget_lat\t8\t11\tns\nput_rate\t8\t200\tMops/s\nput_rate\t8\t90\tMops/s\n");
        Path benchmarks = Command.ROOT.resolve("benchmarks");
        Result result = Command.of(
                        "awk",
                        "-v",
                        "mode=shm",
                        "-f",
                        benchmarks.resolve("ratios.awk"),
                        benchmarks.resolve("targets.txt"),
                        "side=peer",
                        "./peer",
                        "side=gda",
                        "./gda")
                .in(folder)
                .run();
        assertThat(result.lines().stream().skip(1).map(line -> line.replaceAll(" +", " ")))
                .containsExactly(
                        "get_lat 8 ns 9.000 20.000 0.45 <= 0.5 met b",
                        "put_rate 8 Mops/s 200.000 80.000 2.50 >= 3 MISSED a");
        assertThat(result.status()).isOne();
    }
}
