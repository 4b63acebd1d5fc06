package dev.gda.it.cli;

import static org.assertj.core.api.Assertions.assertThat;

import dev.gda.it.cli.Command.Result;
import dev.gda.it.cli.Command.Running;
import dev.gda.testing.FullMatrixOnly;
import dev.gda.testing.Prerequisites;
import java.io.File;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.function.Function;
import java.util.stream.Stream;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.Timeout;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** The scripts on a host whose default Java is too old. */
class ScriptTest {
    private static final String TOOLS =
            "cat cksum curl dirname env flock gzip mkdir mktemp mv readlink rm sha512sum stat tar";

    @TempDir
    Path folder;

    private Path oldJdk;

    @BeforeEach
    void installAnOldJdk() throws IOException {
        oldJdk = folder.resolve("jdk-17");
        program(oldJdk.resolve("bin/java"), "exit 99");
        program(oldJdk.resolve("bin/javac"), "exit 99");
        Files.writeString(oldJdk.resolve("release"), "JAVA_VERSION=\"17.0.15\"\n");
    }

    @ParameterizedTest
    @ValueSource(strings = {"gda", "mvnw"})
    void withoutAJdk25ItSaysHowToGetOne(String script) {
        Result result = unaided(Command.ROOT.resolve(script), "--help")
                .env("GDA_JDK_FOLDERS", folder)
                .run();
        assertThat(result.err()).contains("needs a JDK 25", "Install one", "JAVA_HOME");
        assertThat(result.status()).isOne();
    }

    @Test
    void withoutMavenTheWrapperSaysSoOrFetchesIt() throws IOException {
        Prerequisites.requireProgram("curl", "curl");
        Command wrapper = unaided(Command.ROOT.resolve("mvnw"), "verify")
                .env("PATH", pathWithoutMaven())
                .env("MAVEN_USER_HOME", folder.resolve("m2"));
        assertThat(wrapper.env("MVNW_REPOURL", null).run().err()).contains("needs Maven", "MVNW_REPOURL");

        String version =
                shell("sed -n 's/^version=//p' \"$1/mvnw\"", Command.ROOT).strip();
        program(folder.resolve("apache-maven-" + version + "/bin/mvn"), "echo fetched \"$@\"");
        shell(
                "to=repository/org/apache/maven/apache-maven/$1; mkdir -p $to; tar -czf $to/apache-maven-$1-bin.tar.gz apache-maven-$1",
                version);
        String repository = folder.resolve("repository").toUri().toString();
        Result refused = wrapper.env("MVNW_REPOURL", repository).run();
        assertThat(refused.err()).contains("checksum");
        assertThat(refused.status()).isOne();
        assertThat(folder.resolve("m2/wrapper")).isEmptyDirectory();

        // A copy of the script that expects the stand-in's checksum.
        shell("""
                sum=$(cat repository/org/apache/maven/apache-maven/*/*.gz | sha512sum | cut -d' ' -f1)
                sed "s/^sha512=.*/sha512=$sum/" "$1/mvnw" >mvnw; chmod +x mvnw; cp -r "$1/tools" tools
                """, Command.ROOT);
        assertThat(unaided(folder.resolve("mvnw"), "verify")
                        .env("PATH", folder.resolve("bin"))
                        .env("MAVEN_USER_HOME", folder.resolve("m2"))
                        .env("MVNW_REPOURL", repository)
                        .run())
                .isEqualTo(new Result(0, "fetched verify\n", ""));
    }

    @FullMatrixOnly
    @Test
    @Timeout(600)
    void aFreshCloneBuildsOnceAndMakesADistributionThatNeedsNeitherItNorMaven() throws IOException {
        Path clone = cloneOfTheWorkingTree();
        Files.writeString(folder.resolve("in"), "b\na\n");
        Path script = clone.resolve("gda");

        try (Running first = unaided(script, "run", "-n", 2, clone.resolve("examples/Sort.java"), "in", "out")
                        .start();
                Running second = unaided(script, "classpath").start()) {
            Result classPath = second.await().succeeded();
            assertThat(classPath.out()).contains(clone + "/target/launcher/lib/shmem-");
            assertThat(first.await().succeeded().err() + classPath.err())
                    .startsWith("gda: building")
                    .hasLineCount(1);
        }
        assertThat(folder.resolve("out")).hasContent("a\nb\n");
        assertThat(shell("git -C \"$1\" status --porcelain", clone)).isEmpty();
        Files.createDirectories(clone.resolve("examples/block-server/target"));
        Result packed =
                unaided(clone.resolve("tools/dist"), "the archive").run().succeeded();
        assertThat(packed.err()).as("a second build").isEmpty();

        Files.writeString(clone.resolve("gda-api/src/main/java/dev/gda/api/Broken.java"), "not Java");
        Result broken = unaided(script, "classpath").run();
        assertThat(broken.err()).contains("Broken.java").endsWith("gda: the build failed.\n");
        assertThat(broken.status()).isOne();

        Path home = Files.createDirectory(folder.resolve("a distribution"));
        shell(
                "rm -r \"$1\"; tar -xzf \"$2\" -C \"$3\" --strip-components=1",
                clone,
                packed.out().strip(),
                home);
        Path link = Files.createSymbolicLink(folder.resolve("link"), home.resolve("bin/gda"));
        Command sort = unaided(link, "run", "-n", 2, home.resolve("examples/Sort.java"), "in", "out again");
        assertThat(sort.env("PATH", pathWithoutMaven()).run()).isEqualTo(new Result(0, "", ""));
        assertThat(folder.resolve("out again")).hasContent("a\nb\n");
        assertThat(home.resolve("examples/block-server/target")).doesNotExist();
        String version = unaided(link, "--version").run().succeeded().out().strip();
        assertThat(packed.out().strip()).endsWith("/" + version.replace(' ', '-') + ".tar.gz");

        verifiesAProviderWithLibrariesThatRanksDoNotGet(link);
        runsOnAnImageWithOnlyTheBaseOfTheJdk(link, home);
    }

