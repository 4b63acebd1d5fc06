package dev.gda.it.server;

import static dev.gda.it.server.Nodes.await;
import static dev.gda.it.server.Nodes.failureOf;
import static dev.gda.it.server.Nodes.fill;
import static dev.gda.it.server.Nodes.on;
import static java.lang.foreign.ValueLayout.JAVA_BYTE;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatIllegalArgumentException;
import static org.assertj.core.api.Assertions.assertThatIllegalStateException;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.gda.api.Access;
import dev.gda.api.PeerFailedException;
import dev.gda.api.Settings;
import dev.gda.api.spi.ProviderUnavailableException;
import dev.gda.api.wire.WireWriter;
import dev.gda.link.EventLoop;
import dev.gda.link.Link;
import dev.gda.link.Secret;
import dev.gda.server.Connection;
import dev.gda.server.LocalBuffer;
import dev.gda.server.Node;
import dev.gda.server.RemoteBuffer;
import dev.gda.testing.Eventually;
import dev.gda.testing.Resources;
import java.io.IOException;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.net.InetSocketAddress;
import java.net.Socket;
import java.nio.ByteBuffer;
import java.nio.channels.FileChannel;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.StandardOpenOption;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Random;
import java.util.Set;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.TimeoutException;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

/** Finding each other: secrets, providers, messages and limits. */
class NodeTest {
    private final Nodes nodes = new Nodes();

    @AfterEach
    void close() {
        nodes.close();
    }

    @Test
    void eachPairSettlesOnTheBestProviderThatBothHave() {
        Node server = nodes.open(on("shm,sim-mlx5,sim-bnxt"));
        InetSocketAddress address = nodes.listen(server);
        LocalBuffer exposed = server.allocate(4096, Access.ALL);
        fill(exposed.segment(), 5);
        List<Nodes.Pair> pairs = List.of(
                nodes.connect(address, on("auto")),
                nodes.connect(address, on("shm,sim-mlx5").set("host", "elsewhere")),
                nodes.connect(address, on("sim-ionic,sim-bnxt")));
        assertThat(pairs).extracting(pair -> pair.toServer().provider()).containsExactly("shm", "sim-mlx5", "sim-bnxt");
        for (Nodes.Pair pair : pairs) {
            LocalBuffer local = pair.client().allocate(4096, Access.NONE);
            RemoteBuffer remote = pair.share(exposed);
            await(pair.toServer().get(local, 0, remote, 0, 4096));
            assertThat(local.segment().mismatch(exposed.segment())).isEqualTo(-1);
            assertThat(remote.rights().contains(Access.ATOMIC))
                    .as("only one atomicity domain has the right")
                    .isEqualTo(pair == pairs.getFirst());
        }
    }

    @Test
    void aFabricThatDoesNotReachThePeerIsPassedOver() {
        Settings.Builder both = on("sim-mlx5,shm").set("sim.nics", "2").set("sim.isolated", "on");
        InetSocketAddress address = nodes.listen(nodes.open(both.set("devices", "sim0")));
        assertThat(nodes.connect(address, both.set("devices", "sim1"))
                        .toServer()
                        .provider())
                .isEqualTo("shm");
    }

    @Test
    void nodesWithNothingInCommonSayWhy() {
        InetSocketAddress address = nodes.listen(nodes.open(on("shm")));
        assertThat(failureOf(
                        nodes.open(on("shm,sim-bnxt").set("host", "elsewhere")).connect(address)))
                .isInstanceOf(ProviderUnavailableException.class)
                .hasMessageContainingAll(":" + address.getPort(), "shm: It does not reach", "sim-bnxt: At the server");
    }

    /** Each step is prompt, so only a limit on the whole set-up ends it. */
    @Test
    void aClientThatProposesForEverIsDropped() {
        InetSocketAddress address = nodes.listen(nodes.open(on("shm").set("startup", "500ms")));
        CompletableFuture<String> dropped = new CompletableFuture<>();
        Link.Listener proposer = new Link.Listener() {
            private boolean greeted;

            @Override
            public void received(Link link, byte[] message) {
                byte[] name = new WireWriter().putString("no such provider").toBytes();
                byte[] proposal = ByteBuffer.allocate(1 + name.length)
                        .put(message[0])
                        .put(name)
                        .array();
                link.send(greeted ? proposal : message); // the server's own greeting will do
                if (!greeted) {
                    greeted = true;
                    link.send(proposal);
                }
            }

            @Override
            public void closed(Link link, String reason) {
                dropped.complete(reason);
            }
        };
        long start = System.nanoTime();
        try (EventLoop client =
                new EventLoop("proposer", Secret.of(Nodes.SECRET, "the test"), Duration.ZERO, proposer)) {
            client.connect(address);
            await(dropped);
        }
        assertThat(Duration.ofNanos(System.nanoTime() - start)).isGreaterThanOrEqualTo(Duration.ofMillis(500));
    }

