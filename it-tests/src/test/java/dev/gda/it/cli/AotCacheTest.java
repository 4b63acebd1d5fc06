package dev.gda.it.cli;

import static org.assertj.core.api.Assertions.assertThat;

import dev.gda.it.cli.Command.Result;
import dev.gda.it.cli.Command.Running;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.stream.Stream;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

/** When the gda script makes and uses its cache. Its {@code java} is a stand-in that prints its arguments. */
class AotCacheTest {
    private Path home;

    @BeforeEach
    void install(@TempDir Path folder) throws IOException {
        home = Files.createDirectory(folder.resolve("it's [an] $odd folder"));
        shell("""
                mkdir -p bin tools lib jdk/bin jdk/lib
                cp "$1/gda" bin; cp "$1/tools/find-jdk" tools
                touch lib/gda.jar jdk/lib/modules
                echo 'JAVA_VERSION="25"' >jdk/release
                cat >jdk/bin/java <<'END'
                #!/bin/sh
                for word; do
                    case $word in -XX:AOTCacheOutput=*) echo "$LC_ALL" >>"$0.trainings"; echo classes >"${word#*=}" ;; esac
                    printf '%s\\n' "$word"
                done
                END
                chmod +x jdk/bin/java; cp jdk/bin/java jdk/bin/javac
                """).run().succeeded();
    }

    @Test
    void firstCallsAtOnceMakeOneCacheInTheUsersLocale() throws IOException {
        Command command = shell("bin/gda java Main").env("LC_ALL", "C.UTF-8");
        try (Running first = command.start();
                Running second = command.start()) {
            for (Result result : List.of(first.await(), second.await())) {
                assertThat(result.succeeded().lines())
                        .contains("-XX:AOTCache=" + besideTheJar().getFirst());
            }
        }
        assertThat(besideTheJar()).hasSize(1);
        assertThat(home.resolve("jdk/bin/java.trainings")).hasContent("C.UTF-8");
    }

    /** A limit of no bytes for a file stands for the full disk. */
    @Test
    void onAFullDiskTheCommandRunsAndALaterOneMakesTheCache() throws IOException {
        assertThat(shell("(trap '' XFSZ; ulimit -f 0; bin/gda info) 2>&1 | cat")
                        .run()
                        .lines())
                .endsWith("dev.gda.cli.Gda", "info")
                .noneMatch(word -> word.contains("AOTCache"));
        assertThat(besideTheJar()).isEmpty();
        assertThat(shell("bin/gda info").run().out()).contains("-XX:AOTCache=");
    }

    @Test
    void aFlagsValueIsNotTakenForTheMainClass() throws IOException {
        for (String path : List.of("-cp app", "--class-path=app")) {
            assertThat(shell("bin/gda java --add-opens java.base/java.nio=ALL-UNNAMED " + path + " Main -cp x")
                            .run()
                            .lines())
                    .containsSequence("-cp", home.toRealPath() + "/lib/gda.jar:app")
                    .endsWith("--add-opens", "java.base/java.nio=ALL-UNNAMED", "Main", "-cp", "x")
                    .noneMatch(word -> word.contains("AOTCache"));
        }
    }

    private List<Path> besideTheJar() throws IOException {
        try (Stream<Path> files = Files.list(home.toRealPath().resolve("lib"))) {
            return files.filter(file -> !file.endsWith("gda.jar")).toList();
        }
    }

    private Command shell(String script) {
        return Command.of("sh", "-ec", script, "sh", Command.ROOT)
                .in(home)
                .env("JAVA_HOME", home.resolve("jdk"))
                .env("GDA_CLASSPATH", null);
    }
}
