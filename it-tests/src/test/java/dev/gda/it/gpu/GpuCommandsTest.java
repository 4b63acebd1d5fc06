package dev.gda.it.gpu;

import static org.assertj.core.api.Assertions.assertThat;

import dev.gda.gin.Gin;
import dev.gda.it.cli.Command;
import dev.gda.shmem.Shmem;
import dev.gda.testing.FakeGpu;
import dev.gda.testing.FullMatrixOnly;
import java.io.File;
import java.nio.file.Path;
import java.util.Arrays;
import java.util.stream.Collectors;
import org.junit.jupiter.api.Test;

/** The commands that users run on a GPU, with the stand-in driver or with none. */
class GpuCommandsTest {
    @Test
    @FullMatrixOnly
    void everyCheckPasses() {
        Command.Result result =
                onStandIn(Command.gda("gpu", "--rounds", 1)).run().succeeded();
        assertThat(result.lines()).filteredOn(line -> line.startsWith("ok ")).hasSizeGreaterThan(25);
    }

    @Test
    @FullMatrixOnly
    void theExampleRuns() {
        Command ring = Command.gda("run", "-n", 2, Command.ROOT.resolve("examples/GpuRing.java"));
        assertThat(onStandIn(ring).run().succeeded().out()).contains("10 laps of 2 ranks", "all correct");
    }

    @Test
    void withoutADriverTheMessageSaysSoAndTheHeadersAreThere() {
        Command.Result refused =
                Command.gda("gpu").env("GDA_GPU_DRIVER", "libabsent.so").run();
        assertThat(refused.status()).isEqualTo(1);
        assertThat(refused.err()).startsWith("gda: There is no GPU driver");
        String folder = Command.gda("include")
                .env("GDA_GPU_DRIVER", "libabsent.so")
                .run()
                .succeeded()
                .out();
        assertThat(Path.of(folder.strip(), "gda", "gin.h")).isNotEmptyFile();
    }

    @Test
    void ginAndShmemWorkWithoutTheModule() {
        String[] all = System.getProperty("java.class.path").split(File.pathSeparator, -1);
        String without = Arrays.stream(all)
                .filter(entry -> !entry.contains("gda-gpu"))
                .collect(Collectors.joining(File.pathSeparator));
        Command.gda("java", WithoutGpu.class)
                .env("GDA_CLASSPATH", without)
                .run()
                .succeeded();
    }

    static final class WithoutGpu {
        public static void main(String[] args) {
            assertThat(WithoutGpu.class.getResource("/dev/gda/gpu/Gpu.class")).isNull();
            Gin.launch(2, gin -> gin.createContext().barrier());
            Shmem.launch(2, shmem -> shmem.free(shmem.malloc(8)));
        }
    }

    private static Command onStandIn(Command command) {
        try (FakeGpu driver = FakeGpu.install()) {
            driver.environment().forEach(command::env);
            return command;
        }
    }
}
