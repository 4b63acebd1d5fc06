package dev.gda.it.server;

import static dev.gda.it.server.Nodes.await;
import static dev.gda.it.server.Nodes.failureOf;
import static dev.gda.it.server.Nodes.fill;
import static dev.gda.it.server.Nodes.on;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.gda.api.Access;
import dev.gda.api.GdaException;
import dev.gda.api.GdaTimeoutException;
import dev.gda.api.PeerFailedException;
import dev.gda.server.Connection;
import dev.gda.server.LocalBuffer;
import dev.gda.server.Node;
import dev.gda.server.RemoteBuffer;
import dev.gda.testing.ChildJvm;
import dev.gda.testing.FullMatrixOnly;
import dev.gda.testing.Matrix;
import dev.gda.testing.Resources;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.net.InetSocketAddress;
import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.List;
import java.util.Queue;
import java.util.Set;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ConcurrentLinkedQueue;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.concurrent.ThreadLocalRandom;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.concurrent.locks.LockSupport;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.MethodSource;

/**
 * Kills clients and servers in the middle of transfers. {@code -Dgda.test.kills=300} sets how many of each, on every
 * provider.
 */
class RestartTest {
    private static final int SIZE = 256 * 1024;
    private static final int AT_ONCE = 2;

    @ParameterizedTest
    @MethodSource("dev.gda.it.server.Nodes#providers")
    void aServerOutlivesItsClients(String provider) {
        try (Nodes nodes = new Nodes()) {
            Service service = new Service(nodes.open(on(provider)));
            InetSocketAddress address = service.listen(Nodes.ANY_PORT);
            Node client = nodes.open(on(provider));
            Traffic survivor = new Traffic(client, await(client.connect(address)));
            survivor.round();
            repeat(provider, () -> {
                try (ChildJvm doomed = ChildJvm.start(Client.class, provider, "127.0.0.1:" + address.getPort())) {
                    doomed.expect("busy");
                }
                synchronized (survivor) {
                    survivor.round();
                }
            });
            assertThat(service.ended).hasSize(kills(provider) + 2);
            service.ended.stream()
                    .skip(1)
                    .forEach(end -> assertThat(failureOf(end))
                            .isInstanceOf(PeerFailedException.class)
                            .hasMessageContaining("the client at"));
        }
    }

    @FullMatrixOnly
    @ParameterizedTest
    @MethodSource("dev.gda.it.server.Nodes#providers")
    void aClientOutlivesItsServers(String provider) {
        try (Nodes nodes = new Nodes()) {
            Node client = nodes.open(on(provider));
            // The pool keeps what it has grown to, which is no leak.
            IntStream.range(0, AT_ONCE)
                    .mapToObj(_ -> client.allocate(2 * SIZE, Access.NONE))
                    .toList()
                    .forEach(LocalBuffer::close);
            record Life(String port, byte[] descriptor) {}
            Queue<Life> ended = new ConcurrentLinkedQueue<>();
            repeat(provider, () -> {
                Life last = ended.poll();
                try (ChildJvm doomed = ChildJvm.start(Server.class, provider, last == null ? "0" : last.port())) {
                    String port = doomed.expect("listening");
                    Connection connection = await(client.connect(Node.address("127.0.0.1:" + port)));
                    if (last != null) {
                        assertThatThrownBy(() -> connection.importBuffer(last.descriptor()))
                                .hasMessageContaining("stale");
                    }
                    Traffic traffic = new Traffic(client, connection);
                    traffic.round();
                    CompletableFuture<Void> running =
                            CompletableFuture.runAsync(traffic::run, Thread::startVirtualThread);
                    LockSupport.parkNanos(ThreadLocalRandom.current().nextLong(5_000_000));
                    doomed.kill();
                    assertThat(failureOf(running))
                            .isInstanceOf(GdaException.class)
                            .hasMessageContaining(connection.peer());
                    assertThat(failureOf(connection.closed())).isNotNull();
                    traffic.local.close();
                    ended.add(new Life(port, traffic.descriptor));
                }
            });
        }
    }

    @ParameterizedTest
    @MethodSource("dev.gda.it.server.Nodes#providers")
    void connectionsThatEndInMidTransferLeaveNothing(String provider) {
        try (Nodes nodes = new Nodes()) {
            Service service = new Service(nodes.open(on(provider)));
            InetSocketAddress address = service.listen(Nodes.ANY_PORT);
            Node client = nodes.open(on(provider));
            Resources before = null;
            for (int i = 0; i <= Matrix.pick(10, provider.equals("shm") ? 300 : 30); i++) {
                Traffic traffic = new Traffic(client, await(client.connect(address)));
                List<CompletableFuture<?>> futures = traffic.post();
                (i % 2 == 0 ? traffic.connection : service.latest).close();
                futures.forEach(Nodes::failureOf);
                failureOf(traffic.connection.closed());
                failureOf(service.ended.getLast());
                traffic.local.close();
                before = before == null ? Resources.settled() : before;
            }
            before.assertRestored();
        }
    }

