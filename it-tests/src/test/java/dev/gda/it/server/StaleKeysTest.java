package dev.gda.it.server;

import static dev.gda.it.server.Nodes.await;
import static dev.gda.it.server.Nodes.failureOf;
import static java.lang.foreign.ValueLayout.JAVA_BYTE;
import static org.assertj.core.api.Assertions.assertThat;

import dev.gda.api.Access;
import dev.gda.api.GdaTimeoutException;
import dev.gda.api.Settings;
import dev.gda.api.os.Arenas;
import dev.gda.server.BufferClosedException;
import dev.gda.server.Connection;
import dev.gda.server.LocalBuffer;
import dev.gda.server.Node;
import dev.gda.server.NodeCounter;
import dev.gda.server.RemoteBuffer;
import dev.gda.testing.Eventually;
import dev.gda.testing.FakeVerbs;
import dev.gda.testing.FullMatrixOnly;
import java.io.IOException;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.net.InetSocketAddress;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.concurrent.CompletableFuture;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.RegisterExtension;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** Peers that are slow to give keys back, on a driver that gives a freed key to the next registration, as mlx5's does. */
class StaleKeysTest {
    @RegisterExtension
    final FakeVerbs fake = new FakeVerbs();

    private final Nodes nodes = new Nodes();
    private final MemorySegment memory = Arena.ofAuto().allocate(64, 8);

    @AfterEach
    void close() {
        nodes.close();
    }

    @ParameterizedTest
    @ValueSource(strings = {"pooled", "closed", "closed by its arena"})
    void anOldKeyNeverReachesLaterMemoryAndNobodyWaitsForIt(String kind) {
        Node server = nodes.open(on());
        InetSocketAddress address = nodes.listen(server);
        Nodes.Pair slow = nodes.connect(address, on());
        Nodes.Pair other = nodes.connect(address, on());
        Arena arena = Arena.ofShared();
        boolean pooled = kind.equals("pooled");
        LocalBuffer first =
                pooled ? server.allocate(64, Access.ALL) : server.register(Arenas.view(memory, arena), Access.ALL);
        long place = first.segment().address();
        RemoteBuffer stale = slow.share(first);
        await(slow.toServer().put(stale, 0, MemorySegment.ofArray(new byte[8])));

        LocalBuffer second;
        CompletableFuture<Void> late;
        try (var _ = slow.holdUpClientsSocket()) {
            (kind.endsWith("arena") ? (Runnable) arena::close : (Runnable) first::close).run();
            second = pooled ? server.allocate(64, Access.ALL) : server.register(memory, Access.ALL);
            assertThat(second.segment().fill((byte) 7).address()).isEqualTo(place);
            byte[] got = new byte[8];
            await(other.toServer().get(got, other.share(second), 0));
            assertThat(got).containsOnly(7);
            late = slow.toServer().put(stale, 0, MemorySegment.ofArray(new byte[8]));
        }
        assertThat(failureOf(late)).isInstanceOf(BufferClosedException.class);
        assertThat(slow.toServer().counters().get(NodeCounter.QUEUE_PAIR_FAILURES))
                .as("refusals of the old key")
                .isOne();
        assertThat(second.segment().toArray(JAVA_BYTE)).containsOnly(7);
    }

    @Test
    void putsThatWaitForKeysDoNotEachHoldAFileOpen(@TempDir Path folder) throws IOException {
        Node server = nodes.open(on());
        Nodes.Pair other = nodes.connect(nodes.listen(server), on().set("server.files", "4"));
        RemoteBuffer target = other.share(server.register(memory, Access.ALL));
        List<CompletableFuture<Void>> puts = new ArrayList<>();
        try (var _ = other.holdUpServersSocket()) {
            for (byte i = 0; i < 20; i++) {
                LocalBuffer file = other.client().map(Files.write(folder.resolve("f" + i), new byte[] {i}));
                puts.add(other.toServer().put(target, i, file, 0, 1));
            }
            assertThat(other.client().counters().get(NodeCounter.OPEN_FILES)).isLessThanOrEqualTo(2 * 4);
        }
        puts.forEach(Nodes::await);
        for (byte i = 0; i < 20; i++) {
            assertThat(memory.get(JAVA_BYTE, i)).isEqualTo(i);
        }
    }

    @Test
    @FullMatrixOnly
    void theWaitForKeysEndsWithTheTimeout(@TempDir Path folder) throws IOException {
        Node few = nodes.open(on().set("server.files", "1"));
        InetSocketAddress there = nodes.listen(few);
        Nodes.Pair slow = nodes.connect(there, on());
        Connection other = nodes.connect(there, on().set("timeout", "1s")).toServer();
        List<byte[]> files = new ArrayList<>();
        for (String name : List.of("a", "b", "c")) {
            files.add(few.map(Files.write(folder.resolve(name), new byte[1])).descriptor());
        }
        Nodes.Pair slowToo = nodes.connect(there, on());
        await(slow.toServer().get(new byte[1], slow.toServer().importBuffer(files.get(0)), 0));
        try (var _ = slow.holdUpClientsSocket()) {
            await(slowToo.toServer().get(new byte[1], slowToo.toServer().importBuffer(files.get(1)), 0));
            try (var _ = slowToo.holdUpClientsSocket()) {
                assertThat(failureOf(other.get(new byte[1], other.importBuffer(files.get(2)), 0)))
                        .isInstanceOf(GdaTimeoutException.class)
                        .hasMessageContaining("give theirs back");
            }
        }
    }

    @Test
    void filesThatAreWantedAgainWhileBeingRecalledDoNotStayBeyondTheLimit(@TempDir Path folder) throws IOException {
        Node few = nodes.open(on().set("server.files", "1"));
        InetSocketAddress there = nodes.listen(few);
        Nodes.Pair slow = nodes.connect(there, on());
        Connection other = nodes.connect(there, on()).toServer();
        LocalBuffer first = few.map(Files.write(folder.resolve("a"), new byte[8]));
        byte[] second = few.map(Files.write(folder.resolve("b"), new byte[1])).descriptor();
        await(slow.toServer().get(new byte[8], slow.share(first), 0));
        try (var _ = slow.holdUpClientsSocket()) {
            await(other.get(new byte[1], other.importBuffer(second), 0));
            await(other.get(new byte[1], other.importBuffer(first.descriptor()), 0));
        }
        Eventually.await("a file to close", () -> few.counters().get(NodeCounter.OPEN_FILES) == 1);
    }

    private Settings.Builder on() {
        return Nodes.on("verbs").environment(Map.of()).set("rdma.library", fake.path());
    }
}
