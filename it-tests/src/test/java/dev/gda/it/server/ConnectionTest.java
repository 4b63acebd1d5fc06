package dev.gda.it.server;

import static dev.gda.it.server.Nodes.await;
import static dev.gda.it.server.Nodes.failureOf;
import static dev.gda.it.server.Nodes.fill;
import static dev.gda.it.server.Nodes.on;
import static java.lang.foreign.ValueLayout.JAVA_BYTE;
import static java.lang.foreign.ValueLayout.JAVA_LONG;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatIllegalArgumentException;
import static org.assertj.core.api.Assertions.assertThatIndexOutOfBoundsException;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.gda.api.Access;
import dev.gda.api.GdaException;
import dev.gda.server.BufferClosedException;
import dev.gda.server.Connection;
import dev.gda.server.LocalBuffer;
import dev.gda.server.Node;
import dev.gda.server.RemoteBuffer;
import java.io.IOException;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.net.InetSocketAddress;
import java.nio.ByteBuffer;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Set;
import java.util.concurrent.CompletableFuture;
import java.util.stream.IntStream;
import java.util.stream.LongStream;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedClass;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.MethodSource;
import org.junit.jupiter.params.provider.ValueSource;

/** Transfers, messages and endings, on each provider. */
@ParameterizedClass
@MethodSource("dev.gda.it.server.Nodes#providers")
class ConnectionTest {
    private static final int SIZE = 1 << 20;

    private final String provider;
    private final Nodes nodes = new Nodes();
    private Node server;
    private InetSocketAddress address;
    private Nodes.Pair pair;
    private Connection connection;
    private LocalBuffer local;

    ConnectionTest(String provider) {
        this.provider = provider;
    }

    @BeforeEach
    void connect() {
        server = nodes.open(on(provider));
        address = nodes.listen(server);
        pair = nodes.connect(address, on(provider));
        connection = pair.toServer();
        local = pair.client().register(ByteBuffer.allocateDirect(SIZE), Access.NONE);
    }

    @AfterEach
    void close() {
        nodes.close();
    }

    @Test
    void theCallersMemoryIsReadAndWrittenByManyTransfersAtOnce() {
        assertThat(List.of(connection.provider(), pair.toClient().provider())).containsOnly(provider);
        try (Arena arena = Arena.ofShared();
                LocalBuffer exposed = server.register(fill(arena.allocate(SIZE, 8), 1), Access.ALL)) {
            RemoteBuffer remote = pair.share(exposed);
            // More than the queue holds.
            int piece = SIZE / 1024;
            IntStream.range(0, 1024)
                    .mapToObj(i -> connection.get(local, (long) i * piece, remote, (long) i * piece, piece))
                    .toList()
                    .forEach(Nodes::await);
            assertThat(local.segment().mismatch(exposed.segment())).isEqualTo(-1);

            fill(local.segment(), 1L << 40);
            await(connection.put(remote, 0, local, 0, SIZE));
            assertThat(exposed.segment().mismatch(local.segment())).isEqualTo(-1);
            await(connection.put(remote, SIZE, local, SIZE, 0));
        }
    }

    @Test
    void virtualThreadsBlockOnAtomics() {
        LocalBuffer counter = server.allocate(8, Access.ALL);
        RemoteBuffer remote = pair.share(counter);
        List<CompletableFuture<Long>> tickets = IntStream.range(0, 200)
                .mapToObj(_ -> CompletableFuture.supplyAsync(
                        () -> connection.atomicFetchAdd(remote, 0, 1).join(), Thread::startVirtualThread))
                .toList();
        assertThat(tickets.stream().map(Nodes::await).sorted())
                .isEqualTo(LongStream.range(0, 200).boxed().toList());
        assertThat(await(connection.atomicCompareSwap(remote, 0, 200, -1))).isEqualTo(200);
        assertThat(counter.segment().get(JAVA_LONG, 0)).isEqualTo(-1);
    }

    @Test
    void aBadTransferIsRefusedAndTheConnectionLivesOn() {
        LocalBuffer exposed = server.allocate(4096, Set.of(Access.READ));
        fill(exposed.segment(), 7);
        RemoteBuffer remote = pair.share(exposed);
        assertThatIllegalArgumentException()
                .isThrownBy(() -> connection.put(remote, 0, local, 0, 8))
                .withMessageContaining("WRITE");
        assertThatIllegalArgumentException()
                .isThrownBy(() -> connection.atomicFetchAdd(remote, 0, 1))
                .withMessageContaining("ATOMIC");
        assertThatIndexOutOfBoundsException().isThrownBy(() -> connection.get(local, 0, remote, 4090, 8));
        assertThatIndexOutOfBoundsException().isThrownBy(() -> connection.get(local, SIZE, remote, 0, 8));
        assertThatIllegalArgumentException()
                .isThrownBy(() -> connection.get(exposed, 0, remote, 0, 8))
                .withMessageContaining("another node");
        assertThatIllegalArgumentException().isThrownBy(() -> server.register(ByteBuffer.allocate(8), Access.ALL));
        assertThatIllegalArgumentException().isThrownBy(() -> connection.importBuffer(new byte[5]));
        await(connection.get(local, 0, remote, 0, 8));
        assertThat(local.segment().get(JAVA_LONG, 0)).isEqualTo(7);
    }

