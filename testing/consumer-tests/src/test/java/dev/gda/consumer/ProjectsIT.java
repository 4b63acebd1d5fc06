package dev.gda.consumer;

import static org.assertj.core.api.Assertions.assertThat;

import dev.gda.testing.FakeGpu;
import dev.gda.testing.FullMatrixOnly;
import dev.gda.testing.Matrix;
import java.io.File;
import java.io.IOException;
import java.lang.module.ModuleFinder;
import java.nio.file.FileSystem;
import java.nio.file.FileSystems;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.Set;
import java.util.stream.Collectors;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import java.util.zip.ZipFile;
import org.junit.jupiter.api.AfterAll;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.Timeout;
import org.junit.jupiter.api.condition.EnabledIfEnvironmentVariable;
import org.junit.jupiter.api.io.TempDir;

/** Builds the projects in {@code src/projects} outside the source tree, against the installed artifacts, and runs them. */
class ProjectsIT {
    private static final String VERSION = System.getProperty("gda.test.version");
    private static final Path INSTALLED = Path.of(System.getProperty("gda.test.installed"), "dev", "gda");
    private static final Path JDK = Path.of(System.getProperty("java.home"));
    private static final String JAVA = JDK.resolve("bin/java").toString();
    private static final String STRICT = "--illegal-native-access=deny";
    private static final List<Path> LINKS = new ArrayList<>();

    @TempDir
    private static Path outside;

    @BeforeAll
    @Timeout(600)
    static void build() throws Exception {
        Path sources = Checkout.ROOT.resolve("testing/consumer-tests/src/projects");
        try (Stream<Path> files = Files.walk(sources)) {
            for (Path file : files.skip(1).toList()) {
                Files.copy(file, outside.resolve(sources.relativize(file)));
            }
        }
        Path kotlin = outside.resolve("kotlin/src");
        Files.copy(Checkout.ROOT.resolve("examples/Ring.kt"), kotlin.resolve("Ring.kt"));
        for (CodeBlock block : CodeBlock.inManual("kotlin")) {
            Files.writeString(kotlin.resolve(block.name() + ".kt"), block.asKotlin());
        }
        linkPrivateRepository();
        String scope = Matrix.pick("--projects=modular,provider", "--fail-fast");
        maven(
                "-q",
                scope,
                "-Dgda.version=" + VERSION,
                "-Dgda.contract.sample=" + !Matrix.FULL,
                "-Dgda.contract.scale=0.1",
                "package");
    }

    @AfterAll
    static void unlink() throws IOException {
        for (Path link : LINKS) {
            Files.delete(link);
        }
    }

    @EnabledIfEnvironmentVariable(named = "CI", matches = ".*")
    @Test
    void everyArtifactHasSourcesAndJavadoc() throws IOException {
        for (String module : Checkout.published()) {
            String artifact = Checkout.artifactOf(module);
            String name = artifact + "-" + VERSION;
            assertThat(INSTALLED.resolve(Path.of(artifact, VERSION, name + ".pom")))
                    .exists();
            if (!artifact.equals("gda-bom")) {
                Path stem = Checkout.ROOT.resolve(Path.of(module, "target", name));
                assertThat(entries(stem + ".jar"))
                        .contains("module-info.class")
                        .noneMatch(entry -> entry.endsWith(".so"));
                assertThat(entries(stem + "-sources.jar")).contains("module-info.java");
                assertThat(entries(stem + "-javadoc.jar")).contains("index.html");
            }
        }
    }

    @EnabledIfEnvironmentVariable(named = "CI", matches = ".*")
    @Test
    void theJavadocShowsNoInternalPackageBesideTheApi() throws IOException {
        List<String> documented = new ArrayList<>();
        for (String module : Checkout.published()) {
            String artifact = Checkout.artifactOf(module);
            if (!artifact.equals("gda-bom")) {
                Path jar = Checkout.ROOT.resolve(Path.of(module, "target", artifact + "-" + VERSION + "-javadoc.jar"));
                List<String> packages;
                try (FileSystem javadoc = FileSystems.newFileSystem(jar)) {
                    packages = Checkout.read(javadoc.getPath("element-list"))
                            .lines()
                            .filter(line -> !line.startsWith("module:"))
                            .toList();
                }
                if (!Collections.disjoint(packages, Checkout.exportedPackages())) {
                    documented.addAll(packages);
                }
            }
        }
        assertThat(documented).containsExactlyInAnyOrderElementsOf(Checkout.exportedPackages());
    }

