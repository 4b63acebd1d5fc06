package dev.gda.cli;

import static java.nio.charset.StandardCharsets.UTF_8;

import dev.gda.api.Setting;
import dev.gda.api.Settings;
import dev.gda.cli.run.ClassPaths;
import dev.gda.cli.run.Jdk;
import dev.gda.cli.verify.LinkMatrix;
import dev.gda.cli.verify.Report;
import dev.gda.cli.verify.Verifier;
import dev.gda.job.Job;
import dev.gda.job.fabric.NetworkCheck;
import java.io.File;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.time.LocalDateTime;
import java.time.ZoneOffset;
import java.time.format.DateTimeFormatter;
import java.util.ArrayList;
import java.util.List;
import java.util.Objects;
import java.util.concurrent.Callable;
import java.util.stream.IntStream;
import org.jspecify.annotations.Nullable;
import picocli.CommandLine.Command;
import picocli.CommandLine.Mixin;
import picocli.CommandLine.Model.CommandSpec;
import picocli.CommandLine.Option;
import picocli.CommandLine.Parameters;
import picocli.CommandLine.Spec;

@Command(
        name = "verify",
        sortOptions = false,
        customSynopsis = "gda verify [--provider NAME] [OPTION...] [CASE...]",
        description = {
            "Check that providers keep the contract on this host's devices.",
            "Prints a line for each group of cases, writes a report to attach to a bug, and exits with 1 on a failure."
                    + " The cases run on a provider's best device, or on the first that GDA_DEVICES names.",
            "Started by a launcher on several hosts, it tries every rail between every two of them instead, with"
                    + " atomics and GPU memory.%n"
        })
final class VerifyCommand implements Callable<Integer> {
    private static final Setting<Duration> LIMIT = Setting.duration("limit", Duration.ZERO);
    private static final Setting<String> HOST = Setting.text("host", "");

    @Option(
            names = "--provider",
            paramLabel = "NAME",
            description = "A provider, or a list such as shm,verbs. Default: all that have a device here.")
    @Nullable
    String provider;

    @Option(
            names = {"-cp", "--class-path", "-classpath"},
            paramLabel = "PATH",
            description = "The jars of a provider from elsewhere.")
    String classPath = "";

    @Option(names = "--quick", description = "Run a sample of the cases, with a tenth of the repetitions.")
    boolean quick;

    @Option(names = "--limit", paramLabel = "DURATION", description = "The time limit of each case. Default: 3m.")
    String limit = "3m";

    @Option(names = "--report", paramLabel = "FILE", description = "Default: gda-verify-DATE-TIME.txt.")
    @Nullable
    Path file;

    @Mixin
    JvmOptions jvm = new JvmOptions();

    @Parameters(paramLabel = "CASE", description = "Run only the groups or cases whose names start like this.")
    List<String> cases = new ArrayList<>();

    @Spec
    @Nullable
    CommandSpec command;

    @Override
    public Integer call() throws IOException, InterruptedException {
        Jdk.require("gda verify", "jdk.management", "java.logging");
        Settings settings = jvm.settings(System.getenv());
        List<String> named =
                provider == null ? settings.get(Settings.PROVIDER) : Settings.PROVIDER.parse(provider, "--provider");
        Duration caseLimit = LIMIT.parse(limit, "--limit");
        List<String> flags = new ArrayList<>();
        if (quick) {
            flags.addAll(List.of("-Dgda.contract.sample=true", "-Dgda.contract.scale=0.1"));
        }
        flags.addAll(jvm.flags());
        try (Job job =
                Job.join(settings.toBuilder().provider(String.join(",", named)).build())) {
            if (IntStream.range(0, job.size()).mapToObj(job::host).distinct().count() > 1) {
                return verifyLinks(job, flags);
            } else if (job.rank() > 0) {
                return 0;
            }
        }
        String path = suiteClassPath();
        return withReport(flags, report -> new Verifier(path, flags, settings, caseLimit, report).verify(named, cases));
    }

    /** Rank 0 has the verdict, and the others stay until it is printed: a launcher may end all tasks with the first. */
    private int verifyLinks(Job job, List<String> flags) throws IOException, InterruptedException {
        if (!cases.isEmpty() || !classPath.isEmpty()) {
            throw new IllegalArgumentException("On several hosts gda verify tries their links, and takes neither cases"
                    + " nor a class path. Run it without the launcher for those.");
        }
        String host = job.settings().get(HOST);
        String name = host.isEmpty()
                ? Files.readString(Path.of("/proc/sys/kernel/hostname")).strip()
                : host;
        List<String> names = job.world().allGather(name.getBytes(UTF_8)).stream()
                .map(bytes -> new String(bytes, UTF_8))
                .toList();
        NetworkCheck check = NetworkCheck.run(job.world());
        return job.rank() > 0 ? 0 : withReport(flags, new LinkMatrix(check, names)::show);
    }

    private interface Trial {
        boolean passes(Report report) throws IOException, InterruptedException;
    }

    private int withReport(List<String> flags, Trial trial) throws IOException, InterruptedException {
        Path target = file == null ? datedName() : file;
        try (Report report = new Report(target, System.getenv(), flags)) {
            report.describeHost(Objects.requireNonNull(command).root().version()[0]);
            boolean good = trial.passes(report);
            report.show((good ? "Passed" : "FAILED") + ". The report is " + target.toAbsolutePath());
            return good ? 0 : 1;
        }
    }

    /** The suite and its test libraries are in a folder beside the library, so that no rank gets them. */
    private String suiteClassPath() throws IOException {
        List<Path> entries = new ArrayList<>();
        if (ClassLoader.getSystemResource(Verifier.SUITE.replace('.', '/') + ".class") == null) {
            entries.add(ClassPaths.entries(ClassPaths.library()).getFirst().resolveSibling("verify"));
            entries.addAll(ClassPaths.entries(entries.getFirst().resolve("*").toString()));
        }
        if (!classPath.isEmpty()) {
            entries.addAll(ClassPaths.entries(classPath));
        }
        for (Path entry : entries) {
            if (!Files.exists(entry)) {
                throw new IllegalArgumentException("gda verify needs " + entry + ", which does not exist.");
            }
        }
        return String.join(
                File.pathSeparator, entries.stream().map(Path::toString).toList());
    }

    private static Path datedName() {
        String time = LocalDateTime.now(ZoneOffset.UTC).format(DateTimeFormatter.ofPattern("yyyyMMdd-HHmmss"));
        return Path.of("gda-verify-" + time + ".txt");
    }
}
