package dev.gda.cli;

import dev.gda.api.Settings;
import dev.gda.cli.run.CoreShare;
import dev.gda.cli.run.Jdk;
import dev.gda.cli.run.LocalJob;
import dev.gda.cli.run.Program;
import dev.gda.cli.run.SourceCache;
import dev.gda.cli.run.Terminal;
import dev.gda.mux.Providers;
import java.io.IOException;
import java.nio.file.Path;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.Callable;
import org.jspecify.annotations.Nullable;
import picocli.CommandLine.Command;
import picocli.CommandLine.Mixin;
import picocli.CommandLine.Option;
import picocli.CommandLine.Parameters;

@Command(
        name = "run",
        sortOptions = false,
        customSynopsis = "gda run -n N [OPTION...] (Program.java | -cp PATH Main | -jar X.jar) [ARG...]",
        description = {
            "Start a program as N ranks on this host.",
            "Output is passed on in whole lines, and rank 0 gets the input. When a rank fails, the others are stopped,"
                    + " and the exit status is that of the first failure.%n"
        })
final class RunCommand implements Callable<Integer> {
    @Option(names = "-n", required = true, paramLabel = "N", description = "The number of ranks.")
    String ranks = "";

    @Option(
            names = {"-cp", "--class-path", "-classpath"},
            paramLabel = "PATH",
            description = "Where the main class is, or the libraries that the program needs.")
    String classPath = "";

    @Option(names = "-jar", description = "The program is a jar that names its main class.")
    boolean jar;

    @Mixin
    JobOptions job = new JobOptions();

    @Option(
            names = "--grace",
            paramLabel = "DURATION",
            description = "How long the others may take to end by themselves after a rank fails. Default: 3s.")
    @Nullable
    String grace;

    @Option(names = "--keep-going", description = "Do not stop the others after a rank fails.")
    boolean keepGoing;

    @Parameters(hidden = true)
    List<String> words = new ArrayList<>();

    @Override
    public Integer call() throws IOException, InterruptedException {
        int size = LocalJob.parseSize(ranks, 1);
        Settings settings = job.settings();
        Duration limit = grace == null ? settings.get(LocalJob.GRACE) : LocalJob.GRACE.parse(grace, "--grace");
        // A program with a class path or modules of its own may bring a provider that is not known here.
        boolean ownModules = job.jvm.flags().stream().anyMatch(flag -> flag.startsWith("--module-path"));
        if (!jar
                && classPath.isEmpty()
                && !ownModules
                && !settings.get(Settings.PROVIDER).isEmpty()) {
            Providers.load().candidates(settings);
        }
        Program program = program(settings)
                .withDefaults(new CoreShare(size).flags(job.jvm.flags()))
                .with(job.jvm.flags(), words.subList(1, words.size()));
        Terminal terminal = new Terminal();
        return new LocalJob(size, settings, keepGoing ? LocalJob.KEEP_GOING : limit, terminal.out(), terminal.err())
                .run(program);
    }

    private Program program(Settings settings) throws IOException {
        if (words.isEmpty()) {
            throw new IllegalArgumentException("Name the program: Program.java, -cp PATH Main, or -jar X.jar.");
        }
        String name = words.getFirst();
        if (jar || name.endsWith(".jar")) {
            return Program.ofJar(Path.of(name), classPath);
        }
        if (name.endsWith(".java")) {
            Jdk.require("Running a source file", "jdk.compiler");
            return Program.ofJar(SourceCache.of(settings).jarOf(Path.of(name), classPath), classPath);
        }
        return Program.ofClass(
                name, classPath.isEmpty() ? settings.environment().getOrDefault("CLASSPATH", ".") : classPath);
    }
}
