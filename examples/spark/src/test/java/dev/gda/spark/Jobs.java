package dev.gda.spark;

import java.io.Serializable;
import java.util.Arrays;
import java.util.List;
import java.util.SplittableRandom;
import java.util.function.Supplier;
import org.apache.spark.HashPartitioner;
import org.apache.spark.TaskContext;
import org.apache.spark.api.java.JavaRDD;
import org.apache.spark.api.java.JavaSparkContext;
import org.apache.spark.api.java.function.MapPartitionsFunction;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.Encoders;
import org.apache.spark.sql.Row;
import org.apache.spark.sql.SparkSession;
import scala.Function1;
import scala.Tuple2;
import scala.collection.Iterator;
import scala.reflect.ClassTag;

/** The jobs that are run on both shuffles. With {@code kill}, a reducer halts its executor, once. */
final class Jobs {
    static final int PARTITIONS = 8;

    interface Task<T> extends Supplier<T>, Serializable {}

    private Jobs() {}

    static JavaRDD<Long> numbers(SparkSession spark, long count, int partitions) {
        return spark.sparkContext().range(0, count, 1, partitions).toJavaRDD().map(number -> mix((Long) number));
    }

    /** Returns a hash that depends on the order of all keys, however they are partitioned. */
    static long sort(SparkSession spark, long rows, boolean kill) {
        List<long[]> parts = numbers(spark, rows, PARTITIONS)
                .mapToPair(key -> new Tuple2<>(key, Long.toHexString(key).repeat(4)))
                .sortByKey(true, PARTITIONS)
                .mapPartitions(sorted -> {
                    haltOnce(kill);
                    long hash = 0;
                    long power = 1;
                    for (; sorted.hasNext(); power *= 31) {
                        hash = 31 * hash + sorted.next()._2().hashCode();
                    }
                    return List.of(new long[] {hash, power}).iterator();
                })
                .collect();
        long hash = 0;
        for (long[] part : parts) {
            hash = hash * part[1] + part[0];
        }
        return hash;
    }

    /** Moves rows of 4 KiB, as of images or embeddings, which do not compress. Fetching is a far larger part of this job. */
    static long regroup(SparkSession spark, long rows) {
        return numbers(spark, rows, PARTITIONS)
                .mapToPair(key -> {
                    byte[] value = new byte[4096];
                    new SplittableRandom(key).nextBytes(value);
                    return new Tuple2<>(key, value);
                })
                .partitionBy(new HashPartitioner(4 * PARTITIONS))
                .map(row -> (long) Arrays.hashCode(row._2()))
                .reduce(Long::sum);
    }

    /** Shuffles with and without a combiner on the map side. */
    static List<Long> aggregate(SparkSession spark, long rows) {
        var pairs = numbers(spark, rows, 2).mapToPair(number -> new Tuple2<>(number % 1000, number));
        return List.of(
                pairs.reduceByKey(Long::sum)
                        .map(sum -> mix(sum._1() + sum._2()))
                        .reduce(Long::sum),
                pairs.groupByKey()
                        .map(group -> mix(group._1() + group._2().spliterator().estimateSize()))
                        .reduce(Long::sum));
    }

    static long join(SparkSession spark, long rows, boolean adaptive, boolean kill) {
        spark.conf().set("spark.sql.adaptive.enabled", adaptive);
        spark.conf().set("spark.sql.shuffle.partitions", 2 * PARTITIONS);
        spark.conf().set("spark.sql.autoBroadcastJoinThreshold", -1);
        spark.conf().set("spark.sql.adaptive.coalescePartitions.minPartitionSize", "64k");
        Dataset<Row> joined = spark.sql("""
                SELECT xxhash64(o.id, o.note, c.name) FROM
                  (SELECT id, pmod(xxhash64(id), %d) AS customer, md5(string(id)) AS note FROM range(0, %d, 1, 8)) o
                JOIN (SELECT id, concat('customer ', id) AS name FROM range(0, %d, 1, 4)) c ON o.customer = c.id
                """.formatted(rows / 4, rows, rows / 4));
        MapPartitionsFunction<Row, Long> sum = part -> {
            haltOnce(kill);
            long total = 0;
            while (part.hasNext()) {
                total += part.next().getLong(0);
            }
            return List.of(total).iterator();
        };
        return joined.mapPartitions(sum, Encoders.LONG()).collectAsList().stream()
                .mapToLong(Long::longValue)
                .sum();
    }

    static <T> List<T> onEachExecutor(SparkSession spark, Task<T> task) {
        var each = (Function1<Iterator<Integer>, Iterator<T>> & Serializable) _ -> Iterator.single(task.get());
        return JavaSparkContext.fromSparkContext(spark.sparkContext())
                .parallelize(List.of(0, 1), 2)
                .rdd()
                .barrier()
                .mapPartitions(each, false, ClassTag.<T>apply(Object.class))
                .toJavaRDD()
                .collect();
    }

    static long mix(long number) {
        long spread = number * 0x9e3779b97f4a7c15L;
        return spread ^ spread >>> 29;
    }

    private static void haltOnce(boolean kill) {
        TaskContext task = TaskContext.get();
        if (kill && task.partitionId() == 0 && task.stageAttemptNumber() == 0 && task.attemptNumber() == 0) {
            Runtime.getRuntime().halt(1);
        }
    }
}
