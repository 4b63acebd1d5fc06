package dev.gda.it.server;

import static dev.gda.it.server.Nodes.await;
import static dev.gda.it.server.Nodes.failureOf;
import static dev.gda.it.server.Nodes.fill;
import static dev.gda.it.server.Nodes.on;
import static org.assertj.core.api.Assertions.assertThat;

import dev.gda.api.Access;
import dev.gda.api.Device;
import dev.gda.api.GdaException;
import dev.gda.api.GdaTimeoutException;
import dev.gda.api.Operation;
import dev.gda.api.PieceList;
import dev.gda.api.Post;
import dev.gda.api.PostFailedException;
import dev.gda.api.QueuePair;
import dev.gda.api.QueuePairOptions;
import dev.gda.api.Region;
import dev.gda.api.RemoteRegion;
import dev.gda.api.Settings;
import dev.gda.mux.Providers;
import dev.gda.server.AsyncQueuePair;
import dev.gda.server.Poller;
import dev.gda.server.Watch;
import dev.gda.server.poll.PieceCursor;
import dev.gda.server.poll.Pipeline;
import dev.gda.server.poll.PollLoop;
import dev.gda.testing.Eventually;
import java.io.IOException;
import java.lang.foreign.Arena;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Set;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.locks.LockSupport;
import java.util.stream.LongStream;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** One poller under bare queue pairs. */
class PollerTest {
    private final Settings settings = on("shm").build();
    private final Device device = Providers.load().open(settings);
    private final Poller poller = Poller.start(settings);
    private final Region local = device.allocate(4096);
    private final Region exposed = device.register(Arena.ofAuto().allocate(4096, 8), Access.ALL);
    private final RemoteRegion remote = device.importRegion(exposed.descriptor());

    @AfterEach
    void close() {
        poller.close();
        device.close();
    }

    @Test
    void everyAcceptedTagOfManyQueuePairsEndsOnceThoughTheyCloseUnderThePosters() {
        List<Long> ended = new CopyOnWriteArrayList<>();
        Set<Long> accepted = ConcurrentHashMap.newKeySet();
        List<CompletableFuture<Void>> posters = new ArrayList<>();
        for (long index = 0; index < 8; index++) {
            QueuePair queue = loop(device, QueuePairOptions.DEFAULT.withDepth(8));
            Watch watch = poller.watch(queue, (tag, _) -> ended.add(tag));
            long first = index << 32;
            posters.add(CompletableFuture.runAsync(
                    () -> {
                        for (long tag = first; ; tag++) {
                            if (queue.tryAtomicAdd(remote.address(), remote.key(), 1, Watch.OPTIONS, tag)) {
                                accepted.add(tag);
                                watch.posted();
                            } else {
                                LockSupport.parkNanos(100_000);
                            }
                        }
                    },
                    task -> Thread.ofPlatform().daemon().start(task)));
        }
        Eventually.await("traffic", () -> ended.size() > 2000);
        poller.close();
        posters.forEach(poster -> assertThat(failureOf(poster)).isInstanceOf(IllegalStateException.class));
        assertThat(ended).doesNotHaveDuplicates().hasSize(accepted.size());
        assertThat(Set.copyOf(ended)).isEqualTo(accepted);
    }

    @Test
    void itSleepsWithNoDeadlineUntilAPostWakesIt() {
        AsyncQueuePair queue = poller.futures(device, loop(device, QueuePairOptions.DEFAULT));
        Thread thread = await(pollersThread());
        for (long i = 0; i < 3; i++) {
            Eventually.await("sleep", () -> thread.getState() == Thread.State.WAITING);
            assertThat(await(queue.atomicFetchAdd(remote, 0, 1))).isEqualTo(i);
        }
    }

    @Test
    void aHandlerThatThrowsLosesNothingAndAFailureIsReported() {
        QueuePair queue = loop(device, QueuePairOptions.DEFAULT);
        List<Integer> seen = new CopyOnWriteArrayList<>();
        Watch watch = poller.watch(queue, (_, _) -> {}, (number, _, _, _) -> {
            seen.add(number);
            if (number == 1) {
                throw new IllegalStateException("thrown on purpose");
            }
        });
        queue.send(1, Post.THREAD_SAFE);
        queue.send(2, Post.THREAD_SAFE);
        Eventually.await("both messages", () -> seen.equals(List.of(1, 2)));
        queue.putLong(1, remote.address() - 8, remote.key(), Post.THREAD_SAFE);
        assertThat(failureOf(watch.ended())).isInstanceOf(PostFailedException.class);
    }

    @Test
    void thePollerOutlivesAHandlersCheckedException() {
        QueuePair queue = loop(device, QueuePairOptions.DEFAULT);
        List<Long> seen = new CopyOnWriteArrayList<>();
        Watch watch = poller.watch(queue, (tag, _) -> {
            seen.add(tag);
            Nodes.throwUndeclared(new IOException("thrown on purpose"));
        });
        for (long tag = 0; tag < 2; tag++) {
            assertThat(queue.tryPut(0, 0, 0, 0, 0, Watch.OPTIONS, tag)).isTrue();
            watch.posted();
        }
        Eventually.await("both tags", () -> seen.equals(List.of(0L, 1L)));
    }

