package dev.gda.it.shmem;

import static java.util.stream.Collectors.joining;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.assertj.core.api.Assertions.withinPercentage;

import dev.gda.it.cli.Command;
import dev.gda.shmem.Shmem;
import dev.gda.testing.FullMatrixOnly;
import java.lang.reflect.Method;
import java.net.URL;
import java.net.URLClassLoader;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.SplittableRandom;
import java.util.function.Consumer;
import java.util.spi.ToolProvider;
import java.util.stream.Stream;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.Arguments;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.MethodSource;
import org.junit.jupiter.params.provider.ValueSource;

/** {@code examples/PageRank.java}. */
@FullMatrixOnly
class PageRankTest {
    private static final Path SOURCE = Command.ROOT.resolve("examples/PageRank.java");

    @TempDir
    static Path folder;

    private static Method read;

    @BeforeAll
    static void loadTheReader() throws Exception {
        String[] arguments = {"-proc:none", "-d", folder.toString(), "-cp", shmemPath(), SOURCE.toString()};
        assertThat(ToolProvider.findFirst("javac").orElseThrow().run(System.out, System.err, arguments))
                .isZero();
        var loader = new URLClassLoader(new URL[] {folder.toUri().toURL()}, Shmem.class.getClassLoader());
        read = loader.loadClass("PageRank").getDeclaredMethod("read", String.class, Consumer.class);
        read.setAccessible(true);
    }

    /** Vertex numbers are sparse and large, and the graph has loops, repeated edges and vertices with no way out. */
    @ParameterizedTest
    @CsvSource({"--check, 3, 500, 6000", "--provider=sim-mlx5, 2, 9, 14"})
    void equalsASerialRun(String option, int pes, int vertices, int count) throws Exception {
        SplittableRandom random = new SplittableRandom(vertices);
        List<long[]> edges = Stream.generate(() -> new long[] {
                    (long) random.nextInt(1, vertices) << 33, (long) random.nextInt(1 + random.nextInt(vertices)) << 33
                })
                .limit(count)
                .toList();
        Path file = write(edges.stream().map(edge -> edge[0] + "\t" + edge[1]).collect(joining("\n")));
        Map<Long, Double> serial = serial(edges);
        List<Double> best = serial.values().stream()
                .sorted(Comparator.reverseOrder())
                .limit(10)
                .toList();

        List<String> lines = Command.gda("run", "-n", pes, option, SOURCE, file)
                .run()
                .succeeded()
                .lines();
        assertThat(lines).hasSameSizeAs(best);
        for (int i = 0; i < best.size(); i++) {
            String[] fields = lines.get(i).split("\t");
            assertThat(Double.parseDouble(fields[1]))
                    .isCloseTo(best.get(i), withinPercentage(0.001))
                    .isCloseTo(serial.get(Long.valueOf(fields[0])), withinPercentage(0.001));
        }
    }

    @ParameterizedTest
    @ValueSource(
            strings = {
                "7 3\n3 10\n",
                "# Directed graph\n# From\tTo\n7\t3\n3\t10",
                "% 2 edges\n\n  7   3  \n// more\n3 10 # the last\n\n",
                "\uFEFFsource,target\r\n7,3\r\n3, 10\r\n,\r\n",
                "\uFEFF7;3\r3;10\r",
                "# cities\n\"id_1\",\"id2\"\n\"7\",\"3\"\n\"03\",\"10\"\n"
            })
    void readsAnEdgeListAsPeopleSaveIt(String text) throws Exception {
        List<Object> edges = new ArrayList<>();
        assertThat(read.invoke(null, write(text).toString(), (Consumer<Object>) edges::add))
                .isEqualTo(Map.of(7L, 0, 3L, 1, 10L, 2));
        assertThat(edges).hasToString("[Edge[from=0, to=1], Edge[from=1, to=2]]");
    }

    static Stream<Arguments> badFiles() {
        return Stream.of(
                Arguments.of(
                        "1 2\n\n3\n", "line 3: expected two vertex numbers in UTF-8, from and then to, but found: 3"),
                Arguments.of("# weighted\n1 2 0.5\n", "line 2:"),
                Arguments.of("Target,Source\n1,2\n", "line 1:"),
                Arguments.of("1,2\n#DIV/0!,2\n", "line 2:"),
                Arguments.of("x 2\n1 2\n", "line 1:"),
                Arguments.of("1.5 2.5\n1 2\n", "line 1:"),
                Arguments.of("1 2\r\n-1 2\r\n", "line 2:"),
                Arguments.of("1 2\nfrom to\n", "line 2:"),
                Arguments.of("alice bob\nbob carol\n", "line 2:"),
                Arguments.of("1 99999999999999999999\n", "line 1:"),
                Arguments.of("from,to\n", "has no edges"));
    }

    @ParameterizedTest
    @MethodSource("badFiles")
    void namesTheLineOfAnythingElse(String text, String words) {
        assertThatThrownBy(() -> read.invoke(null, write(text).toString(), (Consumer<Object>) _ -> {}))
                .cause()
                .hasMessageContaining(words);
    }

    private static Map<Long, Double> serial(List<long[]> edges) {
        Map<Long, Integer> degree = new HashMap<>();
        for (long[] edge : edges) {
            degree.merge(edge[0], 1, Integer::sum);
            degree.putIfAbsent(edge[1], 0);
        }
        int n = degree.size();
        Map<Long, Double> rank = new HashMap<>();
        degree.keySet().forEach(vertex -> rank.put(vertex, 1.0 / n));
        for (int step = 0; step < 200; step++) {
            Map<Long, Double> old = new HashMap<>(rank);
            double stranded = old.keySet().stream()
                    .filter(vertex -> degree.get(vertex) == 0)
                    .mapToDouble(old::get)
                    .sum();
            rank.replaceAll((_, _) -> (0.15 + 0.85 * stranded) / n);
            edges.forEach(edge -> rank.merge(edge[1], 0.85 * old.get(edge[0]) / degree.get(edge[0]), Double::sum));
        }
        return rank;
    }

    private static Path write(String text) throws Exception {
        return Files.writeString(Files.createTempFile(folder, "edges", ".txt"), text);
    }

    private static String shmemPath() throws Exception {
        return Path.of(Shmem.class
                        .getProtectionDomain()
                        .getCodeSource()
                        .getLocation()
                        .toURI())
                .toString();
    }
}
