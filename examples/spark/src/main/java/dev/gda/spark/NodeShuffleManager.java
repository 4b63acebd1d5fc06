package dev.gda.spark;

import java.io.InputStream;
import java.util.Objects;
import org.apache.spark.Aggregator;
import org.apache.spark.InterruptibleIterator;
import org.apache.spark.ShuffleDependency;
import org.apache.spark.SparkConf;
import org.apache.spark.SparkEnv;
import org.apache.spark.TaskContext;
import org.apache.spark.internal.config.package$;
import org.apache.spark.io.CompressionCodec$;
import org.apache.spark.serializer.SerializerInstance;
import org.apache.spark.shuffle.BaseShuffleHandle;
import org.apache.spark.shuffle.ShuffleHandle;
import org.apache.spark.shuffle.ShuffleReadMetricsReporter;
import org.apache.spark.shuffle.ShuffleReader;
import org.apache.spark.shuffle.ShuffleWriteMetricsReporter;
import org.apache.spark.shuffle.ShuffleWriter;
import org.apache.spark.shuffle.checksum.RowBasedChecksum;
import org.apache.spark.shuffle.sort.SortShuffleManager;
import org.apache.spark.storage.BlockId;
import org.apache.spark.storage.ShuffleBlockFetcherIterator;
import org.apache.spark.util.SystemClock;
import org.apache.spark.util.TaskCompletionListener;
import org.apache.spark.util.collection.ExternalSorter;
import scala.Option;
import scala.Product2;
import scala.Tuple2;
import scala.collection.Iterator;

/** For {@code spark.shuffle.manager}: Spark's own writers and files, with the remote blocks fetched through a node. */
public final class NodeShuffleManager extends SortShuffleManager {
    /** Set to {@code false} as a local property, it gives a job Spark's own fetching, for comparison. */
    public static final String ENABLED = "spark.gda.shuffle";

    private static final package$ SETTINGS = package$.MODULE$;
    private static final CompressionCodec$ CODECS = CompressionCodec$.MODULE$;

    private final SparkConf conf;

    /** For Spark. */
    public NodeShuffleManager(SparkConf conf) {
        super(conf);
        this.conf = conf;
    }

    /** No output may exist that reducers could not reach, so this waits for the node. */
    @Override
    public <K, V> ShuffleWriter<K, V> getWriter(
            ShuffleHandle handle, long map, TaskContext task, ShuffleWriteMetricsReporter metrics) {
        transport();
        return super.getWriter(handle, map, task, metrics);
    }

    @Override
    @SuppressWarnings("unchecked")
    public <K, C> ShuffleReader<K, C> getReader(
            ShuffleHandle handle,
            int firstMap,
            int endMap,
            int first,
            int end,
            TaskContext task,
            ShuffleReadMetricsReporter metrics) {
        if ("false".equals(task.getLocalProperty(ENABLED))) {
            return super.getReader(handle, firstMap, endMap, first, end, task, metrics);
        }
        var shuffle = ((BaseShuffleHandle<Object, Object, Object>) handle).dependency();
        SparkEnv env = SparkEnv.get();
        var transport = transport();
        return () -> {
            var blocks = new ShuffleBlockFetcherIterator(
                    task,
                    transport.client(),
                    env.blockManager(),
                    env.mapOutputTracker(),
                    env.mapOutputTracker().getMapSizesByExecutorId(handle.shuffleId(), firstMap, endMap, first, end),
                    env.serializerManager()::wrapStream,
                    (Long) conf.get(SETTINGS.REDUCER_MAX_SIZE_IN_FLIGHT()) << 20,
                    (Integer) conf.get(SETTINGS.REDUCER_MAX_REQS_IN_FLIGHT()),
                    (Integer) conf.get(SETTINGS.REDUCER_MAX_BLOCKS_IN_FLIGHT_PER_ADDRESS()),
                    (Long) conf.get(SETTINGS.MAX_REMOTE_BLOCK_SIZE_FETCH_TO_MEM()),
                    (Integer) conf.get(SETTINGS.SHUFFLE_MAX_ATTEMPTS_ON_NETTY_OOM()),
                    (Boolean) conf.get(SETTINGS.SHUFFLE_DETECT_CORRUPT()),
                    (Boolean) conf.get(SETTINGS.SHUFFLE_DETECT_CORRUPT_MEMORY()),
                    (Boolean) conf.get(SETTINGS.SHUFFLE_CHECKSUM_ENABLED()),
                    conf.get(SETTINGS.SHUFFLE_CHECKSUM_ALGORITHM()),
                    metrics,
                    canUseBatchFetch(first, end, task) && canJoinBlocks(shuffle),
                    new SystemClock());
            task.addTaskCompletionListener(
                    (TaskCompletionListener) _ -> task.taskMetrics().mergeShuffleReadMetrics());
            Iterator<?> records = combined(recordsOf(blocks.toCompletionIterator(), shuffle, metrics), shuffle, task);
            return new InterruptibleIterator<>(task, (Iterator<Product2<K, C>>) records);
        };
    }

    @Override
    public boolean unregisterShuffle(int shuffle) {
        if (ShufflePlugin.transport() != null) {
            ShufflePlugin.transport().server().withdraw(shuffle);
        }
        return super.unregisterShuffle(shuffle);
    }

    private static ShufflePlugin.Transport transport() {
        return Objects.requireNonNull(
                ShufflePlugin.transport(), "Add " + ShufflePlugin.class.getName() + " to spark.plugins");
    }

    /** Tells whether neighbouring blocks of a file can be read as one stream. */
    private boolean canJoinBlocks(ShuffleDependency<?, ?, ?> shuffle) {
        return shuffle.serializer().supportsRelocationOfSerializedObjects()
                && !(Boolean) conf.get(SETTINGS.IO_ENCRYPTION_ENABLED())
                && CODECS.supportsConcatenationOfSerializedStreams(CODECS.createCodec(conf));
    }

    private static Iterator<Product2<Object, Object>> recordsOf(
            Iterator<Tuple2<BlockId, InputStream>> blocks,
            ShuffleDependency<?, ?, ?> shuffle,
            ShuffleReadMetricsReporter metrics) {
        SerializerInstance serializer = shuffle.serializer().newInstance();
        return blocks.flatMap(block -> serializer.deserializeStream(block._2()).asKeyValueIterator())
                .map(record -> {
                    metrics.incRecordsRead(1);
                    return record;
                });
    }

    @SuppressWarnings("unchecked")
    private static Iterator<?> combined(
            Iterator<Product2<Object, Object>> fetched,
            ShuffleDependency<Object, Object, Object> shuffle,
            TaskContext task) {
        Iterator<Product2<Object, Object>> records = new InterruptibleIterator<>(task, fetched);
        if (shuffle.aggregator().isDefined()) {
            Aggregator<Object, Object, Object> aggregator = shuffle.aggregator().get();
            records = (Iterator<Product2<Object, Object>>) (Iterator<?>)
                    (shuffle.mapSideCombine()
                            ? aggregator.combineCombinersByKey(records, task)
                            : aggregator.combineValuesByKey(records, task));
        }
        return shuffle.keyOrdering().isEmpty()
                ? records
                : new ExternalSorter<>(
                                task,
                                Option.empty(),
                                Option.empty(),
                                shuffle.keyOrdering(),
                                shuffle.serializer(),
                                new RowBasedChecksum[0])
                        .insertAllAndUpdateMetrics(records);
    }
}
