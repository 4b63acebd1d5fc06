package dev.gda.spark;

import static org.assertj.core.api.Assertions.assertThat;

import dev.gda.server.NodeCounter;
import dev.gda.testing.ChildJvm;
import dev.gda.testing.Eventually;
import dev.gda.testing.ExhaustiveOnly;
import dev.gda.testing.Ucx;
import java.io.IOException;
import java.nio.file.Path;
import java.util.List;
import java.util.Map;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.TimeoutException;
import java.util.function.Supplier;
import java.util.stream.LongStream;
import org.apache.spark.SparkEnv;
import org.apache.spark.network.buffer.ManagedBuffer;
import org.apache.spark.network.shuffle.BlockFetchingListener;
import org.apache.spark.sql.SparkSession;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.Timeout;
import org.junit.jupiter.api.io.TempDir;

/** The plug-in and the barrier stage on a real Spark. Starting one is slow, so each application makes many checks. */
@Timeout(600)
class SparkTest {
    private static final long ROWS = 200_000;
    private static final String QUICK_JIT = "-XX:TieredStopAtLevel=1";

    @Test
    void onShmTheResultsAreStockSparksAlsoWhenExecutorsAreKilled(@TempDir Path home) throws IOException {
        run(home, "shm", "with kills");
    }

    @ExhaustiveOnly
    @Test
    void onUcxTheResultsAreStockSparks(@TempDir Path home) throws IOException {
        Ucx.require();
        run(home, "ucx", "with blocks too large for memory");
    }

    private static void run(Path home, String provider, String variant) throws IOException {
        try (ChildJvm driver = LocalCluster.startDriver(home, provider, QUICK_JIT, Driver.class, variant)) {
            // Each step has the usual patience.
            while (!driver.expect("checked").equals("all")) {
                assertThat(driver.output()).doesNotContain("AssertionError");
            }
            driver.awaitSuccess();
        }
    }

    static final class Driver {
        private static SparkSession spark;

        public static void main(String[] arguments) throws IOException, TimeoutException {
            boolean kills = arguments[0].equals("with kills");
            Map<String, String> spilling = Map.of("spark.network.maxRemoteBlockSizeFetchToMem", "500k");
            try (SparkSession opened = LocalCluster.open(true, kills ? Map.of() : spilling)) {
                spark = opened;
                System.out.println("checked the start");
                long sorted = compare("the sort", () -> Jobs.sort(spark, ROWS, false));
                checkHistogram();
                if (kills) {
                    compare("the aggregations", () -> Jobs.aggregate(spark, ROWS / 10));
                    long joined = compare("the adaptive join", () -> Jobs.join(spark, ROWS, true, false));
                    assertThat(compare("the plain join", () -> Jobs.join(spark, ROWS, false, false)))
                            .isEqualTo(joined);
                    survive("the sort", sorted, () -> Jobs.sort(spark, ROWS, true));
                    survive("the adaptive join", joined, () -> Jobs.join(spark, ROWS, true, true));
                    survive("the plain join", joined, () -> Jobs.join(spark, ROWS, false, true));
                }
                checkFilesAreWithdrawn();
            }
            System.out.println("checked all");
        }

        private static <T> T compare(String what, Supplier<T> job) {
            long before = total(NodeCounter.BYTES_READ);
            spark.sparkContext().setLocalProperty(NodeShuffleManager.ENABLED, "false");
            T stock = job.get();
            assertThat(total(NodeCounter.BYTES_READ))
                    .as("what stock Spark fetched by a node")
                    .isEqualTo(before);

            spark.sparkContext().setLocalProperty(NodeShuffleManager.ENABLED, null);
            assertThat(job.get()).as(what).isEqualTo(stock);
            assertThat(total(NodeCounter.BYTES_READ))
                    .as("what the plug-in fetched")
                    .isGreaterThan(before);
            System.out.println("checked " + what);
            return stock;
        }

        private static void survive(String what, long expected, Supplier<Long> job) throws TimeoutException {
            List<String> before =
                    Jobs.onEachExecutor(spark, () -> SparkEnv.get().executorId());

            assertThat(job.get()).as(what).isEqualTo(expected);

            LocalCluster.awaitExecutors(spark);
            List<String> after = Jobs.onEachExecutor(spark, () -> SparkEnv.get().executorId());
            List<String> dead =
                    before.stream().filter(id -> !after.contains(id)).toList();
            assertThat(dead).hasSize(1);
            // Spark often hears of the death first, so no task need have tried this.
            assertThat(Jobs.onEachExecutor(spark, () -> fetchFrom(dead.getFirst())))
                    .allMatch(outcome -> outcome.contains("Cannot connect"));
            System.out.println("checked " + what + " with a kill");
        }

        private static String fetchFrom(String executor) {
            CompletableFuture<String> outcome = new CompletableFuture<>();
            BlockFetchingListener listener = new BlockFetchingListener() {
                @Override
                public void onBlockFetchSuccess(String name, ManagedBuffer data) {
                    outcome.complete("fetched");
                }

                @Override
                public void onBlockFetchFailure(String name, Throwable why) {
                    outcome.complete(why.toString());
                }
            };
            ShufflePlugin.transport()
                    .client()
                    .fetchBlocks("", 0, executor, new String[] {"shuffle_0_0_0"}, listener, null);
            return outcome.join();
        }

        private static void checkHistogram() {
            long[] expected = new long[101];
            LongStream.range(0, 20_000).forEach(number -> expected[Math.floorMod(Jobs.mix(number), expected.length)]++);

            assertThat(BarrierHistogram.of(Jobs.numbers(spark, 20_000, 2), expected.length))
                    .isEqualTo(expected);
            System.out.println("checked the barrier stage");
        }

        private static void checkFilesAreWithdrawn() {
            for (int shuffle = spark.sparkContext().newShuffleId() - 1; shuffle >= 0; shuffle--) {
                SparkEnv.get().blockManager().master().removeShuffle(shuffle, true);
            }
            Eventually.await("the files to close", () -> total(NodeCounter.OPEN_FILES) == 0);
        }

        private static long total(NodeCounter counter) {
            return Jobs.onEachExecutor(
                            spark,
                            () -> ShufflePlugin.transport().node().counters().get(counter))
                    .stream()
                    .mapToLong(Long::longValue)
                    .sum();
        }
    }
}
