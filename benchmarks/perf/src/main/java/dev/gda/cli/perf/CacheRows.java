package dev.gda.cli.perf;

import dev.gda.api.Access;
import dev.gda.api.concurrent.Deadline;
import dev.gda.cli.perf.timing.Bench;
import dev.gda.cli.perf.timing.Participants;
import dev.gda.cli.perf.timing.Unit;
import dev.gda.cli.perf.timing.Workload;
import dev.gda.cli.perf.work.NodeRanks;
import dev.gda.cli.perf.work.Pages;
import dev.gda.server.Connection;
import dev.gda.server.LocalBuffer;
import dev.gda.server.Node;
import dev.gda.server.RemoteBuffer;
import java.nio.ByteBuffer;
import java.time.Duration;
import java.util.List;
import java.util.Set;
import java.util.concurrent.CompletableFuture;
import java.util.function.LongConsumer;
import java.util.function.Supplier;

/** What a cache asks of a node: lists of pages, and small requests. {@code benchmarks/peers/NettyEcho.java} has the latter. */
final class CacheRows implements Family {
    private static final int REQUEST_BYTES = 64;
    private static final int WARM_CALLS = 100;
    private static final Duration WARM_UP = Duration.ofSeconds(2);
    private static final Duration LIMIT = Duration.ofMinutes(1);

    @Override
    public String name() {
        return "cache";
    }

    @Override
    public List<String> tests() {
        return List.of("pages_fetch", "whole_fetch", "request_lat", "request_join_lat");
    }

    @Override
    public int processes(int ranks) {
        return 2;
    }

    @Override
    public void run(List<String> wanted) {
        NodeRanks.run(
                node -> {
                    LocalBuffer pool = node.allocate(Pages.POOL_BYTES, Set.of(Access.READ));
                    Pages.fill(pool.segment());
                    return client -> {
                        client.onRequest(CompletableFuture::completedFuture);
                        client.send(pool.descriptor());
                    };
                },
                contact -> {
                    try (Node node = Node.open(contact.secret())) {
                        Bench bench = new Bench(Participants.ALONE, wanted);
                        Connection server = node.connect(contact.address()).join();
                        pages(bench, server, node.allocate(Pages.POOL_BYTES, Access.NONE));
                        requests(bench, "request_lat", count -> chain(server, count));
                        requests(bench, "request_join_lat", count -> inTurn(server, count));
                    }
                });
    }

    static LongConsumer oneByOne(Supplier<CompletableFuture<?>> fetch) {
        return count -> {
            for (long i = 0; i < count; i++) {
                fetch.get().join();
            }
        };
    }

    /** The usual warm-up does not see the server's JIT, and makes few calls where checking takes far longer than they do. */
    static void warmUp(LongConsumer run) {
        for (Deadline warm = new Deadline(WARM_UP); !warm.hasPassed(); ) {
            run.accept(WARM_CALLS);
        }
    }

    private static void pages(Bench bench, Connection server, LocalBuffer local) {
        RemoteBuffer pool = server.importBuffer(server.receive().join());
        // Threads that the first transfer starts must not inherit the measuring thread's core.
        server.get(local, 0, pool, 0, Pages.POOL_BYTES).join();
        Runnable clear = () -> local.segment().fill((byte) -1);
        for (Pages pages : List.of(new Pages(512), new Pages(16384))) {
            List<Workload> tests = List.of(
                    new Workload(
                            "pages_fetch",
                            clear,
                            oneByOne(() -> server.get(local, pool, pages.list())),
                            _ -> pages.verifyPages(local.segment())),
                    new Workload(
                            "whole_fetch",
                            clear,
                            oneByOne(() -> server.get(local, 0, pool, 0, pages.bytes)),
                            _ -> pages.verifyWhole(local.segment())));
            tests.forEach(test -> bench.measure(test, pages.pageBytes, (double) pages.bytes, Unit.GBS));
        }
    }

    private static void requests(Bench bench, String name, LongConsumer run) {
        if (bench.wants(name)) {
            warmUp(run);
        }
        bench.measure(new Workload(name, () -> {}, run, _ -> {}), REQUEST_BYTES, 1, Unit.NS); // each reply is checked
    }

    /** Each reply's callback sends the next request. */
    private static void chain(Connection server, long count) {
        CompletableFuture<Boolean> done = new CompletableFuture<>();
        ask(server, count, done);
        done.join();
    }

    private static void ask(Connection server, long left, CompletableFuture<Boolean> done) {
        // A reply can come before its callback is in place, so this goes on in a loop and not by recursion.
        for (long number = left; number > 0; number--) {
            long expected = number;
            CompletableFuture<?> checked =
                    server.request(numbered(number), LIMIT).thenAccept(reply -> verify(reply, expected));
            if (checked.state() != CompletableFuture.State.SUCCESS) {
                var _ = checked.whenComplete((_, failure) -> {
                    if (failure == null) {
                        ask(server, expected - 1, done);
                    } else {
                        done.completeExceptionally(failure);
                    }
                });
                return;
            }
        }
        done.complete(true);
    }

    private static void inTurn(Connection server, long count) {
        for (long number = 0; number < count; number++) {
            verify(server.request(numbered(number), LIMIT).join(), number);
        }
    }

    private static byte[] numbered(long number) {
        byte[] request = new byte[REQUEST_BYTES];
        ByteBuffer.wrap(request).putLong(REQUEST_BYTES - Long.BYTES, number);
        return request;
    }

    private static void verify(byte[] reply, long number) {
        Bench.verify(ByteBuffer.wrap(reply).getLong(REQUEST_BYTES - Long.BYTES), number);
    }
}
