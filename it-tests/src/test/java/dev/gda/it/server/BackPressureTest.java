package dev.gda.it.server;

import static dev.gda.it.server.Nodes.await;
import static dev.gda.it.server.Nodes.failureOf;
import static dev.gda.it.server.Nodes.on;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.gda.api.Access;
import dev.gda.api.GdaTimeoutException;
import dev.gda.api.PeerFailedException;
import dev.gda.api.Settings;
import dev.gda.server.Connection;
import dev.gda.server.RemoteBuffer;
import dev.gda.testing.ChildJvm;
import dev.gda.testing.FullMatrixOnly;
import dev.gda.testing.Ucx;
import java.time.Duration;
import java.util.List;
import java.util.Map;
import java.util.concurrent.CompletableFuture;
import java.util.stream.Stream;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

/** A sender that outruns its reader is held back, and loses nothing. */
class BackPressureTest {
    private static final int MIB = 1 << 20;
    private static final int WINDOW_MIB = 8;

    private final Nodes nodes = new Nodes();

    @AfterEach
    void close() {
        nodes.close();
    }

    @Test
    void aSenderWaitsForLongerThanTheLivenessLimitAndGoesOnWithItsReader() throws InterruptedException {
        Nodes.Pair pair = connect(on("shm").set("liveness", "600ms"));
        assertThat(fillWindow(pair.toServer())).isEqualTo(WINDOW_MIB);
        CompletableFuture<Void> writable = pair.toServer().whenWritable();
        CompletableFuture<Void> sender = async(() -> send(pair.toServer(), WINDOW_MIB, 30));
        Thread.sleep(900);
        assertThat(List.of(writable, sender, pair.toServer().closed())).noneMatch(CompletableFuture::isDone);
        receive(pair.toClient(), 30);
        await(sender);
        await(writable);
    }

    @Test
    void aWaitingSenderEndsByItsLimitAnInterruptOrTheEnd() {
        Nodes.Pair pair = connect(on("shm").timeout(Duration.ofMillis(300)));
        int sent = fillWindow(pair.toServer());
        assertThatThrownBy(() -> send(pair.toServer(), 0, 1))
                .isInstanceOf(GdaTimeoutException.class)
                .hasMessageContainingAll("not sent", pair.toServer().peer());
        Thread.currentThread().interrupt();
        assertThatThrownBy(() -> send(pair.toServer(), 0, 1)).hasMessageContaining("Interrupted");
        assertThat(Thread.interrupted()).isTrue();
        pair.toServer().close();
        receive(pair.toClient(), sent);
        assertThat(failureOf(pair.toClient().receive())).isInstanceOf(PeerFailedException.class);

        Nodes.Pair patient = connect(on("shm"));
        fillWindow(patient.toServer());
        CompletableFuture<Void> sender = async(() -> send(patient.toServer(), 0, 1));
        CompletableFuture<Void> writable = patient.toServer().whenWritable();
        patient.toClient().close();
        assertThat(Stream.of(sender, writable).map(Nodes::failureOf)).hasOnlyElementsOfType(PeerFailedException.class);
    }

    @Test
    void bothEndsMaySendBeforeTheyReceive() {
        Nodes.Pair pair = connect(on("shm"));
        Stream.of(pair.toServer(), pair.toClient())
                .map(end -> async(() -> {
                    send(end, 0, 5 * WINDOW_MIB);
                    receive(end, 5 * WINDOW_MIB);
                }))
                .toList()
                .forEach(Nodes::await);
    }

    @Test
    @FullMatrixOnly
    void twoEndsThatNeverReceiveAreToldSo() {
        Nodes.Pair pair = connect(on("shm").set("liveness", "2s"));
        CompletableFuture<Object> first = CompletableFuture.anyOf(
                async(() -> send(pair.toServer(), 0, 200)), async(() -> send(pair.toClient(), 0, 200)));
        assertThat(failureOf(first)).hasMessageContaining("both send and neither receives");
        receive(pair.toServer(), 128);
    }

    @Test
    void aCallbackOnThePollerNeverWaits() {
        Ucx.require();
        Nodes.Pair pair = connect(on("ucx"));
        RemoteBuffer word = pair.toClient()
                .importBuffer(pair.toServer().describe(pair.client().allocate(8, Access.ALL)));
        int[] sent = {0};
        Throwable refusal = null;
        while (refusal == null) {
            refusal = failureOf(pair.toClient().atomicFetchAdd(word, 0, 1).thenRun(() -> {
                while (Thread.currentThread().getName().equals("gda-poller")) {
                    send(pair.toClient(), sent[0], ++sent[0]);
                }
            }));
        }
        assertThat(refusal).hasMessageContainingAll("not sent", "trySend");
        assertThat(sent[0] - 1).isEqualTo(WINDOW_MIB + 32);
        receive(pair.toServer(), sent[0] - 1);
    }

    @Test
    void whatWasSentBeforeANodeClosesArrives() {
        Nodes.Pair pair = connect(on("shm"));
        pair.toServer().send(new byte[40 * MIB]);
        pair.client().close();
        assertThat(await(pair.toClient().receive()).length).isEqualTo(40 * MIB);
    }

    @FullMatrixOnly
    @ParameterizedTest
    @CsvSource({"0, 3000000", "65536, 3000"})
    void aFloodFitsASmallHeap(String bytes, String count) {
        try (ChildJvm jvm = ChildJvm.start(List.of("-Xmx48m"), Map.of(), Flood.class.getName(), bytes, count)) {
            assertThat(jvm.awaitSuccess()).contains("all arrived");
        }
    }

    private Nodes.Pair connect(Settings.Builder settings) {
        return nodes.connect(nodes.listen(nodes.open(settings)), settings);
    }

    private static int fillWindow(Connection connection) {
        int sent = 0;
        while (connection.trySend(numbered(sent))) {
            sent++;
        }
        return sent;
    }

    private static void send(Connection connection, int from, int until) {
        for (int i = from; i < until; i++) {
            connection.send(numbered(i));
        }
    }

    private static void receive(Connection connection, int count) {
        for (int i = 0; i < count; i++) {
            assertThat(await(connection.receive())[MIB - 1]).isEqualTo((byte) i);
        }
    }

    private static byte[] numbered(int number) {
        byte[] message = new byte[MIB];
        message[MIB - 1] = (byte) number;
        return message;
    }

    private static CompletableFuture<Void> async(Runnable work) {
        return CompletableFuture.runAsync(work, Thread::startVirtualThread);
    }

    static final class Flood {
        public static void main(String[] arguments) throws InterruptedException {
            int count = Integer.parseInt(arguments[1]);
            try (Nodes nodes = new Nodes()) {
                Nodes.Pair pair = nodes.connect(nodes.listen(nodes.open(on("shm"))), on("shm"));
                async(() -> {
                    for (int i = 0; i < count; i++) {
                        pair.toServer().send(new byte[Integer.parseInt(arguments[0])]);
                    }
                });
                Thread.sleep(2000);
                for (int i = 0; i < count; i++) {
                    await(pair.toClient().receive());
                }
            }
            System.out.println("all arrived");
        }
    }
}