    /** The README installs with this option, and these tests cannot pass without the step that it skips. */
    @FullMatrixOnly
    @Test
    void skipTestsSkipsTheseToo() throws Exception {
        Path copy = Files.createDirectories(outside.resolve("checkout/testing/consumer-tests"));
        Files.copy(Checkout.ROOT.resolve("pom.xml"), outside.resolve("checkout/pom.xml"));
        String pom = Checkout.read(Checkout.ROOT.resolve("testing/consumer-tests/pom.xml"));
        // The private repository has only what is published.
        Files.writeString(copy.resolve("pom.xml"), pom.replaceFirst("(?s)<dependencies>.*</dependencies>", ""));
        assertThat(maven("-f", copy.toString(), "-DskipTests", "failsafe:integration-test@default"))
                .contains("Tests are skipped.");
    }

    @Test
    void shmemAndSharedMemoryAloneRunOnTheModulePath() throws Exception {
        assertThat(artifacts("modular"))
                .containsExactlyInAnyOrder(
                        "modular",
                        "shmem",
                        "gda-shm",
                        "gda-job",
                        "gda-link",
                        "gda-mux",
                        "gda-proxy",
                        "gda-api",
                        "slf4j-api",
                        "jspecify");
        assertThat(run(JAVA, STRICT, "--enable-native-access=dev.gda.api", "-p", path("modular"), "-m", "app/app.Sum"))
                .contains("sum 10.0");
    }

    @FullMatrixOnly
    @Test
    void aJlinkImageNeedsOnlyTheBaseOfTheJdk() throws Exception {
        Path image = outside.resolve("image");
        run(
                JDK.resolve("bin/jlink"),
                "-J-XX:TieredStopAtLevel=1",
                "--module-path=" + path("modular"),
                "--add-modules=app,dev.gda.shm",
                "--add-options=--enable-native-access=dev.gda.api " + STRICT,
                "--launcher=sum=app/app.Sum",
                "--output=" + image);

        assertThat(run(image.resolve("bin/sum"))).contains("sum 10.0");
        assertThat(run(image.resolve("bin/java"), "--list-modules").lines())
                .filteredOn(module -> module.startsWith("java.") || module.startsWith("jdk."))
                .singleElement()
                .asString()
                .startsWith("java.base");
    }

    @FullMatrixOnly
    @Test
    void ginRunsWithOneNicProvider() throws Exception {
        assertThat(artifacts("one-nic"))
                .contains("gda-mlx5")
                .doesNotContain("shmem", "gda-shm", "gda-verbs", "gda-bnxt");
        assertThat(run(
                        JAVA,
                        STRICT,
                        "--enable-native-access=dev.gda.api",
                        "-Dgda.provider=sim-mlx5",
                        "-p",
                        path("one-nic"),
                        "-m",
                        "app/app.Swap"))
                .contains("rank 0 got 101", "rank 1 got 100");
    }

    @FullMatrixOnly
    @Test
    void bareQueuePairsRunOnTheClassPath() throws Exception {
        assertThat(artifacts("bare"))
                .containsExactlyInAnyOrder("bare", "gda-mux", "gda-shm", "gda-api", "slf4j-api", "jspecify");
        assertThat(run(JAVA, STRICT, "--enable-native-access=ALL-UNNAMED", "-cp", path("bare"), "Bare"))
                .contains("shm: 42, then 43");
    }

    @FullMatrixOnly
    @Test
    void theKotlinExampleRunsOnGdaAll() throws Exception {
        assertThat(kotlin("RingKt")).contains("PE 0 got 3 from its left; the sum is 6");
    }

    @FullMatrixOnly
    @Test
    void kotlinKnowsNullnessAndUseCloses() throws Exception {
        assertThat(kotlin("TypesKt").lines())
                .contains("world: Team", "splitStrided: Team?", "allocate: Window", "closed: true");
    }

