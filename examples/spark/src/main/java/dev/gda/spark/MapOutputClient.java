package dev.gda.spark;

import static java.nio.charset.StandardCharsets.UTF_8;

import dev.gda.api.wire.WireReader;
import dev.gda.server.Connection;
import dev.gda.server.Node;
import dev.gda.server.RemoteBuffer;
import java.io.IOException;
import java.net.InetSocketAddress;
import java.nio.ByteBuffer;
import java.time.Duration;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;
import java.util.function.Function;
import org.apache.spark.SparkEnv;
import org.apache.spark.network.buffer.ManagedBuffer;
import org.apache.spark.network.buffer.NioManagedBuffer;
import org.apache.spark.network.netty.SparkTransportConf;
import org.apache.spark.network.shuffle.BlockFetchingListener;
import org.apache.spark.network.shuffle.BlockStoreClient;
import org.apache.spark.network.shuffle.DownloadFile;
import org.apache.spark.network.shuffle.DownloadFileManager;
import org.apache.spark.network.shuffle.DownloadFileWritableChannel;
import org.apache.spark.network.shuffle.checksum.Cause;
import scala.Option;

/** Fetches blocks with one request for where they lie, and then a get for each. */
final class MapOutputClient extends BlockStoreClient {
    private static final int DOWNLOAD_STEP = 4 << 20;

    private final Node node;
    private final Function<String, InetSocketAddress> lookUp;
    private final Map<String, InetSocketAddress> addresses = new ConcurrentHashMap<>();

    MapOutputClient(Node node, Function<String, InetSocketAddress> lookUp) {
        this.node = node;
        this.lookUp = lookUp;
        transportConf =
                SparkTransportConf.fromSparkConf(SparkEnv.get().conf(), "shuffle", 0, Option.empty(), Option.empty());
    }

    /** Spark gives {@code spill} for what is too large for memory. One failed block fails the task. */
    @Override
    public void fetchBlocks(
            String host,
            int port,
            String executor,
            String[] names,
            BlockFetchingListener listener,
            DownloadFileManager spill) {
        MapOutputServer.THREADS.execute(() -> {
            int next = 0;
            try {
                Connection peer = node.connectShared(addresses.computeIfAbsent(executor, lookUp))
                        .join();
                Duration limit = Duration.ofMillis(transportConf.connectionTimeoutMs());
                byte[] reply = peer.request(String.join("\n", names).getBytes(UTF_8), limit)
                        .join();
                for (WireReader places = new WireReader(reply, "list of blocks"); next < names.length; next++) {
                    RemoteBuffer file = peer.importBuffer(places.getBytes());
                    long offset = places.getLong();
                    long bytes = places.getLong();
                    if (spill == null) {
                        fetch(peer, file, offset, new byte[Math.toIntExact(bytes)], names[next], listener);
                    } else {
                        listener.onBlockFetchSuccess(names[next], download(peer, file, offset, bytes, spill));
                    }
                }
            } catch (IOException | RuntimeException | OutOfMemoryError e) {
                listener.onBlockFetchFailure(names[next], e);
            }
        });
    }

    @Override
    public Cause diagnoseCorruption(
            String host,
            int port,
            String executor,
            int shuffle,
            long map,
            int reduce,
            long checksum,
            String algorithm) {
        return SparkEnv.get()
                .blockManager()
                .blockStoreClient()
                .diagnoseCorruption(host, port, executor, shuffle, map, reduce, checksum, algorithm);
    }

    @Override
    public void close() {}

    private static void fetch(
            Connection peer, RemoteBuffer file, long offset, byte[] data, String name, BlockFetchingListener listener) {
        var _ = peer.get(data, file, offset).whenComplete((_, failure) -> {
            if (failure == null) {
                listener.onBlockFetchSuccess(name, new NioManagedBuffer(ByteBuffer.wrap(data)));
            } else {
                listener.onBlockFetchFailure(name, failure);
            }
        });
    }

    private ManagedBuffer download(
            Connection peer, RemoteBuffer file, long offset, long bytes, DownloadFileManager spill) throws IOException {
        DownloadFile target = spill.createTempFile(transportConf);
        if (!spill.registerTempFileToClean(target)) {
            throw new IOException("The task has ended");
        }
        try (DownloadFileWritableChannel out = target.openForWriting()) {
            ByteBuffer step = ByteBuffer.allocate((int) Math.min(bytes, DOWNLOAD_STEP));
            for (long done = 0; done < bytes; done += step.limit()) {
                peer.get(step.clear().limit((int) Math.min(step.capacity(), bytes - done)), file, offset + done)
                        .join();
                while (step.hasRemaining()) {
                    out.write(step);
                }
            }
            return out.closeAndRead();
        }
    }
}