    private void verifiesAProviderWithLibrariesThatRanksDoNotGet(Path gda) {
        Result result = unaided(gda, "verify", "--quick", "--provider", "shm", "--report", "report")
                .env("PATH", folder.resolve("bin"))
                .run()
                .succeeded();
        assertThat(result.lines())
                .filteredOn(line -> line.matches("shm +[A-Z]\\w+ +ok .*"))
                .hasSizeGreaterThanOrEqualTo(9);
        assertThat(folder.resolve("report")).content().contains("SUCCESSFUL Processes.");
        assertThat(unaided(gda, "classpath").run().out().replace(folder.toString(), ""))
                .contains("gda-api")
                .doesNotContain("junit-", "assertj", "gda-tck", "opentest4j");
    }

    private void runsOnAnImageWithOnlyTheBaseOfTheJdk(Path gda, Path home) {
        Path jdk = Path.of(System.getProperty("java.home"));
        Path sort = home.resolve("examples/Sort.java");
        shell(
                "\"$1/bin/jlink\" --add-modules java.base --output image; \"$1/bin/javac\" -cp \"$2/lib/*\" -d classes \"$3\"",
                jdk,
                home,
                sort);
        Function<List<Object>, Result> onImage = words -> unaided(words.toArray())
                .env("JAVA_HOME", folder.resolve("image"))
                .env("GDA_JDK_FOLDERS", folder.resolve("none"))
                .run();
        assertThat(onImage.apply(List.of(gda, "run", "-n", 2, "-cp", "classes", "Sort", "in", "sorted")))
                .isEqualTo(new Result(0, "", ""));
        assertThat(folder.resolve("sorted")).hasContent("a\nb\n");
        onImage.apply(List.of(gda, "java", "-cp", "classes", "Sort", "in", "sorted"))
                .succeeded();
        assertThat(onImage.apply(List.of(gda, "info")).succeeded().out()).containsPattern("shm +yes");
        assertThat(onImage.apply(List.of(gda, "run", "-n", 1, sort)).err())
                .hasLineCount(1)
                .contains("needs the module jdk.compiler");
        assertThat(onImage.apply(List.of(gda, "java", sort)).err())
                .hasLineCount(1)
                .contains("needs the module jdk.compiler");
        assertThat(onImage.apply(List.of(gda, "verify")).err()).hasLineCount(1).contains("needs the module");
    }

    /** Goes through a repository of its own, so that edits need not be committed and ignored files stay behind. */
    private Path cloneOfTheWorkingTree() {
        Prerequisites.requireProgram("git", "git");
        Path clone = folder.resolve("a clone");
        shell("""
                unset $(git rev-parse --local-env-vars)
                git init -q origin
                git -C origin --work-tree="$1" add -A
                git -C origin -c user.name=test -c user.email=test@localhost -c commit.gpgsign=false commit -qm all
                git clone -q "file://$PWD/origin" "$2"
                """, Command.ROOT, clone);
        return clone;
    }

    private Path pathWithoutMaven() {
        shell("mkdir bin; for tool; do cp \"$(command -v $tool)\" bin; done", (Object[]) TOOLS.split(" "));
        return folder.resolve("bin");
    }

    private Command unaided(Object... words) {
        return Command.of(words)
                .in(folder)
                .env("JAVA_HOME", oldJdk)
                .env("PATH", oldJdk.resolve("bin") + File.pathSeparator + System.getenv("PATH"))
                .env("GDA_JDK_FOLDERS", Path.of(System.getProperty("java.home")).getParent())
                .env("GDA_CLASSPATH", null)
                .env("GDA_CACHE", folder);
    }

    private String shell(String script, Object... arguments) {
        Object[] words = Stream.concat(Stream.of("sh", "-ec", script, "sh"), Stream.of(arguments))
                .toArray();
        return Command.of(words).in(folder).run().succeeded().out();
    }

    private static void program(Path file, String script) throws IOException {
        Files.createDirectories(file.getParent());
        Files.writeString(file, "#!/bin/sh\n" + script + "\n").toFile().setExecutable(true);
    }
}