    @Test
    void aWrongSecretOrAnEmptyPortIsNamed() {
        Node server = nodes.open(on("shm"));
        InetSocketAddress address = server.listen(Nodes.ANY_PORT, _ -> {});
        assertThatThrownBy(() -> nodes.open(on("shm")).listen(address, _ -> {}))
                .hasMessageContainingAll("127.0.0.1:" + address.getPort(), "in use", "Node.listen");
        assertThatIllegalArgumentException()
                .isThrownBy(() -> Node.address("fd00::1"))
                .withMessageContaining("'fd00::1'");
        try (Node stranger = Node.open("not the secret of the server", on("shm").build())) {
            assertThat(failureOf(stranger.connect(address)))
                    .hasMessageContainingAll(":" + address.getPort(), "same secret");
            server.close();
            assertThat(failureOf(stranger.connect(Node.address(" 127.0.0.1:" + address.getPort()))))
                    .isInstanceOf(PeerFailedException.class)
                    .hasMessageContainingAll(":" + address.getPort(), "listens");
        }
        assertThatIllegalArgumentException().isThrownBy(() -> Node.open("short"));
        assertThatIllegalStateException().isThrownBy(() -> server.connect(address));
    }

    @Test
    void theSecretComesFromWhereAJobsDoes(@TempDir Path folder) throws IOException {
        Settings.Builder settings = on("shm").environment(Map.of());
        assertThatThrownBy(() -> Node.open(settings.build())).hasMessageContaining("GDA_SECRET_FILE");
        Path file = Files.writeString(folder.resolve("secret"), Nodes.SECRET + "\n");
        try (Node client = Node.open(
                settings.environment(Map.of("GDA_SECRET_FILE", file.toString())).build())) {
            assertThat(await(client.connect(nodes.listen(nodes.open(on("shm")))))
                            .provider())
                    .isEqualTo("shm");
        }
    }

    @Test
    void messagesKeepTheirOrderAndOutliveAReceiveThatGaveUpAndTheConnection() {
        Nodes.Pair pair = nodes.connect(nodes.listen(nodes.open(on("shm"))), on("shm"));
        assertThat(pair.toServer().receive().cancel(true)).isTrue();
        assertThat(failureOf(pair.toServer().receive().orTimeout(1, TimeUnit.MILLISECONDS)))
                .isInstanceOf(TimeoutException.class);
        assertThat(await(pair.toServer().receive().completeOnTimeout(new byte[2], 1, TimeUnit.MILLISECONDS)))
                .hasSize(2);
        CompletableFuture<byte[]> first = pair.toServer().receive();
        pair.toClient().send(new byte[] {1});
        pair.toClient().send(new byte[0]);
        pair.toClient().send(new byte[3 << 20]);
        pair.toClient().close();
        await(pair.toServer().closed());
        assertThat(await(first)).containsExactly(1);
        assertThat(await(pair.toServer().receive())).isEmpty();
        assertThat(await(pair.toServer().receive())).hasSize(3 << 20);
        assertThat(failureOf(pair.toServer().receive())).isInstanceOf(PeerFailedException.class);
        assertThatThrownBy(() -> pair.toServer().send(new byte[1])).isInstanceOf(PeerFailedException.class);
    }

    @Test
    void theLongestMessageArrivesAndALongerOneIsRefused() {
        int limit = 64 << 20;
        Nodes.Pair pair = nodes.connect(nodes.listen(nodes.open(on("shm"))), on("shm"));
        assertThatThrownBy(() -> pair.toServer().send(new byte[limit]))
                .isInstanceOf(IllegalArgumentException.class)
                .hasMessageContaining("shorter than " + limit);
        pair.toServer().send(new byte[limit - 1]);
        assertThat(await(pair.toClient().receive()).length).isEqualTo(limit - 1);
    }

    @Test
    void aFullServerTurnsClientsAwayUntilOneLeaves() {
        InetSocketAddress address = nodes.listen(nodes.open(on("shm").set("server.peers", "1")));
        Nodes.Pair first = nodes.connect(address, on("shm"));
        Node second = nodes.open(on("shm"));
        assertThat(failureOf(second.connect(address))).hasMessageContaining("GDA_SERVER_PEERS");
        first.toServer().close();
        Eventually.await("room", () -> failureOf(second.connect(address)) == null);
    }

