package dev.gda.it.cli;

import static org.assertj.core.api.Assertions.assertThat;

import dev.gda.it.cli.Command.Result;
import dev.gda.it.cli.Command.Running;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.StandardOpenOption;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.Timeout;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

class ScriptTest {
    @TempDir
    Path folder;

    @ParameterizedTest
    @ValueSource(strings = {"gda", "mvnw"})
    void withoutAJdk25ItSaysHowToGetOne(String script) throws IOException {
        Path old = Files.createDirectories(folder.resolve("jdk-17/bin"));
        Files.writeString(old.resolveSibling("release"), "JAVA_VERSION=\"17.0.15\"\n");
        for (String tool : new String[] {"java", "javac"}) {
            Files.writeString(old.resolve(tool), "#!/bin/sh\nexit 99\n")
                    .toFile()
                    .setExecutable(true);
        }
        Result result = Command.of(Command.ROOT.resolve(script), "--help")
                .env("JAVA_HOME", old.getParent())
                .env("PATH", old + ":" + System.getenv("PATH"))
                .env("GDA_JDK_FOLDERS", folder)
                .run();
        assertThat(result.err()).contains("needs a JDK 25", "Install one", "JAVA_HOME");
        assertThat(result.status()).isOne();
    }

    @Test
    @Timeout(400)
    void aFreshCheckoutBuildsOnceAndItsJarsMakeADistribution() throws IOException {
        Path checkout = Files.createDirectory(folder.resolve("a checkout"));
        shell("tar -C \"$1\" --exclude=target --exclude=.git -cf - . | tar -C \"$2\" -xf -", Command.ROOT, checkout);
        Files.writeString(folder.resolve("in"), "b\na\n");
        Path script = checkout.resolve("gda");
        Path sort = checkout.resolve("examples/Sort.java");

        try (Running first = unaided(script, "run", "-n", 2, sort, "in", "out").start();
                Running second = unaided(script, "classpath").start()) {
            Result classPath = second.await().succeeded();
            assertThat(classPath.out()).contains(checkout + "/target/launcher/lib/shmem-");
            assertThat(first.await().succeeded().err() + classPath.err())
                    .startsWith("gda: building")
                    .hasLineCount(1);
        }
        assertThat(folder.resolve("out")).hasContent("a\nb\n");
        assertThat(unaided(script, "classpath").run().succeeded().err()).isEmpty();

        Path distribution = folder.resolve("a distribution");
        shell(
                "mkdir -p \"$2/bin\" && cd \"$1\" && cp gda \"$2/bin\" && cp -r tools target/launcher/lib \"$2\"",
                checkout,
                distribution);
        Path link = Files.createSymbolicLink(folder.resolve("link"), distribution.resolve("bin/gda"));
        assertThat(unaided(link, "run", "-n", 2, sort, "in", "again").run()).isEqualTo(new Result(0, "", ""));
        assertThat(folder.resolve("again")).hasContent("a\nb\n");

        Path source = checkout.resolve("gda-api/src/main/java/module-info.java");
        Files.writeString(source, "broken", StandardOpenOption.APPEND);
        Result broken = unaided(script, "classpath").run();
        assertThat(broken.err()).contains("module-info.java").endsWith("gda: the build failed.\n");
        assertThat(broken.status()).isOne();
    }

    private Command unaided(Object... words) {
        return Command.of(words).in(folder).env("GDA_CLASSPATH", null).env("GDA_CACHE", folder);
    }

    private static void shell(String script, Path first, Path second) {
        Command.of("sh", "-c", script, "sh", first, second).run().succeeded();
    }
}
