package dev.gda.cli;

import dev.gda.api.Settings;
import dev.gda.cli.perf.Families;
import dev.gda.cli.perf.Family;
import dev.gda.cli.perf.PerfMain;
import dev.gda.cli.run.CoreShare;
import dev.gda.cli.run.Jdk;
import dev.gda.cli.run.LocalJob;
import dev.gda.cli.run.Program;
import dev.gda.cli.run.Terminal;
import dev.gda.mux.Providers;
import java.io.IOException;
import java.util.ArrayList;
import java.util.Iterator;
import java.util.List;
import java.util.Map;
import java.util.concurrent.Callable;
import picocli.CommandLine.Command;
import picocli.CommandLine.Mixin;
import picocli.CommandLine.Option;
import picocli.CommandLine.Parameters;

@Command(
        name = "perf",
        sortOptions = false,
        customSynopsis = "gda perf [-n N] [--tsv] [OPTION...] [TEST...]",
        description = {
            "Measure latency and throughput on this host.",
            "Each row is the median of 7 repeats after warm-up, with the data checked. Ranks 0 and 1 run the"
                    + " point-to-point tests; all ranks take part in the collectives.%n"
        })
final class PerfCommand implements Callable<Integer> {
    @Option(names = "-n", paramLabel = "N", description = "The number of ranks. Default: 2.")
    String ranks = "2";

    @Option(names = "--tsv", description = "Print only rows of test, bytes, value and unit, separated by tabs.")
    boolean tsv;

    @Mixin
    JobOptions job = new JobOptions();

    @Parameters(
            paramLabel = "TEST",
            completionCandidates = Names.class,
            description = "Tests, or families of tests, to run: ${COMPLETION-CANDIDATES}. Default: the usual ones"
                    + " that this host can run.")
    List<String> names = new ArrayList<>();

    @Override
    public Integer call() throws IOException, InterruptedException {
        Jdk.require("gda perf", "jdk.management");
        int size = LocalJob.parseSize(ranks, 2);
        Settings settings = job.settings();
        Providers.load().candidates(settings);
        Terminal terminal = new Terminal();
        PerfOutput output = new PerfOutput(terminal, tsv);
        int status = 0;
        // Each family gets fresh JVMs, so that the code compiled for one does not colour the next.
        for (Map.Entry<Family, List<String>> chosen : Families.select(names).entrySet()) {
            Family family = chosen.getKey();
            String reason = family.unavailableReason(size, settings);
            int result;
            if (reason == null) {
                Program program = Program.ofClass(PerfMain.class.getName(), "")
                        .withDefaults(new CoreShare(family.processes(size)).threadFlags(job.jvm.flags()))
                        .with(job.jvm.flags(), chosen.getValue());
                result = new LocalJob(
                                family.processes(size), settings, LocalJob.DEFAULT_GRACE, output.rows(), output.notes())
                        .run(program);
            } else {
                terminal.err().println("gda: left out " + String.join(", ", chosen.getValue()) + ": " + reason);
                result = names.isEmpty() ? 0 : 1;
            }
            status = status == 0 ? result : status;
            if (result == LocalJob.BROKEN_PIPE_STATUS) {
                break;
            }
        }
        return status;
    }

    static final class Names implements Iterable<String> {
        @Override
        public Iterator<String> iterator() {
            return Families.describe().iterator();
        }
    }
}
