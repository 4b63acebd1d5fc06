package dev.gda.it.cli;

import static dev.gda.it.cli.Command.gda;
import static org.assertj.core.api.Assertions.assertThat;

import dev.gda.it.cli.Command.Result;
import dev.gda.testing.FullMatrixOnly;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.attribute.BasicFileAttributes;
import java.nio.file.attribute.FileTime;
import java.util.List;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

class RunTest {
    @TempDir
    Path folder;

    @Test
    void ranksMeetAndNothingElseIsPrinted() {
        Result result = gda("run", "-n", 3, Scenario.class, "ring-twice").run().succeeded();
        assertThat(result.lines()).hasSize(6).containsOnly("0 of 3 got 2", "1 of 3 got 0", "2 of 3 got 1");
        assertThat(result.err()).isEmpty();
    }

    @Test
    void argumentsInputSettingsAndFlagsReachTheRanks() {
        Result result = gda(
                        "run",
                        "-n2",
                        "--provider",
                        " SHM ",
                        "--heap=1.5g",
                        "--timeout",
                        "30 s",
                        "--proxy",
                        "-Da=b c",
                        "-J-ea",
                        Scenario.class,
                        "show",
                        "-n",
                        "--help",
                        "--",
                        "@x",
                        "two words",
                        "")
                .env("GDA_HEAP", "256MiB")
                .input("typed")
                .run()
                .succeeded();
        assertThat(result.lines())
                .contains("0 input typed", "1 input ", "1 args [-n, --help, --, @x, two words, ]")
                .contains("1 settings [shm] 1610612736 PT30S true", "1 jvm b c true true true");
    }

    @FullMatrixOnly
    @Test
    void aJvmFlagMayBeAProperty() {
        Result result = gda("run", "-n1", "-J-Da=b", "-J-ea", Scenario.class, "show")
                .run()
                .succeeded();
        assertThat(result.out()).contains("0 jvm b true");
    }

    /** A JVM would refuse each of these beside the command's own collector or AOT cache. */
    @FullMatrixOnly
    @Test
    void theUsersCollectorAndArchiveStandAndRanksStillHaveVectors() {
        List<Command> commands = List.of(
                Command.of(Command.GDA, "run", "-n2", "-J-XX:+UseG1GC", "-J-Xshare:off", Scenario.class, "show"),
                Command.of(Command.GDA, "run", "-n2", Scenario.class, "show")
                        .env("JAVA_TOOL_OPTIONS", "-XX:+UseParallelGC -Xshare:auto"),
                gda("java", "-XX:SharedArchiveFile=absent", Scenario.class, "show"),
                gda("java", Scenario.class, "show"));
        for (Command command : commands) {
            assertThat(command.run().succeeded().out()).contains(" jvm null false true true");
        }
    }

    @FullMatrixOnly
    @Test
    void outputArrivesInWholeLines() {
        Result result = gda("run", "-n", 2, Scenario.class, "chatter").run().succeeded();
        assertThat(result.lines()).hasSize(42).containsOnly("0".repeat(100_000), "1".repeat(100_000), "end");
        assertThat(result.err().lines()).hasSize(40).containsOnly("0".repeat(100), "1".repeat(100));
    }

    @FullMatrixOnly
    @Test
    void aSourceFileIsCompiledOnceForEachContent() throws IOException {
        Path sources = Files.createDirectories(folder.resolve("my programs"));
        Files.writeString(sources.resolve("Hello.java"), "\uFEFFvoid main() { IO.println(Words.TEXT); }\r\n");
        Path words = Files.writeString(sources.resolve("Words.java"), "class Words { static String TEXT = \"one\"; }");
        Command hello = gda("run", "-n", 1, "Hello.java").in(sources).env("GDA_CACHE", folder);
        assertThat(hello.run().succeeded().lines()).containsExactly("one");
        Path jar = cachedJars().getFirst();
        Object identity = Files.readAttributes(jar, BasicFileAttributes.class).fileKey();

        Files.setLastModifiedTime(sources.resolve("Hello.java"), FileTime.fromMillis(0));
        assertThat(hello.run().succeeded().lines()).containsExactly("one");
        assertThat(cachedJars()).containsExactly(jar);
        assertThat(Files.readAttributes(jar, BasicFileAttributes.class).fileKey())
                .isEqualTo(identity);

        FileTime time = Files.getLastModifiedTime(words);
        Files.setLastModifiedTime(
                Files.writeString(words, Files.readString(words).replace("one", "two")), time);
        assertThat(hello.run().succeeded().lines()).containsExactly("two");

        assertThat(gda("run", "-n", 1, "-jar", jar, "--x").run().succeeded().lines())
                .containsExactly("one");
        assertThat(gda("run", "-n", 1, "-cp", jar, "Hello").run().succeeded().lines())
                .containsExactly("one");
    }

    @FullMatrixOnly
    @Test
    void aCompileErrorIsShownOnce() throws IOException {
        Path source = Files.writeString(folder.resolve("Bad.java"), "class Bad {\n int x = nothing;\n}");
        Result result = gda("run", "-n", 4, source).run();
        assertThat(result.status()).isOne();
        assertThat(result.err()).containsOnlyOnce("Bad.java:2: error: cannot find symbol");
    }

    @FullMatrixOnly
    @ParameterizedTest
    @CsvSource(
            delimiter = '|',
            value = {
                "run X.java                     | 2 | Missing required option: '-n=N'",
                "run -n 0 X.java                | 2 | give a whole number from 1",
                "run -n 4097 X.java             | 2 | give a whole number from 1 to 4096",
                "run -n 2                       | 2 | Name the program",
                "run -n 2 -J                    | 2 | -J needs a JVM flag",
                "run -n 2 X.java                | 2 | There is no file",
                "run -n 2 --heap lots X.java    | 2 | not valid for --heap: give a size such as",
                "run -n 2 --timeout soon X.java | 2 | not valid for --timeout: give a time such as",
                "run -n 2 --provider smh X.java | 2 | There is no provider 'smh'. Give auto, or",
                "run -n 1 no.Such               | 1 | rank 0 failed with status 1: the class no.Such was not found",
                "perf put_speed                 | 2 | There is no test 'put_speed'. Choose from",
                "runn                           | 2 | Did you mean: gda run"
            })
    void misuseIsExplained(String words, int status, String message) {
        Result result = gda((Object[]) words.split(" ")).run();
        assertThat(result.err()).contains(message).doesNotContain("\tat ");
        assertThat(result.status()).isEqualTo(status);
    }

    @FullMatrixOnly
    @ParameterizedTest
    @CsvSource({
        "run, --keep-going",
        "verify, --report",
        "info, --json",
        "perf, put_lat",
        "classpath, native-access",
        "flags, mpirun",
        "java, mpirun"
    })
    void everyCommandHasHelp(String command, String word) {
        assertThat(gda(command, "--help").run().succeeded().out()).contains("Usage: gda " + command, word);
    }

    private List<Path> cachedJars() throws IOException {
        try (Stream<Path> files = Files.list(folder.resolve("programs"))) {
            return files.filter(file -> file.toString().endsWith(".jar")).toList();
        }
    }
}
