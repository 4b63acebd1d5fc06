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
import dev.gda.sim.Simulation;
import dev.gda.testing.Eventually;
import dev.gda.testing.FullMatrixOnly;
import java.io.IOException;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.net.InetSocketAddress;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.TimeoutException;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** A NIC may give a freed key to the next registration, so no address is served anew while a peer has an old key to it. */
class StaleKeysTest {
    private static final Simulation SHAPE =
            Simulation.server(Simulation.Family.MLX5).nics(1).gpus(1);

    private final Nodes nodes = new Nodes();
    private final CompletableFuture<Void> resume = new CompletableFuture<>();
    private final MemorySegment memory = Arena.ofAuto().allocate(64, 8);
    private Node server;
    private InetSocketAddress address;
    private Node slowNode;
    private Connection slow;
    private Connection toSlow;

    @BeforeEach
    void connect() {
        server = nodes.open(on("keys-server"));
        address = nodes.listen(server);
        Nodes.Pair pair = nodes.connect(address, on("keys-slow"));
        slowNode = pair.client();
        slow = pair.toServer();
        toSlow = pair.toClient();
    }

    @AfterEach
    void close() {
        resume.complete(null);
        nodes.close();
    }

    @Test
    void aPooledChunkRestsUntilItsKeysAreBack() {
        LocalBuffer first = server.allocate(64, Access.ALL);
        long chunk = first.segment().address();
        readAndStall(first);
        first.close();

        assertThat(server.allocate(64, Access.ALL).segment().address()).isNotEqualTo(chunk);
        resume.complete(null);
        Eventually.await(
                "the chunk's return",
                () -> server.allocate(64, Access.ALL).segment().address() == chunk);
    }

    @ParameterizedTest
    @ValueSource(booleans = {false, true})
    void otherMemoryIsServedOnceTheKeysAreBack(boolean byArena) {
        Nodes.Pair other = nodes.connect(address, on("keys-other"));
        Arena arena = Arena.ofShared();
        LocalBuffer first = server.register(Arenas.view(memory, arena), Access.ALL);
        RemoteBuffer stale = readAndStall(first);
        (byArena ? (Runnable) arena::close : (Runnable) first::close).run();
        LocalBuffer second = server.register(memory.fill((byte) 7).asSlice(8), Access.ALL);

        byte[] got = new byte[8];
        CompletableFuture<Void> get = other.toServer().get(got, other.share(second), 0);
        LocalBuffer sink = other.client().allocate(8, Access.ALL);
        await(other.toClient().put(other.toClient().importBuffer(sink.descriptor()), 0, second, 0, 8));
        assertThat(sink.segment().mismatch(memory.asSlice(0, 8)))
                .as("its owner's own transfers do not wait")
                .isEqualTo(-1);
        assertThat(failureOf(get.copy().orTimeout(100, TimeUnit.MILLISECONDS))).isInstanceOf(TimeoutException.class);

        resume.complete(null);
        await(get);
        assertThat(got).containsOnly(7);
        assertThat(failureOf(slow.get(got, stale, 0))).isInstanceOf(BufferClosedException.class);
    }

    @Test
    void soItIsOnceThePostsOfAClosedBufferHaveEnded() {
        RemoteBuffer source = readAndStall(server.allocate(64, Access.ALL));
        LocalBuffer first = slowNode.register(memory, Access.NONE);
        slow.get(new byte[8], source, 0); // so that the next is left to the poller
        CompletableFuture<Void> abandoned = slow.get(first, 0, source, 0, 64);
        first.close();
        byte[] second = slowNode.register(memory, Access.ALL).descriptor();

        CompletableFuture<Void> get = toSlow.get(new byte[8], toSlow.importBuffer(second), 0);
        assertThat(failureOf(get.copy().orTimeout(100, TimeUnit.MILLISECONDS))).isInstanceOf(TimeoutException.class);
        assertThat(abandoned).isNotDone();
        resume.complete(null);
        await(get);
    }

    @Test
    @FullMatrixOnly
    void theWaitEndsWithTheTimeout() {
        Nodes.Pair other = nodes.connect(address, on("keys-other").set("timeout", "2s"));
        LocalBuffer first = server.register(memory, Access.ALL);
        readAndStall(first);
        first.close();
        RemoteBuffer second = other.share(server.register(memory, Access.ALL));

        assertThat(failureOf(other.toServer().get(new byte[8], second, 0)))
                .isInstanceOf(GdaTimeoutException.class)
                .hasMessageContaining("give theirs back");
    }

    @Test
    void putsThatWaitForKeysDoNotEachHoldAFileOpen(@TempDir Path folder) throws IOException {
        Nodes.Pair other = nodes.connect(address, on("keys-other").set("server.files", "4"));
        LocalBuffer first = server.register(memory, Access.ALL);
        readAndStall(first);
        first.close();
        RemoteBuffer second = other.share(server.register(memory, Access.ALL));

        List<CompletableFuture<Void>> puts = new ArrayList<>();
        for (byte i = 0; i < 20; i++) {
            LocalBuffer file = other.client().map(Files.write(folder.resolve("f" + i), new byte[] {i}));
            puts.add(other.toServer().put(second, i, file, 0, 1));
        }

        assertThat(other.client().counters().get(NodeCounter.OPEN_FILES)).isLessThanOrEqualTo(2 * 4);
        resume.complete(null);
        puts.forEach(Nodes::await);
        for (byte i = 0; i < 20; i++) {
            assertThat(memory.get(JAVA_BYTE, i)).isEqualTo(i);
        }
    }

    @Test
    void filesThatAreWantedAgainWhileBeingRecalledDoNotStayBeyondTheLimit(@TempDir Path folder) throws IOException {
        Node few = nodes.open(on("keys-few").set("server.files", "1"));
        InetSocketAddress there = nodes.listen(few);
        slow = nodes.connect(there, on("keys-slow")).toServer();
        Connection other = nodes.connect(there, on("keys-other")).toServer();
        LocalBuffer first = few.map(Files.write(folder.resolve("a"), new byte[8]));
        byte[] second = few.map(Files.write(folder.resolve("b"), new byte[1])).descriptor();
        readAndStall(first);
        await(other.get(new byte[1], other.importBuffer(second), 0));
        await(other.get(new byte[1], other.importBuffer(first.descriptor()), 0));
        resume.complete(null);

        Eventually.await("a file to close", () -> few.counters().get(NodeCounter.OPEN_FILES) == 1);
    }

    /** Leaves the slow client with the keys, and with its poller, which would give them back, held up. */
    private RemoteBuffer readAndStall(LocalBuffer buffer) {
        RemoteBuffer remote = slow.importBuffer(buffer.descriptor());
        Thread test = Thread.currentThread();
        Eventually.await("a callback on the poller", () -> {
            CompletableFuture<Boolean> stalled = new CompletableFuture<>();
            slow.get(new byte[8], remote, 0).thenRun(() -> {
                stalled.complete(Thread.currentThread() != test);
                if (stalled.join()) {
                    resume.join();
                }
            });
            return await(stalled);
        });
        return remote;
    }

    private static Settings.Builder on(String host) {
        return SHAPE.onHost(host).settings().toBuilder();
    }
}