    @Test
    @FullMatrixOnly
    void aStoppedServerFailsItsFuturesAndHoldsUpNoOtherConnection() {
        try (Nodes nodes = new Nodes();
                ChildJvm stopped = ChildJvm.start(Server.class, "shm", "0")) {
            Node client = nodes.open(on("shm").set("liveness", "3s"));
            Node server = nodes.open(on("shm"));
            Traffic healthy = new Traffic(client, await(client.connect(new Service(server).listen(Nodes.ANY_PORT))));
            InetSocketAddress address = Node.address("127.0.0.1:" + stopped.expect("listening"));
            Traffic stuck = new Traffic(client, await(client.connect(address)));
            Traffic hasty = new Traffic(client, await(client.connect(address)));
            stopped.signal("STOP");
            List<CompletableFuture<?>> futures = stuck.post();
            CompletableFuture<?> limited = hasty.post().getLast().orTimeout(10, TimeUnit.MILLISECONDS);
            assertThat(failureOf(limited)).isInstanceOf(GdaTimeoutException.class);
            assertThat(failureOf(hasty.connection.closed())).hasMessageContaining("ends the connection");
            healthy.round();
            assertThat(failureOf(futures.getLast())).hasMessageContainingAll(stuck.connection.peer(), "GDA_LIVENESS");
            futures.forEach(Nodes::failureOf);
            healthy.round();
        }
    }

    private static int kills(String provider) {
        return Integer.getInteger("gda.test.kills", Matrix.pick(1, provider.equals("shm") ? 4 : 1));
    }

    /** Runs a life once to load what stays loaded, then many times, and checks that they leave nothing. */
    private static void repeat(String provider, Runnable life) {
        life.run();
        Resources before = Resources.settled();
        AtomicInteger left = new AtomicInteger(kills(provider));
        Runnable lives = () -> {
            while (left.getAndDecrement() > 0) {
                life.run();
            }
        };
        IntStream.range(0, AT_ONCE)
                .mapToObj(_ -> CompletableFuture.runAsync(lives, Thread::startVirtualThread))
                .toList()
                .forEach(CompletableFuture::join);
        before.assertRestored();
    }

    /** Offers each client memory of the caller's to read and to write, and memory of the library's. */
    private static final class Service {
        final List<CompletableFuture<Void>> ended = new CopyOnWriteArrayList<>();
        final List<LocalBuffer> buffers;
        volatile Connection latest;

        private final Node node;

        Service(Node node) {
            this.node = node;
            buffers = List.of(
                    node.register(fill(Arena.ofAuto().allocate(SIZE), 1), Set.of(Access.READ)),
                    node.register(ByteBuffer.allocateDirect(SIZE), Access.ALL),
                    node.allocate(SIZE, Access.ALL));
        }

        InetSocketAddress listen(InetSocketAddress address) {
            return node.listen(address, this::greet);
        }

        private void greet(Connection connection) {
            latest = connection;
            ended.add(connection.closed());
            buffers.forEach(buffer -> connection.send(connection.describe(buffer)));
        }
    }

    /** Rounds of transfers against a {@link Service}, with the data checked. */
    private static final class Traffic {
        private static final MemorySegment EXPECTED = fill(Arena.global().allocate(SIZE), 1);

        final Connection connection;
        final LocalBuffer local;
        byte[] descriptor;
        final List<RemoteBuffer> remote = new ArrayList<>();

        Traffic(Node node, Connection connection) {
            this.connection = connection;
            this.local = node.allocate(2 * SIZE, Access.NONE);
            for (int i = 0; i < 3; i++) {
                descriptor = await(connection.receive());
                remote.add(connection.importBuffer(descriptor));
            }
        }

        List<CompletableFuture<?>> post() {
            return List.of(
                    connection.get(local, 0, remote.get(0), 0, SIZE),
                    connection.put(remote.get(2), 0, local, SIZE, SIZE),
                    connection.put(remote.get(1), 0, local, SIZE, SIZE),
                    connection.atomicFetchAdd(remote.get(1), 0, 1));
        }

        void round() {
            local.segment().fill((byte) 0);
            List<CompletableFuture<?>> futures = post();
            futures.forEach(Nodes::failureOf);
            futures.forEach(CompletableFuture::join);
            if (local.segment().asSlice(0, SIZE).mismatch(EXPECTED) != -1) {
                throw new AssertionError("A get brought wrong data");
            }
        }

        void run() {
            while (true) {
                round();
            }
        }
    }

    static final class Server {
        public static void main(String[] arguments) {
            Node node = Node.open(Nodes.SECRET, on(arguments[0]).build());
            InetSocketAddress address =
                    new InetSocketAddress(Nodes.ANY_PORT.getAddress(), Integer.parseInt(arguments[1]));
            IO.println("listening " + new Service(node).listen(address).getPort());
            IO.readln();
        }
    }

    static final class Client {
        public static void main(String[] arguments) {
            Node node = Node.open(Nodes.SECRET, on(arguments[0]).build());
            Traffic traffic =
                    new Traffic(node, node.connect(Node.address(arguments[1])).join());
            traffic.round();
            IO.println("busy");
            traffic.run();
        }
    }
}