    @Test
    void aGetOfAClosedBufferFailsAlone() {
        LocalBuffer kept = server.allocate(SIZE, Access.ALL);
        LocalBuffer withdrawn = server.allocate(SIZE, Access.ALL);
        RemoteBuffer remote = pair.share(withdrawn);
        Nodes.Pair other = nodes.connect(address, on(provider));
        RemoteBuffer othersRemote = other.share(kept);
        withdrawn.close();
        assertThat(failureOf(connection.get(local, 0, remote, 0, SIZE)))
                .isInstanceOf(BufferClosedException.class)
                .hasMessageContaining(connection.peer());
        await(connection.get(local, 0, pair.share(kept), 0, SIZE));
        assertThat(await(other.toServer().atomicFetchAdd(othersRemote, 0, 1))).isZero();
    }

    @ParameterizedTest
    @ValueSource(strings = {"connection", "client", "server"})
    void everyFutureCompletesWhateverCloses(String what) {
        RemoteBuffer remote = pair.share(server.register(ByteBuffer.allocateDirect(SIZE), Access.ALL));
        List<CompletableFuture<?>> futures = new ArrayList<>();
        int bytes = provider.equals("verbs") ? 4096 : SIZE; // an emulated guest is slow
        for (int i = 0; i < 600; i++) {
            futures.add(connection.put(remote, 0, local, 0, bytes));
        }
        assertThat(futures.getLast().cancel(true)).isFalse();
        futures.add(connection.receive());
        switch (what) {
            case "connection" -> connection.close();
            case "client" -> pair.client().close();
            default -> server.close();
        }
        failureOf(connection.closed());
        futures.add(connection.get(local, 0, remote, 0, 8));
        for (CompletableFuture<?> future : futures) {
            Throwable failure = failureOf(future);
            if (failure != null) {
                assertThat(failure).isInstanceOf(GdaException.class).hasMessageContaining(connection.peer());
            }
        }
        assertThat(futures.getLast()).isCompletedExceptionally();
    }

    @Test
    void aMessageUnderWayArrivesThoughATransferFails() {
        LocalBuffer exposed = server.register(ByteBuffer.allocateDirect(SIZE), Access.ALL);
        RemoteBuffer remote = pair.share(exposed);
        CompletableFuture<byte[]> last = connection.receive();
        exposed.close();
        // The transfer fails long before so large a message is through.
        pair.toClient().send(new byte[4 << 20]);
        assertThat(failureOf(connection.get(local, 0, remote, 0, 8))).isNotNull();
        assertThat(await(last).length).isEqualTo(4 << 20);
        pair.toClient().close();
        assertThat(failureOf(connection.receive())).isInstanceOf(GdaException.class);
    }

    @Test
    void aFileIsServedAndOneThatShrinksCostsOnlyItsReads(@TempDir Path folder) throws IOException {
        byte[] contents = fill(MemorySegment.ofArray(new byte[SIZE]), 3).toArray(JAVA_BYTE);
        Path path = Files.write(folder.resolve("file"), contents);
        LocalBuffer file = server.map(path);
        RemoteBuffer remote = pair.share(file);
        await(connection.get(local, 0, remote, 0, 3));
        await(connection.get(local, 3, remote, 3, SIZE - 3));
        assertThat(local.segment().toArray(JAVA_BYTE)).isEqualTo(contents);

        Files.write(path, new byte[4096]);
        Throwable failure = failureOf(connection.get(local, 0, remote, 0, SIZE));
        // A NIC has pinned the old pages, and goes on reading them.
        if (!provider.equals("verbs")) {
            assertThat(failure).isInstanceOf(GdaException.class).hasMessageContaining(connection.peer());
        }
        await(connection.get(local, 0, remote, 0, 8));
        Nodes.Pair next = nodes.connect(address, on(provider));
        await(next.toServer().get(next.client().allocate(8, Access.NONE), 0, next.share(file), 0, 8));
    }

    @Test
    void aDescriptorFromAnEarlierLifeIsRefused() {
        byte[] old = pair.toClient().describe(server.allocate(SIZE, Access.ALL));
        RemoteBuffer oldImport = connection.importBuffer(old);
        server.close();
        Node successor = nodes.open(on(provider));
        successor.listen(address, _ -> {});
        Connection again = await(pair.client().connect(address));
        assertThatThrownBy(() -> again.importBuffer(old))
                .isInstanceOf(GdaException.class)
                .hasMessageContainingAll("stale", again.peer());
        assertThatIllegalArgumentException().isThrownBy(() -> again.get(local, 0, oldImport, 0, 8));
    }
}
