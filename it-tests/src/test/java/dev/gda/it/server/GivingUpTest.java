package dev.gda.it.server;

import static dev.gda.it.server.Nodes.await;
import static dev.gda.it.server.Nodes.on;
import static java.util.concurrent.TimeUnit.MICROSECONDS;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.gda.api.PeerFailedException;
import dev.gda.server.Connection;
import dev.gda.testing.Matrix;
import java.nio.ByteBuffer;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CompletionException;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.ThreadLocalRandom;
import java.util.concurrent.TimeoutException;
import java.util.concurrent.locks.LockSupport;
import java.util.stream.IntStream;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.EnumSource;

/** No message is lost, repeated or reordered when receivers give up, just as it arrives or at any other time. */
class GivingUpTest {
    private static final int COUNT = Matrix.pick(150, 1000, 3000);
    private static final int GAP_MICROS = 400;

    private final Nodes nodes = new Nodes();
    private final Nodes.Pair pair = nodes.connect(nodes.listen(nodes.open(on("shm"))), on("shm"));
    private final Connection reader = pair.toServer();

    /** One attempt to receive, which gives null or times out if it gives up. */
    private interface Attempt {
        byte[] on(Connection connection, long micros) throws Exception;
    }

    enum Style {
        TIMED_GET((c, t) -> c.receive().get(t, MICROSECONDS)),
        OR_TIMEOUT((c, t) -> c.receive().orTimeout(t, MICROSECONDS).join()),
        COMPLETE_ON_TIMEOUT(
                (c, t) -> c.receive().completeOnTimeout(null, t, MICROSECONDS).join()),
        LIMIT((c, t) -> c.receive(Duration.ofNanos(1000 * t)).join()),
        TIMED_GET_UNDER_A_LONGER_LIMIT(
                (c, t) -> c.receive(Duration.ofMinutes(1)).get(t, MICROSECONDS)),
        CANCEL((c, t) -> cancelAfter(c.receive(), t)),
        CANCEL_IF_NOT_DONE((c, t) -> {
            CompletableFuture<byte[]> future = c.receive();
            if (future.isDone()) {
                return future.join();
            }
            LockSupport.parkNanos(1000 * t);
            return future.cancel(true) ? null : future.isCompletedExceptionally() ? future.join() : null;
        }),
        INTERRUPT((c, t) -> {
            Thread.currentThread().interrupt();
            try {
                return c.receive().get();
            } catch (InterruptedException e) {
                LockSupport.parkNanos(1000 * t);
                return null;
            } finally {
                Thread.interrupted();
            }
        }),
        STAGE_TIMED_GET((c, t) -> c.receive().thenApply(byte[]::clone).get(t, MICROSECONDS)),
        STAGE_OR_TIMEOUT((c, t) -> c.receive()
                .thenApplyAsync(byte[]::clone)
                .orTimeout(t, MICROSECONDS)
                .join()),
        STAGE_AFTER_OR_TIMEOUT((c, t) ->
                c.receive().orTimeout(t, MICROSECONDS).thenApply(byte[]::clone).join()),
        STAGE_CANCEL((c, t) -> cancelAfter(c.receive().thenCompose(CompletableFuture::completedFuture), t)),
        COPY((c, t) ->
                c.receive().copy().completeOnTimeout(null, t, MICROSECONDS).join());

        private final Attempt attempt;

        Style(Attempt attempt) {
            this.attempt = attempt;
        }
    }

    @AfterEach
    void close() {
        nodes.close();
    }

    @ParameterizedTest
    @EnumSource
    void oneReceiverGetsAllInOrder(Style style) throws Exception {
        sendAll();
        assertThat(receiveAll(style.attempt))
                .isEqualTo(IntStream.range(0, COUNT).boxed().toList());
    }

    @Test
    void severalReceiversGetEachMessageOnce() {
        sendAll();
        List<CompletableFuture<List<Integer>>> shares = new ArrayList<>();
        for (Style style : List.of(Style.TIMED_GET, Style.OR_TIMEOUT, Style.CANCEL, Style.STAGE_TIMED_GET)) {
            shares.add(CompletableFuture.supplyAsync(() -> receiveAll(style.attempt), Thread::startVirtualThread));
        }
        assertThat(shares).allSatisfy(share -> assertThat(await(share)).isSorted());
        assertThat(shares.stream().flatMap(share -> share.join().stream()).sorted())
                .isEqualTo(IntStream.range(0, COUNT).boxed().toList());
    }

    @Test
    void waitingAgainOnReceivesStartedAheadKeepsTheOrder() {
        sendAll();
        List<CompletableFuture<byte[]>> ahead = new ArrayList<>(List.of(reader.receive(), reader.receive()));
        List<Integer> got = receiveAll((c, t) -> {
            byte[] message = ahead.getFirst().get(t, MICROSECONDS);
            ahead.removeFirst();
            ahead.add(c.receive());
            return message;
        });
        assertThat(got).isEqualTo(IntStream.range(0, COUNT).boxed().toList());
    }

    @Test
    void aCallbackStillGetsItsMessageAfterAWaitTimesOutAndACancelDoesNotRepeatIt() {
        CompletableFuture<byte[]> future = reader.receive();
        CompletableFuture<byte[]> seen = new CompletableFuture<>();
        future.thenAccept(seen::complete);
        assertThatThrownBy(() -> future.get(1, MICROSECONDS)).isInstanceOf(TimeoutException.class);
        assertThat(future.isDone()).isFalse();
        pair.toClient().send(new byte[] {1});
        assertThat(await(seen)).containsExactly(1);
        assertThat(future.cancel(true)).isFalse();
        assertThat(await(reader.receive(Duration.ofMillis(20)))).isNull();
    }

    @Test
    void aLimitStillEndsAStageThatNeverFinishes() {
        CompletableFuture<Object> stuck = reader.receive().thenCompose(_ -> new CompletableFuture<>());
        pair.toClient().send(new byte[0]);
        pair.toClient().send(new byte[0]);
        await(reader.receive());
        assertThat(Nodes.failureOf(stuck.orTimeout(1, MICROSECONDS))).isInstanceOf(TimeoutException.class);
    }

    private static byte[] cancelAfter(CompletableFuture<byte[]> future, long micros) {
        LockSupport.parkNanos(1000 * micros);
        return future.cancel(true) ? null : future.join();
    }

    private void sendAll() {
        Thread.ofPlatform().start(() -> {
            for (int i = 0; i < COUNT; i++) {
                pair.toClient()
                        .send(ByteBuffer.allocate(Integer.BYTES).putInt(i).array());
                LockSupport.parkNanos(1000 * someMicros());
            }
            pair.toClient().close();
        });
    }

    private List<Integer> receiveAll(Attempt attempt) {
        List<Integer> got = new ArrayList<>();
        while (true) {
            try {
                byte[] message = attempt.on(reader, someMicros());
                if (message != null) {
                    got.add(ByteBuffer.wrap(message).getInt());
                }
            } catch (Exception e) {
                Throwable cause =
                        e instanceof ExecutionException || e instanceof CompletionException ? e.getCause() : e;
                if (!(cause instanceof TimeoutException)) {
                    assertThat(cause).isInstanceOf(PeerFailedException.class);
                    return got;
                }
            }
        }
    }

    private static long someMicros() {
        return ThreadLocalRandom.current().nextInt(GAP_MICROS);
    }
}
