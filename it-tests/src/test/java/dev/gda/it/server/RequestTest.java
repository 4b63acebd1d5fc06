package dev.gda.it.server;

import static dev.gda.it.server.Nodes.await;
import static dev.gda.it.server.Nodes.failureOf;
import static dev.gda.it.server.Nodes.on;
import static java.util.concurrent.CompletableFuture.completedFuture;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatIllegalArgumentException;
import static org.assertj.core.api.Assertions.assertThatIllegalStateException;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.assertj.core.api.Assumptions.assumeThat;

import dev.gda.api.Access;
import dev.gda.api.GdaTimeoutException;
import dev.gda.api.PeerFailedException;
import dev.gda.server.Connection;
import dev.gda.server.LocalBuffer;
import dev.gda.server.Node;
import dev.gda.server.NodeCounter;
import dev.gda.testing.ChildJvm;
import dev.gda.testing.Eventually;
import dev.gda.testing.FullMatrixOnly;
import dev.gda.testing.Matrix;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Random;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.stream.IntStream;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedClass;
import org.junit.jupiter.params.provider.ValueSource;

/** Requests and replies, through shared memory and through the socket, which serves every other provider. */
@ParameterizedClass
@ValueSource(strings = {"shm", "sim-mlx5"})
class RequestTest {
    private static final Duration LONG = Eventually.PATIENCE;

    private final String provider;
    private final Nodes nodes = new Nodes();
    private Nodes.Pair pair;
    private Connection client;
    private Connection server;

    RequestTest(String provider) {
        this.provider = provider;
    }

    @BeforeEach
    void connect() {
        pair = nodes.connect(nodes.listen(nodes.open(on(provider))), on(provider));
        client = pair.toServer();
        server = pair.toClient();
    }

    @AfterEach
    void close() {
        nodes.close();
    }

    /** The first get needs keys, which would come through the handler's own thread. */
    @Test
    void aHandlerThatWaitsForATransferIsToldNotTo() {
        assumeThat(provider).as("requests share the socket's thread").isNotEqualTo("shm");
        LocalBuffer buffer = pair.client().allocate(1, Access.ALL);
        buffer.segment().fill((byte) 7);
        byte[] value = new byte[1];
        CompletableFuture<CompletableFuture<Void>> started = new CompletableFuture<>();
        server.onRequest(descriptor -> {
            started.complete(server.get(value, server.importBuffer(descriptor), 0));
            started.join().join();
            return CompletableFuture.completedFuture(value);
        });

        assertThat(failureOf(client.request(buffer.descriptor(), LONG)))
                .hasMessageContaining("must not wait for a transfer");
        await(started.join());
        assertThat(value).containsExactly(7);
    }

    @Test
    void manyAreInFlightAndEachGetsItsOwnReply() {
        int count = 2000;
        List<Runnable> replies = new ArrayList<>();
        List<Integer> seen = new CopyOnWriteArrayList<>();
        List<CompletableFuture<byte[]>> futures = new ArrayList<>();
        for (int i = 0; i < count; i++) {
            if (i == count / 2) {
                server.onRequest(request -> {
                    CompletableFuture<byte[]> reply = new CompletableFuture<>();
                    int number = ByteBuffer.wrap(request).getInt();
                    seen.add(number);
                    replies.add(() -> reply.complete(bytesOf(-number)));
                    if (replies.size() == count) {
                        replies.reversed().forEach(Runnable::run);
                    }
                    return reply;
                });
            }
            futures.add(client.request(bytesOf(i), LONG));
        }

        for (int i = 0; i < count; i++) {
            assertThat(await(futures.get(i))).isEqualTo(bytesOf(-i));
        }
        assertThat(seen).isSorted();
        assertThatIllegalStateException().isThrownBy(() -> server.onRequest(CompletableFuture::completedFuture));
    }

    @Test
    void requestsOfAnyLengthCrossInBothDirections() {
        server.onRequest(CompletableFuture::completedFuture);
        client.onRequest(CompletableFuture::completedFuture);
        Random random = new Random(1);

        List<CompletableFuture<Void>> checks = new ArrayList<>();
        for (int length : new int[] {0, 1, 131_050, Matrix.pick(1 << 20, 16 << 20), 64, 300_001}) {
            for (Connection end : List.of(client, server)) {
                byte[] request = new byte[length];
                random.nextBytes(request);
                checks.add(end.request(request, LONG)
                        .thenAccept(reply -> assertThat(ByteBuffer.wrap(reply)).isEqualTo(ByteBuffer.wrap(request))));
            }
        }

        checks.forEach(Nodes::await);
        assertThatIllegalArgumentException().isThrownBy(() -> client.request(new byte[(16 << 20) + 1], LONG));
        assertThatIllegalArgumentException().isThrownBy(() -> client.request(new byte[1], Duration.ZERO));
    }

