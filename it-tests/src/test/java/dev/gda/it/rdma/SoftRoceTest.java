package dev.gda.it.rdma;

import static java.util.stream.Collectors.partitioningBy;
import static org.assertj.core.api.Assertions.assertThat;

import dev.gda.testing.ChildJvm;
import dev.gda.testing.FullMatrixOnly;
import dev.gda.testing.Prerequisites;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.stream.Stream;
import org.junit.jupiter.api.Assertions;
import org.junit.jupiter.api.Assumptions;
import org.junit.jupiter.api.DynamicTest;
import org.junit.jupiter.api.TestFactory;
import org.junit.jupiter.api.Timeout;

/**
 * Runs every JUnit class named {@code *InGuest} on a real kernel RDMA stack, in {@code tools/soft-roce}, and reports each
 * case as a test here. {@code -Dgda.guest.only=PATTERN} picks some. The {@link Guest} is emulated and about thirty times
 * slower: use thread ranks and small sizes, and never time anything.
 */
@FullMatrixOnly
class SoftRoceTest {
    private static final Path ROOT = Path.of(System.getProperty("gda.test.root"));
    private static final Path FOLDER = ROOT.resolve("it-tests/target/guest");
    private static final Duration LIMIT = Duration.ofMinutes(12);
    private static final int SET_UP_FAILED = 125;
    private static final List<String> SHMEM_SAMPLE = List.of(
            "AtomicTest#everyFormFollowsASerialModelAndKeepsTheNeighbouringWord",
            "TransferTest#stridedTransfersLeaveTheGapsAlone");

    @TestFactory
    @Timeout(900)
    Stream<DynamicTest> onAKernelRdmaStack() throws Exception {
        requireTools();
        GuestJvm jvm = GuestJvm.prepare(ROOT, Files.createDirectories(FOLDER));
        List<String> cases = new ArrayList<>(guestClasses());
        SHMEM_SAMPLE.forEach(test -> cases.add("dev.gda.it.shmem." + test + "(dev.gda.it.shmem.Setup)"));
        if (System.getProperty(GuestMain.ONLY) != null) {
            try (Boot some = new Boot("some", jvm, cases)) {
                return some.results();
            }
        }
        // A guest keeps one core busy, so two take half the time.
        var isContract = cases.stream().collect(partitioningBy(name -> name.endsWith("ContractInGuest")));
        try (Boot contracts = new Boot("contracts", jvm, isContract.get(true));
                Boot jobs = new Boot("jobs", jvm, isContract.get(false))) {
            return Stream.concat(contracts.results(), jobs.results());
        }
    }

    /** One running guest. Its log, with each case's time, stays in {@code target/guest}. */
    private static final class Boot implements AutoCloseable {
        private final Path log;
        private final Path outcomes;
        private final Process process;

        Boot(String name, GuestJvm jvm, List<String> cases) throws IOException {
            log = FOLDER.resolve(name + ".log");
            outcomes = FOLDER.resolve(name + ".outcomes");
            Files.deleteIfExists(outcomes);
            process = new ProcessBuilder(command(jvm, outcomes, cases))
                    .directory(FOLDER.toFile())
                    .redirectErrorStream(true)
                    .redirectOutput(log.toFile())
                    .start();
        }

        Stream<DynamicTest> results() throws IOException, InterruptedException {
            int status = process.waitFor();
            String output = Files.readString(log);
            Prerequisites.require(status != SET_UP_FAILED || !output.contains("cannot download"), output.strip());

            List<GuestMain.Outcome> all = GuestMain.outcomes(outcomes);
            DynamicTest ended = DynamicTest.dynamicTest("the guest ran to its end", () -> {
                assertThat(status).as("its exit status, after:%n%s", output).isZero();
                assertThat(all).anyMatch(outcome -> outcome.status().equals("SUCCESSFUL"));
            });
            return Stream.concat(all.stream().map(SoftRoceTest::replay), Stream.of(ended));
        }

        @Override
        public void close() {
            process.destroy();
        }
    }

    private static List<String> command(GuestJvm jvm, Path outcomes, List<String> cases) {
        List<String> command = new ArrayList<>();
        command.add(ROOT.resolve("tools/soft-roce").toString());
        command.addAll(List.of("--devices", "" + Guest.DEVICES, "--rails", "" + Guest.RAILS));
        command.addAll(List.of("--timeout", "" + LIMIT.toSeconds(), "--"));
        command.addAll(List.of("env", "JDK_JAVA_OPTIONS=" + jvm.options()));
        command.add(Path.of(System.getProperty("java.home"), "bin", "java").toString());
        command.addAll(ChildJvm.LIGHT);
        command.addAll(List.of("-Xms256m", "-Xmx1g", "-Dorg.slf4j.simpleLogger.defaultLogLevel=warn"));
        command.addAll(List.of("-Dgda.test.patience=240", "-Dgda.contract.scale=0.02"));
        command.addAll(List.of("-Dgda.test.provider=verbs", "-Dgda.devices=rxe0", "-Dgda.startup=5m"));
        // Later flags win, so Maven's command line can change those above.
        System.getProperties().stringPropertyNames().stream()
                .filter(name -> name.startsWith("gda.") && !name.equals(ChildJvm.CLASSES))
                .forEach(name -> command.add("-D" + name + "=" + System.getProperty(name)));
        command.add("-D" + GuestMain.OUTCOMES + "=" + outcomes);
        command.addAll(List.of("-cp", jvm.classPath(), GuestMain.class.getName()));
        command.addAll(cases);
        return command;
    }

    private static List<String> guestClasses() throws IOException {
        Path classes = ROOT.resolve("it-tests/target/test-classes");
        try (Stream<Path> files = Files.walk(classes)) {
            return files.map(file -> classes.relativize(file).toString())
                    .filter(name -> name.endsWith("InGuest.class"))
                    .map(name -> name.replace(".class", "").replace('/', '.'))
                    .sorted()
                    .toList();
        }
    }

    private static DynamicTest replay(GuestMain.Outcome outcome) {
        return DynamicTest.dynamicTest(outcome.name(), () -> {
            switch (outcome.status()) {
                case "SUCCESSFUL" -> {}
                case "ABORTED" -> Assumptions.abort(outcome.detail());
                default -> Assertions.fail(outcome.name() + " failed in the guest: " + outcome.detail());
            }
        });
    }

    private static void requireTools() {
        Prerequisites.require(System.getProperty("os.arch").equals("amd64"), "the guest runs this host's x86-64 JVM");
        Prerequisites.requireProgram("qemu-system-x86_64", "qemu-system-x86");
        Prerequisites.requireProgram("busybox", "busybox-static");
        Prerequisites.requireProgram("cpio", "cpio");
        Prerequisites.requireProgram("xz", "xz-utils");
        Prerequisites.requireProgram("rdma", "iproute2");
        Prerequisites.requireProgram("apt-get", "apt");
        Prerequisites.require(
                Files.exists(Path.of("/etc/libibverbs.d/rxe.driver")),
                "libibverbs has no Soft-RoCE driver (Debian package: ibverbs-providers)");
    }
}
