package dev.gda.spark;

import static java.nio.charset.StandardCharsets.UTF_8;

import dev.gda.api.wire.WireWriter;
import dev.gda.server.LocalBuffer;
import dev.gda.server.Node;
import java.io.File;
import java.util.Map;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.Executor;
import java.util.concurrent.Executors;
import org.apache.spark.SparkEnv;
import org.apache.spark.network.buffer.FileSegmentManagedBuffer;
import org.apache.spark.storage.BlockId;
import org.apache.spark.storage.ShuffleBlockBatchId;
import org.apache.spark.storage.ShuffleBlockId;

/** Tells reducers where in which file their blocks lie. They read the files without this taking part. */
final class MapOutputServer {
    /** For what blocks. */
    static final Executor THREADS = Executors.newCachedThreadPool(
            Thread.ofPlatform().name("gda-shuffle").daemon().factory());

    private final Node node;
    private final Map<Integer, Map<File, LocalBuffer>> filesByShuffle = new ConcurrentHashMap<>();

    MapOutputServer(Node node) {
        this.node = node;
    }

    /** The request has a block's name on each line. The reply has a descriptor, an offset and a length for each. */
    CompletableFuture<byte[]> locate(byte[] request) {
        return CompletableFuture.supplyAsync(
                () -> {
                    WireWriter reply = new WireWriter();
                    new String(request, UTF_8).lines().forEach(name -> locate(BlockId.apply(name), reply));
                    return reply.toBytes();
                },
                THREADS);
    }

    void withdraw(int shuffle) {
        Map<File, LocalBuffer> files = filesByShuffle.remove(shuffle);
        if (files != null) {
            files.values().forEach(LocalBuffer::close);
        }
    }

    private void locate(BlockId id, WireWriter reply) {
        int shuffle = id instanceof ShuffleBlockBatchId batch ? batch.shuffleId() : ((ShuffleBlockId) id).shuffleId();
        var block = (FileSegmentManagedBuffer) SparkEnv.get().blockManager().getLocalBlockData(id);
        LocalBuffer file = filesByShuffle
                .computeIfAbsent(shuffle, _ -> new ConcurrentHashMap<>())
                .computeIfAbsent(block.getFile(), _ -> node.map(block.getFile().toPath()));
        reply.putBytes(file.descriptor()).putLong(block.getOffset()).putLong(block.getLength());
    }
}
