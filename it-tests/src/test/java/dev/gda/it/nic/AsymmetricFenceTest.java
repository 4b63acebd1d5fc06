package dev.gda.it.nic;

import static org.assertj.core.api.Assertions.assertThat;
import static org.junit.jupiter.api.Assumptions.assumeTrue;

import dev.gda.api.concurrent.AsymmetricFence;
import dev.gda.testing.FullMatrixOnly;
import dev.gda.testing.Matrix;
import java.io.File;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.TimeUnit;
import java.util.spi.ToolProvider;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.Timeout;
import org.junit.jupiter.api.io.TempDir;

/**
 * Pins with jcstress what {@link AsymmetricFence} assumes of the JVM. {@code -Dgda.test.jcstress=MODE} runs one of
 * jcstress's own modes instead, such as {@code quick} or {@code tough}, under every compiler.
 */
@FullMatrixOnly
class AsymmetricFenceTest {
    private static final String MODE = System.getProperty("gda.test.jcstress");
    private static final String BRIEF = "-f 1 -fsm 1 -iters 1 -sc false -af NONE -pth false -strideCount 4"
            + " -jvmArgs -XX:-TieredCompilation -time " + Matrix.pick(300, 1500, 5000);

    @Test
    @Timeout(value = 1, unit = TimeUnit.HOURS)
    void aPostAndACloseNeverMissEachOther(@TempDir Path folder) throws IOException, InterruptedException {
        assumeTrue(Runtime.getRuntime().availableProcessors() > 1, "a race needs two processors");
        Path source = folder.resolve("FenceStress.java");
        try (var in = getClass().getResourceAsStream(source.getFileName().toString())) {
            Files.copy(in, source);
        }
        String path = System.getProperty("java.class.path") + File.pathSeparator + folder;
        String processor = "org.openjdk.jcstress.infra.processors.JCStressTestProcessor";
        String[] javac = {"-processor", processor, "-cp", path, "-d", folder.toString(), source.toString()};
        assertThat(ToolProvider.findFirst("javac").orElseThrow().run(System.out, System.err, javac))
                .isZero();

        List<String> command = new ArrayList<>(List.of(
                Path.of(System.getProperty("java.home"), "bin", "java").toString(),
                "-XX:TieredStopAtLevel=1",
                "-cp",
                path,
                "org.openjdk.jcstress.Main",
                "-v"));
        command.addAll(List.of((MODE == null ? BRIEF : "-m " + MODE).split(" ")));
        Path log = folder.resolve("log");
        Process jcstress = new ProcessBuilder(command)
                .directory(folder.toFile())
                .redirectErrorStream(true)
                .redirectOutput(log.toFile())
                .start();
        try {
            int status = jcstress.waitFor();
            assertThat(Files.readString(log))
                    .contains("[OK] dev.gda.it.nic.FenceStress")
                    .doesNotContain("[FAILED]")
                    .containsPattern("1, 1 +[1-9]");
            assertThat(status).isZero();
        } finally {
            jcstress.descendants().forEach(ProcessHandle::destroy);
            jcstress.destroy();
        }
    }
}