    @FullMatrixOnly
    @Test
    void gdaAllBringsEveryProviderToTheModulePath() {
        Path[] jars = Stream.of(path("kotlin").split(File.pathSeparator))
                .skip(1)
                .map(Path::of)
                .toArray(Path[]::new);
        var resolved = ModuleLayer.boot()
                .configuration()
                .resolve(ModuleFinder.of(jars), ModuleFinder.ofSystem(), Set.of("dev.gda.all"));
        assertThat(Checkout.ownModules())
                .map(module -> module.descriptor().name())
                .filteredOn(name -> resolved.findModule(name).isEmpty())
                .containsExactlyInAnyOrder("dev.gda.cli", "dev.gda.perf", "dev.gda.sim", "dev.gda.tck");
    }

    @FullMatrixOnly
    @Test
    void aUsersOwnJunitTestsRunOnTheSimulator() {
        assertThat(outside.resolve("test-kit/target/surefire-reports/CounterTest.txt"))
                .content()
                .contains("Tests run: 2, Failures: 0, Errors: 0, Skipped: 0");
    }

    @FullMatrixOnly
    @Test
    void aShadedJarThatHasLostAProviderSaysSoAndOneThatMergesThemRuns() throws Exception {
        String flag = "--enable-native-access=ALL-UNNAMED";
        assertThat(runTo(1, JAVA, flag, "-cp", "shaded/target/careless.jar", "Bare"))
                .contains("shaded", "META-INF/services");
        assertThat(run(JAVA, flag, "-cp", "shaded/target/merged.jar", "Bare")).contains("shm: 42, then 43");
    }

    @Test
    void anOutsideProviderPassesTheContractOnTheModulePath() {
        assertThat(artifacts("provider"))
                .containsExactlyInAnyOrder("provider", "gda-api", "jna", "slf4j-api", "jspecify");
        assertThat(outside.resolve("provider/target/surefire-reports/TEST-sock.SockContractTest.xml"))
                .content()
                .contains("jdk.module.path")
                .containsPattern("<testcase name=\"everyOperationReachesAnotherProcess[^>]*(/>|>\\s*<system-)")
                .doesNotContain("<failure", "<error");
    }

    @Test
    void anOutsideProviderSortsOnSeveralProcesses() throws Exception {
        Files.write(
                outside.resolve("in"),
                IntStream.range(0, 20_000).mapToObj(i -> "" + i * 7919 % 20_011).toList());
        onOutsideProvider("-n", 2, "-Dgda.sock.packet=4096", example("Sort"), "in", "out");
        assertThat(Files.readAllLines(outside.resolve("out")))
                .isEqualTo(Files.readAllLines(outside.resolve("in")).stream()
                        .sorted()
                        .toList());
    }

    @FullMatrixOnly
    @Test
    void anOutsideProviderServesGinServersAndTheProxy() throws Exception {
        assertThat(onOutsideProvider("-n", 2, example("GinAllToAll"), 1 << 18)).contains("All bytes are right");
        assertThat(onOutsideProvider("-n", 2, "--proxy", example("GinAllToAll"), 1 << 18))
                .contains("All bytes are right");
        assertThat(onOutsideProvider("-n", 1, "provider/Fetch.java")).contains("sock fetched 42");
    }

    @FullMatrixOnly
    @Test
    void anOutsideProviderServesKernels() throws Exception {
        try (FakeGpu gpu = FakeGpu.install()) {
            String driver = gpu.environment().get("GDA_GPU_DRIVER");
            assertThat(onOutsideProvider(
                            "-n", 2, "-Dgda.gpu.driver=" + driver, "-Dgda.gpu.compiler=" + driver, example("GpuRing")))
                    .contains("all correct");
        }
    }

    @FullMatrixOnly
    @Test
    void gdaVerifyTakesAnOutsideProvider() throws Exception {
        assertThat(gda("verify", "--quick", "--provider=sock", "-cp", path("provider"), "Processes"))
                .containsPattern("sock +Processes +ok +2 passed");
    }

    private static Path example(String name) {
        return Checkout.ROOT.resolve("examples/" + name + ".java");
    }

