package dev.gda.it.soak;

import java.time.Duration;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.Random;
import java.util.concurrent.Callable;
import picocli.CommandLine;
import picocli.CommandLine.Command;
import picocli.CommandLine.Option;

/** What {@code tools/soak} runs. */
@Command(
        name = "tools/soak",
        sortOptions = false,
        showDefaultValues = true,
        description =
                "Try to break the library, and stop at the first failure. A round is every trial on every topology.")
final class Soak implements Callable<Integer> {
    @Option(names = "--minutes", description = "Start no trial after this long.")
    double minutes = 30;

    @Option(names = "--rounds", description = "Stop after so many rounds; 0 for no limit.")
    int rounds;

    @Option(names = "--seed", description = "The first trial's seed. Each further one takes the next.")
    long seed = new Random().nextInt(Integer.MAX_VALUE);

    @Option(names = "--effort", description = "How much a trial repeats: 10 opens jobs and windows hundreds of times.")
    int effort = 10;

    @Option(
            names = {"--topology", "--wiring"},
            split = ",",
            description = "PROVIDER, mixed-PROVIDER or rails, each perhaps with +proxy and +check.")
    List<Topology> topologies = Topology.withAndWithoutProxy(networks());

    @Option(names = "--trial", split = ",", description = "The trials to run.")
    List<Trial> trials = List.of(Trial.values());

    @Option(names = "--help", usageHelp = true, description = "Show this.")
    boolean help;

    public static void main(String[] arguments) {
        System.exit(new CommandLine(new Soak())
                .registerConverter(Topology.class, Topology::parse)
                .setCaseInsensitiveEnumValuesAllowed(true)
                .execute(arguments));
    }

    @Override
    public Integer call() {
        if (effort < 1) {
            System.err.println("--effort must be 1 or more, not " + effort);
            return CommandLine.ExitCode.USAGE;
        }
        long start = System.nanoTime();
        int passed = 0;
        try {
            for (int round = 0; rounds == 0 || round < rounds; round++) {
                for (Pairing next : shuffledPairings()) {
                    if (System.nanoTime() - start
                            > minutes * Duration.ofMinutes(1).toNanos()) {
                        return finished(passed);
                    }
                    run(next.trial(), new Plan(next.topology(), seed + passed, effort));
                    passed++;
                }
            }
            return finished(passed);
        } catch (AssertionError e) {
            System.out.println();
            e.printStackTrace();
            System.err.println(e.getMessage());
            return 1;
        }
    }

    private static List<String> networks() {
        String only = System.getProperty("gda.soak.networks");
        return only == null ? Topology.EVERYWHERE : List.of(only.split(","));
    }

    /** Shuffled, so that a run too short for a round is still a fair sample. */
    private List<Pairing> shuffledPairings() {
        List<Pairing> all = new ArrayList<>();
        topologies.forEach(topology -> trials.forEach(trial -> all.add(new Pairing(trial, topology))));
        Collections.shuffle(all, new Random(seed));
        return all;
    }

    private static void run(Trial trial, Plan plan) {
        // Printed first, so that it is there if the JVM crashes.
        System.out.printf("%-11s %-22s seed %-11d %d ranks ", trial, plan.topology(), plan.seed(), plan.ranks());
        System.out.flush();
        long start = System.nanoTime();
        trial.run(plan);
        System.out.printf("passed in %.1f s%n", (System.nanoTime() - start) / 1e9);
    }

    private static int finished(int passed) {
        System.out.println(passed + " trials passed");
        return 0;
    }

    private record Pairing(Trial trial, Topology topology) {}
}
