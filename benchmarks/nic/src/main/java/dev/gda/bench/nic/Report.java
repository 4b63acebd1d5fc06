package dev.gda.bench.nic;

import java.util.ArrayList;
import java.util.Collections;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import org.openjdk.jmh.profile.GCProfiler;
import org.openjdk.jmh.results.Result;
import org.openjdk.jmh.results.RunResult;
import org.openjdk.jmh.runner.Runner;
import org.openjdk.jmh.runner.RunnerException;
import org.openjdk.jmh.runner.options.ChainedOptionsBuilder;
import org.openjdk.jmh.runner.options.OptionsBuilder;
import org.openjdk.jmh.runner.options.VerboseMode;

/** Runs the cases by turns, each in a new JVM, so that a slow spell of the machine hits all; judges each by its median launch. */
public final class Report {
    private static final List<String> FAMILIES = List.of("mlx5", "bnxt", "ionic");

    /** JMH's own bookkeeping comes to a few kilobytes an iteration; one object in 128 puts would be 0.125. */
    private static final double NO_BYTES = 0.01;

    private final Map<String, List<Double>> nanos = new LinkedHashMap<>();
    private final Map<String, List<Double>> bytes = new LinkedHashMap<>();
    private boolean allMet = true;

    private Report() {}

    /** Takes the number of rounds, and exits with 1 if a target is missed. */
    public static void main(String[] arguments) throws RunnerException {
        if (arguments.length > 1 || (arguments.length == 1 && !arguments[0].matches("[1-9][0-9]?"))) {
            System.err.println("Usage: benchmarks/nic/run [--no-build] [ROUNDS], with 1 to 99 rounds");
            System.exit(2);
        }
        Report report = new Report();
        for (int round = arguments.length == 0 ? 3 : Integer.parseInt(arguments[0]); round > 0; round--) {
            report.round();
        }
        report.print();
        System.exit(report.allMet ? 0 : 1);
    }

    private void round() throws RunnerException {
        run("C", only("cSingly"));
        run("mlx5", java("javaSingly", "mlx5", "alone"));
        run("mlx5 mux", java("javaSingly", "mlx5", "mux"));
        run("mlx5 busy", java("javaSingly", "mlx5", "busy"));
        run("bnxt", java("javaSingly", "bnxt", "alone"));
        run("ionic", java("javaSingly", "ionic", "alone"));
        run("C batched", only("cBatched"));
        for (String family : FAMILIES) {
            run(family + " batched", java("javaBatched", family, "alone"));
        }
    }

    private void print() {
        System.out.printf("%-16s %10s %10s %10s %12s%n", "case", "ns/put", "least", "most", "bytes/put");
        nanos.forEach((name, samples) -> System.out.printf(
                "%-16s %10.2f %10.2f %10.2f %12.4f%n",
                name,
                median(samples),
                Collections.min(samples),
                Collections.max(samples),
                Collections.max(bytes.get(name))));
        System.out.println();
        FAMILIES.forEach(family -> ratio(family, "C", 1));
        // The other families' doorbells have no barrier for a batch to save.
        ratio("mlx5 batched", "mlx5", 0.5);
        ratio("mlx5 mux", "mlx5", 1.1);
        ratio("mlx5 busy", "mlx5", 1.1);
        double most =
                bytes.values().stream().mapToDouble(Collections::max).max().orElseThrow();
        judge("bytes per put", most, NO_BYTES);
    }

    private void ratio(String ours, String base, double limit) {
        judge(ours + " / " + base, median(nanos.get(ours)) / median(nanos.get(base)), limit);
    }

    private static double median(List<Double> samples) {
        List<Double> sorted = samples.stream().sorted().toList();
        return (sorted.get((sorted.size() - 1) / 2) + sorted.get(sorted.size() / 2)) / 2;
    }

    private void judge(String what, double value, double limit) {
        allMet &= value <= limit;
        System.out.printf("%-24s %6.2f  at most %.2f  %s%n", what, value, limit, value <= limit ? "met" : "MISSED");
    }

    private void run(String name, ChainedOptionsBuilder options) throws RunnerException {
        RunResult result = new Runner(options.build()).runSingle();
        addMedian(nanos, name, result.getPrimaryResult());
        addMedian(bytes, name, result.getSecondaryResults().get("gc.alloc.rate.norm"));
    }

    private static void addMedian(Map<String, List<Double>> all, String name, Result<?> launch) {
        all.computeIfAbsent(name, _ -> new ArrayList<>())
                .add(launch.getStatistics().getPercentile(50));
    }

    private static ChainedOptionsBuilder java(String method, String family, String origin) {
        return only(method).param("family", family).param("origin", origin);
    }

    private static ChainedOptionsBuilder only(String method) {
        return new OptionsBuilder()
                .include(PostBenchmark.class.getName() + "." + method + "$")
                .addProfiler(GCProfiler.class)
                .shouldFailOnError(true)
                .verbosity(VerboseMode.SILENT);
    }
}