    @ParameterizedTest
    @ValueSource(strings = {"GDA_TIMEOUT", "orTimeout", "completeOnTimeout"})
    void aTimeoutFailsTheTransferAndSaysWhoWaitedForWhat(String kind) {
        Duration limit = kind.equals("GDA_TIMEOUT") ? Duration.ofMillis(50) : Duration.ZERO;
        try (Poller hasty = Poller.start(on("shm").timeout(limit).build())) {
            QueuePair queue = loop(device, QueuePairOptions.DEFAULT.withReceiveDepth(1));
            // Nothing completes behind a message that its receiver has no room for.
            queue.send(1, Post.DEFAULT);
            queue.send(2, Post.DEFAULT);
            CompletableFuture<Void> put = hasty.futures(device, queue).put(remote, 0, local, 0, 24);
            if (kind.equals("orTimeout")) {
                put.orTimeout(1, TimeUnit.MILLISECONDS);
            } else if (kind.equals("completeOnTimeout")) {
                put.completeOnTimeout(null, 1, TimeUnit.MILLISECONDS);
            }
            assertThat(failureOf(put))
                    .isInstanceOf(kind.equals("completeOnTimeout") ? GdaException.class : GdaTimeoutException.class)
                    .hasMessageContainingAll(
                            "of 24 bytes",
                            "unfinished operations: 1",
                            "thread " + Thread.currentThread().getName());
        }
    }

    @Test
    void aTransferMayBeLongerThanTheWholeQueue() {
        try (Device nic =
                Providers.load().open(on("sim-mlx5").set("sim.message", "1k").build())) {
            assertThat(nic.capabilities().largestMessage()).isEqualTo(1024);
            AsyncQueuePair queue = poller.futures(nic, loop(nic, QueuePairOptions.DEFAULT.withDepth(2)));
            Region from = nic.allocate(40_008);
            Region to = nic.allocate(40_008);
            RemoteRegion source = nic.importRegion(from.descriptor());
            fill(from.segment(), 3);
            CompletableFuture<Void> first = queue.get(to, 0, source, 0, 20_001);
            await(queue.get(to, 20_001, source, 20_001, 20_007));
            assertThat(first).isCompleted();
            assertThat(to.segment().mismatch(from.segment())).isEqualTo(-1);
        }
    }

    @Test
    void aListRingsTheDoorbellOnce() {
        PollLoop loop = new PollLoop();
        try (Device nic = Providers.load().open(on("sim-mlx5").build())) {
            QueuePair queue = loop(nic, QueuePairOptions.DEFAULT);
            Pipeline pipeline = loop.add(new Pipeline(loop, nic, queue, "itself", Duration.ZERO, _ -> {}));
            Region memory = nic.allocate(4096);
            RemoteRegion source = nic.importRegion(memory.descriptor());
            long[] pieces = LongStream.range(0, 100)
                    .flatMap(piece -> LongStream.of(16 * piece, 2048, 8))
                    .toArray();

            await(pipeline.transfer(
                    Operation.GET,
                    memory.address(),
                    memory.key(),
                    source.address(),
                    source.key(),
                    new PieceCursor(PieceList.of(pieces))));

            assertThat(queue.counters().requests()).isEqualTo(100);
            assertThat(queue.counters().doorbells()).isOne();
        } finally {
            loop.close();
        }
    }

    @Test
    void aLongChainOfCallbacksNeedsNoDeepStack() {
        AsyncQueuePair queue = poller.futures(device, loop(device, QueuePairOptions.DEFAULT));
        RemoteRegion mapped = device.importRegion(local.descriptor());
        CompletableFuture<Void> done = new CompletableFuture<>();
        chain(queue, mapped, done);
        await(done);
    }

    private static void chain(AsyncQueuePair queue, RemoteRegion word, CompletableFuture<Void> done) {
        queue.atomicFetchAdd(word, 0, 1).whenComplete((old, failure) -> {
            if (failure != null) {
                done.completeExceptionally(failure);
            } else if (old == 100_000) {
                done.complete(null);
            } else {
                chain(queue, word, done);
            }
        });
    }

    private CompletableFuture<Thread> pollersThread() {
        CompletableFuture<Thread> thread = new CompletableFuture<>();
        QueuePair queue = loop(device, QueuePairOptions.DEFAULT);
        Watch watch = poller.watch(queue, (_, _) -> thread.complete(Thread.currentThread()));
        assertThat(queue.tryPut(0, 0, 0, 0, 0, Watch.OPTIONS, 0)).isTrue();
        watch.posted();
        return thread;
    }

    private static QueuePair loop(Device device, QueuePairOptions options) {
        QueuePair queue = device.createQueuePair(options);
        queue.connect(queue.endpoint());
        return queue;
    }
}
