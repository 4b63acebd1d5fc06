package dev.gda.it.proxy;

import static org.assertj.core.api.Assertions.assertThat;

import dev.gda.api.Settings;
import dev.gda.gin.Gin;
import dev.gda.it.cli.Command;
import dev.gda.job.Job;
import dev.gda.sim.Simulation.Family;
import dev.gda.testing.Eventually;
import dev.gda.testing.FullMatrixOnly;
import dev.gda.testing.Matrix;
import dev.gda.testing.Ucx;
import java.io.IOException;
import java.lang.reflect.Method;
import java.net.URL;
import java.net.URLClassLoader;
import java.nio.file.Path;
import java.util.function.IntFunction;
import java.util.spi.ToolProvider;
import java.util.stream.Stream;
import org.junit.jupiter.api.AfterAll;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.MethodSource;

/** {@code examples/GinAllToAll.java}, which throws at the first wrong byte. */
class AllToAllTest {
    private static final Path SOURCE = Command.ROOT.resolve("examples/GinAllToAll.java");

    private static URLClassLoader loader;
    private static Method exchange;

    @BeforeAll
    static void compile(@TempDir Path classes) throws IOException, ReflectiveOperationException {
        String[] arguments = {"-cp", System.getProperty("java.class.path"), "-d", classes.toString(), SOURCE.toString()
        };
        assertThat(ToolProvider.findFirst("javac").orElseThrow().run(System.out, System.err, arguments))
                .isZero();
        loader = new URLClassLoader(new URL[] {classes.toUri().toURL()}, AllToAllTest.class.getClassLoader());
        exchange = loader.loadClass("GinAllToAll").getMethod("exchange", Gin.class, long.class);
    }

    @AfterAll
    static void unload() throws IOException {
        loader.close();
    }

    static Stream<String> providers() {
        return Stream.of("shm", "ucx", "sim-mlx5", "sim-bnxt", "sim-ionic").limit(Matrix.EXHAUSTIVE ? 5 : 3);
    }

    @ParameterizedTest
    @MethodSource("providers")
    @FullMatrixOnly
    void passesUpTo64MiBWithAndWithoutTheProxy(String provider) {
        Settings.Builder settings = Settings.builder().provider(provider).timeout(Eventually.PATIENCE);
        if (provider.equals("ucx")) {
            Ucx.require();
            settings.set("devices", "lo");
        }
        run(2, _ -> settings.proxy(false).build(), 64 << 20);
        run(2, _ -> settings.proxy(true).build(), 64 << 20);
    }

    @ParameterizedTest
    @CsvSource({"MLX5, auto, false", "BNXT, native, false", "IONIC, native, true", "IONIC, auto, true"})
    @FullMatrixOnly
    void passesWithMappedNeighboursAndIsolatedRails(Family family, String atomics, boolean proxy) {
        Settings.Builder settings = RailsTest.isolated(family, 2).provider("shm," + family.provider());
        run(4, RailsTest.twoHosts(2, settings.set("atomics", atomics).proxy(proxy)), 100_000);
    }

    @Test
    @FullMatrixOnly
    void runsAsProcessesThroughTheProxy() {
        Command.Result result =
                Command.gda("run", "-n", 3, "--proxy", SOURCE, 1 << 20).run().succeeded();
        assertThat(result.lines()).hasSize(19).endsWith("All bytes are right on 3 ranks.");
    }

    private static void run(int ranks, IntFunction<Settings> settings, long most) {
        Job.launch(ranks, settings, job -> {
            try (Gin gin = Gin.open(job.world())) {
                exchange.invoke(null, gin, most);
            }
        });
    }
}