    /** The ranks have the library and the provider as modules, and the provider on no class path. */
    private static String onOutsideProvider(Object... arguments) throws Exception {
        String modules = Stream.concat(Checkout.modulePath().stream().map(Path::toString), Stream.of(path("provider")))
                .collect(Collectors.joining(File.pathSeparator));
        Stream<String> options = Stream.of(
                "run",
                "--provider=sock",
                "-J-XX:TieredStopAtLevel=1",
                "-J--module-path=" + modules,
                "-J--add-modules=dev.gda.cli,sock",
                "-J--enable-native-access=dev.gda.api,com.sun.jna",
                "-J-XX:TieredStopAtLevel=1");
        return gda(Stream.concat(options, Stream.of(arguments)).toArray());
    }

    private static String gda(Object... arguments) throws Exception {
        Stream<Object> script = Stream.of(
                "env", "GDA_CLASSPATH=" + Checkout.CLASS_PATH, "GDA_CACHE=" + outside, Checkout.ROOT.resolve("gda"));
        return run(Stream.concat(script, Stream.of(arguments)).toArray());
    }

    /** Shares the user's local repository by links, but for GDA itself, which is neither taken from it nor left in it. */
    private static void linkPrivateRepository() throws IOException {
        Path shared = Path.of(System.getProperty("gda.test.repository"));
        Path own = outside.resolve("repository");
        linkAllBut("dev", shared, own);
        linkAllBut("gda", shared.resolve("dev"), own.resolve("dev"));
        LINKS.add(Files.createSymbolicLink(own.resolve("dev/gda"), INSTALLED));
    }

    private static String maven(String... arguments) throws IOException, InterruptedException {
        Path maven = Path.of(System.getProperty("gda.test.maven"), "bin/mvn");
        String repository = "-Dmaven.repo.local=" + outside.resolve("repository");
        return run(Stream.concat(Stream.of(maven, "-B", repository), Stream.of(arguments))
                .toArray());
    }

    private static void linkAllBut(String name, Path from, Path into) throws IOException {
        Files.createDirectories(into);
        try (Stream<Path> groups = Files.isDirectory(from) ? Files.list(from) : Stream.empty()) {
            for (Path group : groups.filter(group -> !group.endsWith(name)).toList()) {
                LINKS.add(Files.createSymbolicLink(into.resolve(group.getFileName()), group));
            }
        }
    }

    private static String kotlin(String main) throws Exception {
        return run(JAVA, STRICT, "--enable-native-access=ALL-UNNAMED", "-cp", path("kotlin"), main);
    }

    /** Returns a project's jar and those that Maven found it needs. */
    private static String path(String project) {
        Path target = outside.resolve(project).resolve("target");
        return target.resolve(project + "-1.0.jar") + File.pathSeparator + Checkout.read(target.resolve("path"));
    }

    private static List<String> artifacts(String project) {
        return Stream.of(path(project).split(File.pathSeparator))
                .map(jar -> new File(jar).getName().replaceAll("-\\d.*", ""))
                .toList();
    }

    private static List<String> entries(String jar) throws IOException {
        try (ZipFile zip = new ZipFile(jar)) {
            return zip.stream().map(entry -> entry.getName()).toList();
        }
    }

    private static String run(Object... command) throws IOException, InterruptedException {
        return runTo(0, command);
    }

    private static String runTo(int status, Object... command) throws IOException, InterruptedException {
        Path log = Files.createTempFile(outside, "output", null);
        ProcessBuilder builder = new ProcessBuilder(
                        Stream.of(command).map(Object::toString).toList())
                .directory(outside.toFile())
                .redirectErrorStream(true)
                .redirectOutput(log.toFile());
        builder.environment().keySet().removeIf(name -> name.startsWith("GDA_") || name.startsWith("MAVEN_"));
        builder.environment().put("JAVA_HOME", JDK.toString());
        builder.environment().put("MAVEN_OPTS", "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC");
        Process process = builder.start();
        try {
            assertThat(process.waitFor())
                    .as(() -> builder.command() + " printed:\n" + Checkout.read(log))
                    .isEqualTo(status);
        } finally {
            process.destroyForcibly();
        }
        return Checkout.read(log);
    }
}