    @Test
    void junkAndAFloodOnThePortCostABoundedNumberOfSocketsAndNoThreads() throws IOException {
        Node server = nodes.open(on("shm"));
        InetSocketAddress address = nodes.listen(server);
        Nodes.Pair early = nodes.connect(address, on("shm"));
        RemoteBuffer counter = early.share(server.allocate(8, Access.ALL));
        await(early.toServer().atomicFetchAdd(counter, 0, 0)); // the first use maps it
        Resources before = Resources.settled();
        List<Socket> flood = new ArrayList<>();
        Random random = new Random(1);
        try {
            for (int i = 0; i < 3 * EventLoop.MAX_STRANGERS; i++) {
                flood.add(new Socket(address.getAddress(), address.getPort()));
                byte[] junk = new byte[i % 3 == 0 ? random.nextInt(300) : 0];
                random.nextBytes(junk);
                flood.getLast().getOutputStream().write(junk);
            }
            assertThat(await(early.toServer().atomicFetchAdd(counter, 0, 1))).isZero();
            // It was queued behind the whole flood.
            nodes.connect(address, on("shm")).client().close();
            int most = before.descriptors().size() + flood.size() + EventLoop.MAX_STRANGERS;
            Eventually.await("the limits", () -> {
                Resources now = Resources.now();
                return now.descriptors().size() <= most
                        && now.threads().size() <= before.threads().size();
            });
        } finally {
            for (Socket socket : flood) {
                socket.close();
            }
        }
        before.assertRestored();
    }

    @Test
    void aMappedFileOfFiveGibibytesIsReadAtItsEnd(@TempDir Path folder) throws IOException {
        long size = 5L << 30;
        Node server = nodes.open(on("shm"));
        Nodes.Pair pair = nodes.connect(nodes.listen(server), on("shm"));
        LocalBuffer local = pair.client().allocate(4096, Access.NONE);
        try (Arena arena = Arena.ofShared();
                FileChannel file = FileChannel.open(
                        folder.resolve("sparse"),
                        StandardOpenOption.CREATE,
                        StandardOpenOption.READ,
                        StandardOpenOption.WRITE)) {
            file.write(ByteBuffer.wrap(new byte[] {42}), size - 1);
            MemorySegment mapped = file.map(FileChannel.MapMode.READ_ONLY, 0, size, arena);
            for (MemorySegment part : List.of(mapped, mapped.asSlice(100))) {
                try (LocalBuffer exposed = server.register(part, Set.of(Access.READ))) {
                    local.segment().fill((byte) 0);
                    await(pair.toServer().get(local, 0, pair.share(exposed), part.byteSize() - 4096, 4096));
                    assertThat(local.segment().get(JAVA_BYTE, 4095)).isEqualTo((byte) 42);
                }
            }
        }
    }

    @Test
    void aPutFromAFileThatShrankFailsAlone(@TempDir Path folder) throws IOException {
        Node server = nodes.open(on("shm"));
        Nodes.Pair pair = nodes.connect(nodes.listen(server), on("shm"));
        RemoteBuffer remote = pair.share(server.allocate(1 << 20, Access.ALL));
        Path path = Files.write(folder.resolve("file"), new byte[1 << 20]);
        LocalBuffer file = pair.client().map(path);
        Files.write(path, new byte[1]);
        assertThat(failureOf(pair.toServer().put(remote, 0, file, 0, 1 << 20)))
                .hasMessageContainingAll("cut short", pair.toServer().peer());
        await(pair.toServer().put(remote, 0, file, 0, 1));
    }

    @Test
    void aHandlersCheckedExceptionEndsItsConnection() {
        InetSocketAddress address = nodes.open(on("shm")).listen(Nodes.ANY_PORT, connection -> {
            connection.receive().join();
            Nodes.throwUndeclared(new IOException("thrown on purpose"));
        });
        Connection connection = await(nodes.open(on("shm")).connect(address));
        connection.send(new byte[0]);
        assertThat(failureOf(connection.receive())).isInstanceOf(PeerFailedException.class);
    }

    @Test
    void aHandlerThatThrowsLosesItsOwnConnectionOnly() {
        InetSocketAddress address = nodes.open(on("shm")).listen(Nodes.ANY_PORT, connection -> {
            connection.send(new byte[] {connection.receive().join()[0]});
        });
        Node client = nodes.open(on("shm"));
        Connection bad = await(client.connect(address));
        Connection good = await(client.connect(address));
        bad.send(new byte[0]);
        await(bad.closed());
        good.send(new byte[] {3});
        assertThat(await(good.receive())).containsExactly(3);
    }
}
