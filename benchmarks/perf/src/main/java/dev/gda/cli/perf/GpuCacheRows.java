package dev.gda.cli.perf;

import dev.gda.api.Access;
import dev.gda.cli.perf.timing.Bench;
import dev.gda.cli.perf.timing.Participants;
import dev.gda.cli.perf.timing.Unit;
import dev.gda.cli.perf.timing.Workload;
import dev.gda.cli.perf.work.NodeRanks;
import dev.gda.cli.perf.work.Pages;
import dev.gda.gpu.Gpu;
import dev.gda.gpu.GpuBuffer;
import dev.gda.gpu.GpuStream;
import dev.gda.server.Connection;
import dev.gda.server.GpuNode;
import dev.gda.server.LocalBuffer;
import dev.gda.server.Node;
import dev.gda.server.RemoteBuffer;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.util.ArrayDeque;
import java.util.Deque;
import java.util.List;
import java.util.Set;
import java.util.concurrent.CompletableFuture;
import java.util.function.Consumer;
import java.util.function.LongConsumer;
import java.util.function.Supplier;
import java.util.stream.LongStream;

/**
 * Lists of pages between two processes on one GPU, beside the driver's copies of as many bytes. Each fetch makes its list.
 * In the first two rows several are outstanding, and in the others each is waited for.
 */
final class GpuCacheRows implements GpuFamily {
    private static final int OUTSTANDING = 4;

    @Override
    public String name() {
        return "gpu_cache";
    }

    @Override
    public List<String> tests() {
        return List.of("gpu_pages_fetch", "gpu_whole_copy", "gpu_pages_join", "gpu_copy_join");
    }

    @Override
    public int processes(int ranks) {
        return 2;
    }

    @Override
    public void run(List<String> wanted) {
        MemorySegment host = Pages.fill(Arena.ofAuto().allocate(Pages.POOL_BYTES, Long.BYTES));
        try (Gpu gpu = Gpu.open(0)) {
            GpuBuffer pool = gpu.allocate(Pages.POOL_BYTES);
            pool.copyFrom(host);
            NodeRanks.run(
                    node -> {
                        LocalBuffer served = GpuNode.of(node, gpu).register(pool, Set.of(Access.READ));
                        return client -> client.send(served.descriptor());
                    },
                    contact -> {
                        try (Node node = Node.open(contact.secret())) {
                            Connection server = node.connect(contact.address()).join();
                            measure(new Bench(Participants.ALONE, wanted), gpu, node, server, pool, host);
                        }
                    });
        }
    }

    private static void measure(
            Bench bench, Gpu gpu, Node node, Connection server, GpuBuffer ownPool, MemorySegment host) {
        Pages pages = new Pages(16384);
        GpuBuffer dest = gpu.allocate(pages.bytes);
        GpuBuffer source = ownPool.slice(0, pages.bytes);
        GpuStream stream = gpu.createStream();
        LocalBuffer local = GpuNode.of(node, gpu).register(dest, Access.NONE);
        RemoteBuffer pool = server.importBuffer(server.receive().join());
        MemorySegment fetched = host.asSlice(0, pages.bytes);
        Supplier<CompletableFuture<?>> one = () -> server.get(local, pool, pages.list());
        LongConsumer fetch = count -> {
            Deque<CompletableFuture<?>> outstanding = new ArrayDeque<>();
            for (long i = 0; i < count; i++) {
                outstanding.add(one.get());
                if (outstanding.size() == OUTSTANDING) {
                    outstanding.remove().join();
                }
            }
            outstanding.forEach(CompletableFuture::join);
        };
        CacheRows.warmUp(fetch);
        LongConsumer copy = count -> {
            for (long i = 0; i < count; i++) {
                stream.copy(dest, source);
            }
            stream.synchronize();
        };
        for (Workload test : List.of(
                workload("gpu_pages_fetch", dest, fetch, fetched, pages::verifyPages),
                workload("gpu_whole_copy", dest, copy, fetched, pages::verifyWhole),
                workload("gpu_pages_join", dest, CacheRows.oneByOne(one), fetched, pages::verifyPages),
                workload(
                        "gpu_copy_join",
                        dest,
                        count -> LongStream.range(0, count).forEach(_ -> copy.accept(1)),
                        fetched,
                        pages::verifyWhole))) {
            bench.measure(test, pages.pageBytes, (double) pages.bytes, Unit.GBS);
        }
    }

    private static Workload workload(
            String name, GpuBuffer dest, LongConsumer run, MemorySegment host, Consumer<MemorySegment> verify) {
        return new Workload(name, () -> dest.fill((byte) -1), run, _ -> {
            dest.copyTo(host);
            verify.accept(host);
        });
    }
}
