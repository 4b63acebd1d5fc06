package dev.gda.spark;

import dev.gda.testing.ChildJvm;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.Executors;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.TimeoutException;
import java.util.concurrent.atomic.LongAdder;
import java.util.function.ToLongFunction;
import java.util.stream.Stream;
import org.apache.spark.scheduler.SparkListener;
import org.apache.spark.scheduler.SparkListenerTaskEnd;
import org.apache.spark.sql.SparkSession;

/**
 * {@code ShuffleBenchmark FOLDER stock|shm|ucx sort-join|regroup ROWS ROUNDS} starts a fresh application, and prints for each
 * round its wall time, the time that tasks waited for fetches, and the CPU time of the executors' transport threads
 * and of their whole processes. The start has a line of its own.
 *
 * <p>A list such as {@code stock,shm,shm,stock} runs the applications in turn, so that a drift in the host's speed meets both alike.
 */
final class ShuffleBenchmark {
    /** The nanoseconds that each transport thread has run. Some end when idle, so they are sampled. */
    private static final Map<Path, Long> THREAD_NANOS = new HashMap<>();

    private ShuffleBenchmark() {}

    public static void main(String[] arguments) throws IOException {
        for (String name : arguments[1].split(",")) {
            String provider = name.equals("stock") ? "auto" : name;
            try (ChildJvm driver = LocalCluster.startDriver(
                    Path.of(arguments[0], name),
                    provider,
                    "",
                    Driver.class,
                    name,
                    arguments[2],
                    arguments[3],
                    arguments[4])) {
                for (int line = 0; line <= Integer.parseInt(arguments[4]); line++) {
                    System.out.println(driver.expect("result"));
                }
                driver.awaitSuccess();
            }
        }
    }

    private static synchronized long transportMillis(List<Long> executors) {
        for (long executor : executors) {
            try (Stream<Path> threads = Files.list(Path.of("/proc/" + executor + "/task"))) {
                threads.forEach(ShuffleBenchmark::sample);
            } catch (IOException ended) {
                // What it had used is kept.
            }
        }
        return THREAD_NANOS.values().stream().mapToLong(Long::longValue).sum() / 1_000_000;
    }

    private static long processMillis(List<Long> executors) {
        return executors.stream()
                .mapToLong(pid -> ProcessHandle.of(pid)
                        .flatMap(process -> process.info().totalCpuDuration())
                        .orElseThrow()
                        .toMillis())
                .sum();
    }

    private static void sample(Path thread) {
        try {
            if (THREAD_NANOS.containsKey(thread)
                    || Files.readString(thread.resolve("comm")).matches("(?s)(gda-|shuffle-).*")) {
                THREAD_NANOS.put(
                        thread,
                        Long.parseLong(
                                Files.readString(thread.resolve("schedstat")).split(" ")[0]));
            }
        } catch (IOException ended) {
            // As above.
        }
    }

    static final class Driver {
        public static void main(String[] arguments) throws IOException, TimeoutException {
            String name = arguments[0];
            long rows = Long.parseLong(arguments[2]);
            ToLongFunction<SparkSession> job = switch (arguments[1]) {
                case "sort-join" -> spark -> Jobs.sort(spark, rows, false) ^ Jobs.join(spark, rows, true, false);
                case "regroup" -> spark -> Jobs.regroup(spark, rows);
                default -> throw new IllegalArgumentException("The job is sort-join or regroup, not " + arguments[1]);
            };
            long start = System.nanoTime();
            try (SparkSession spark = LocalCluster.open(!name.equals("stock"), Map.of());
                    var sampler = Executors.newSingleThreadScheduledExecutor()) {
                long started = (System.nanoTime() - start) / 1_000_000;
                List<Long> executors =
                        Jobs.onEachExecutor(spark, () -> ProcessHandle.current().pid());
                long cpu = transportMillis(executors);
                long allCpu = processMillis(executors);
                System.out.printf(
                        "result %s start: wall %d ms, transport CPU %d ms of %d%n", name, started, cpu, allCpu);
                sampler.scheduleAtFixedRate(() -> transportMillis(executors), 0, 400, TimeUnit.MILLISECONDS);
                LongAdder waited = new LongAdder();
                LongAdder fetched = new LongAdder();
                spark.sparkContext().addSparkListener(new SparkListener() {
                    @Override
                    public void onTaskEnd(SparkListenerTaskEnd task) {
                        waited.add(task.taskMetrics().shuffleReadMetrics().fetchWaitTime());
                        fetched.add(task.taskMetrics().shuffleReadMetrics().remoteBytesRead());
                    }
                });
                for (int round = 1; round <= Integer.parseInt(arguments[3]); round++) {
                    start = System.nanoTime();
                    long hash = job.applyAsLong(spark);
                    long wall = (System.nanoTime() - start) / 1_000_000;
                    spark.sparkContext().listenerBus().waitUntilEmpty();
                    long cpuBefore = cpu;
                    long allCpuBefore = allCpu;
                    cpu = transportMillis(executors);
                    allCpu = processMillis(executors);
                    System.out.printf(
                            "result %s round %d: wall %d ms, fetch wait %d ms, transport CPU %d ms of %d, %d MB fetched, hash %x%n",
                            name,
                            round,
                            wall,
                            waited.sumThenReset(),
                            cpu - cpuBefore,
                            allCpu - allCpuBefore,
                            fetched.sumThenReset() / 1_000_000,
                            hash);
                }
            }
        }
    }
}
