package dev.gda.it.cli;

import static dev.gda.it.cli.Command.gda;
import static org.assertj.core.api.Assertions.assertThat;

import com.google.gson.GsonBuilder;
import com.google.gson.Strictness;
import dev.gda.it.cli.Command.Result;
import dev.gda.testing.FullMatrixOnly;
import java.util.List;
import org.junit.jupiter.api.Test;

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

    @FullMatrixOnly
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

    @FullMatrixOnly
    @Test
    void perfPrintsThePeersRows() {
        Result result = gda("perf", "--tsv", "shmem", "collectives").run().succeeded();
        assertThat(result.lines().stream().map(row -> row.replaceFirst("\t[0-9]+\\.[0-9]{3}\t", " ")))
                .containsExactly(
                        "put_lat\t8 ns",
                        "get_lat\t8 ns",
                        "put_rate\t8 Mops/s",
                        "put_scatter\t8 Mops/s",
                        "put_bw\t4096 GB/s",
                        "put_bw\t65536 GB/s",
                        "put_bw\t1048576 GB/s",
                        "put_bw\t16777216 GB/s",
                        "fadd_lat\t8 ns",
                        "barrier\t0 ns",
                        "allreduce\t8 ns",
                        "allreduce\t65536 ns",
                        "allreduce\t4194304 ns",
                        "alltoall\t65536 ns",
                        "alltoall\t1048576 ns");
    }

    @FullMatrixOnly
    @Test
    void perfPrintsATableAndProgress() {
        Result result = gda("perf", "-n", 3, "GET-LAT").run().succeeded();
        assertThat(result.out()).matches("test +size +result +garbage\nget_lat +8 B +[0-9.,]+ ns +0\\.0 B/op\n");
        assertThat(result.err()).isEqualTo("measuring get_lat, 8 B\n");
    }
}