    @Test
    void eachFailsAlone() {
        assertThat(failureOf(client.request(new byte[] {9}, Duration.ofMillis(20))))
                .isInstanceOf(GdaTimeoutException.class)
                .hasMessageContainingAll(client.peer(), "onRequest");
        CompletableFuture<byte[]> slow = new CompletableFuture<>();
        server.onRequest(request -> switch (request[0]) {
            case 0 -> slow;
            case 1 -> CompletableFuture.failedFuture(new IOException("no such key"));
            case 2 -> throw new IllegalStateException("thrown on purpose");
            case 3 -> completedFuture(null);
            default -> new CompletableFuture<>();
        });
        CompletableFuture<byte[]> patient = client.request(new byte[] {0}, LONG);

        assertThat(client.request(new byte[] {0}, LONG).cancel(true)).isTrue();
        assertThat(failureOf(client.request(new byte[] {1}, LONG)))
                .hasMessageContainingAll(client.peer(), "no such key");
        assertThat(failureOf(client.request(new byte[] {2}, LONG))).hasMessageContaining("on purpose");
        assertThat(failureOf(client.request(new byte[] {3}, LONG))).hasMessageContaining("null");
        assertThat(failureOf(client.request(new byte[] {4}, Duration.ofMillis(20))))
                .isInstanceOf(GdaTimeoutException.class);

        slow.complete(new byte[] {7});
        assertThat(await(patient)).containsExactly(7);
        Eventually.await("none in flight", () -> client.counters().get(NodeCounter.REQUESTS_IN_FLIGHT) == 0);
    }

    @Test
    @FullMatrixOnly
    void pastTheLimitARequestIsRefusedAtOnce() {
        List<CompletableFuture<byte[]>> waiting = IntStream.range(0, 65_536)
                .mapToObj(_ -> client.request(new byte[0], Duration.ofDays(200_000)))
                .toList();

        assertThat(client.request(new byte[0], LONG).exceptionNow()).hasMessageContainingAll("not sent", "65536");

        server.onRequest(CompletableFuture::completedFuture);
        waiting.forEach(Nodes::await);
        await(client.request(new byte[0], LONG));
    }

    @Test
    void onOneHostNoSocketIsOnTheWay() {
        CompletableFuture<String> handler = new CompletableFuture<>();
        server.onRequest(request -> {
            handler.complete(Thread.currentThread().getName());
            return completedFuture(request);
        });

        await(client.request(new byte[1], LONG));

        assertThat(await(handler)).isEqualTo(provider.equals("shm") ? "gda-requests" : "gda-node");
    }

    @Test
    void aPeerThatClosesIsKnownToHaveAndItsLastReplyArrives() {
        CompletableFuture<byte[]> last = new CompletableFuture<>();
        CompletableFuture<Boolean> arrived = new CompletableFuture<>();
        server.onRequest(request -> {
            if (request.length == 0) {
                arrived.complete(true);
            }
            return request.length == 1 ? last : new CompletableFuture<>();
        });
        CompletableFuture<byte[]> answered = client.request(new byte[1], LONG);
        CompletableFuture<byte[]> unanswered = client.request(new byte[0], LONG);
        await(arrived);

        last.complete(new byte[] {5});
        server.close();

        assertThat(await(answered)).containsExactly(5);
        assertThat(failureOf(unanswered)).isInstanceOf(PeerFailedException.Closed.class);
        assertThat(failureOf(client.receive())).isInstanceOf(PeerFailedException.Closed.class);
        assertThatThrownBy(() -> client.send(new byte[0])).isInstanceOf(PeerFailedException.Closed.class);
        await(client.closed());
    }

    @Test
    void aCallbackMayCloseItsNode() {
        CompletableFuture<Void> closed = client.request(new byte[0], LONG).thenRun(pair.client()::close);
        server.onRequest(CompletableFuture::completedFuture);

        await(closed);
        await(server.closed());
    }

    @Test
    @FullMatrixOnly
    void aPeerThatIsStoppedTimesOutAndOneThatDiesIsKnownToHave() {
        try (ChildJvm peer = ChildJvm.start(Echo.class, provider)) {
            Connection connection = await(pair.client().connect(Node.address("127.0.0.1:" + peer.expect("listening"))));
            assertThat(await(connection.request(bytesOf(1), LONG))).isEqualTo(bytesOf(1));

            peer.signal("STOP");
            Eventually.await(
                    "a timeout",
                    () -> failureOf(connection.request(bytesOf(2), Duration.ofMillis(50)))
                            instanceof GdaTimeoutException);
            CompletableFuture<byte[]> pending = connection.request(new byte[1 << 20], LONG);
            peer.kill();

            assertThat(failureOf(pending)).isExactlyInstanceOf(PeerFailedException.class);
            assertThat(failureOf(connection.closed())).isExactlyInstanceOf(PeerFailedException.class);
        }
    }

    private static byte[] bytesOf(int number) {
        return ByteBuffer.allocate(Integer.BYTES).putInt(number).array();
    }

    static final class Echo {
        public static void main(String[] arguments) {
            Node node = Node.open(Nodes.SECRET, on(arguments[0]).build());
            IO.println("listening "
                    + node.listen(Nodes.ANY_PORT, peer -> peer.onRequest(CompletableFuture::completedFuture))
                            .getPort());
            IO.readln();
        }
    }
}
