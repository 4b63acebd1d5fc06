package dev.gda.it.server;

import static java.lang.foreign.ValueLayout.JAVA_LONG_UNALIGNED;

import dev.gda.api.Settings;
import dev.gda.api.spi.ProviderUnavailableException;
import dev.gda.server.Connection;
import dev.gda.server.LocalBuffer;
import dev.gda.server.Node;
import dev.gda.server.RemoteBuffer;
import dev.gda.testing.Eventually;
import dev.gda.testing.Matrix;
import dev.gda.testing.Prerequisites;
import java.lang.foreign.MemorySegment;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.Random;
import java.util.concurrent.BlockingQueue;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.LinkedBlockingQueue;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.TimeoutException;
import java.util.stream.IntStream;

/** What the tests of nodes share. Everything listens on loopback. */
final class Nodes implements AutoCloseable {
    static final String SECRET = "a secret for these tests only";
    static final InetSocketAddress ANY_PORT = new InetSocketAddress(InetAddress.getLoopbackAddress(), 0);

    private final List<Node> nodes = new ArrayList<>();
    private final BlockingQueue<Connection> accepted = new LinkedBlockingQueue<>();

    /** The providers to run on. A host with an RDMA NIC, or a Soft-RoCE guest, names its own. */
    static List<String> providers() {
        return List.of(System.getProperty(
                        "gda.test.providers",
                        Matrix.pick("shm,ucx", "shm,ucx,sim-mlx5", "shm,ucx,sim-mlx5,sim-bnxt,sim-ionic"))
                .split(","));
    }

    static Settings.Builder on(String providers) {
        return Settings.builder().provider(providers);
    }

    Node open(Settings.Builder settings) {
        try {
            nodes.add(Node.open(SECRET, settings.build()));
        } catch (ProviderUnavailableException e) {
            Prerequisites.require(false, e.getMessage());
        }
        return nodes.getLast();
    }

    InetSocketAddress listen(Node server) {
        return server.listen(ANY_PORT, accepted::add);
    }

    /** Connects a new node. */
    Pair connect(InetSocketAddress server, Settings.Builder settings) {
        Node client = open(settings);
        Connection toServer = await(client.connect(server));
        Eventually.await("the server's side", () -> !accepted.isEmpty());
        return new Pair(client, toServer, accepted.remove());
    }

    static <T> T await(CompletableFuture<T> future) {
        Throwable failure = failureOf(future);
        if (failure != null) {
            throw new AssertionError(failure);
        }
        return future.join();
    }

    /** Waits for the future, and returns why it failed, or null. */
    static Throwable failureOf(CompletableFuture<?> future) {
        try {
            future.get(Eventually.PATIENCE.toSeconds(), TimeUnit.SECONDS);
            return null;
        } catch (ExecutionException e) {
            return e.getCause();
        } catch (InterruptedException | TimeoutException e) {
            throw new AssertionError("A future does not complete", e);
        }
    }

    /** Throws a checked exception that nothing declares, as Kotlin can. */
    @SuppressWarnings("unchecked")
    static <T extends Throwable> void throwUndeclared(Throwable failure) throws T {
        throw (T) failure;
    }

    /** Fills memory with words that tell their place and the seed. */
    static MemorySegment fill(MemorySegment memory, long seed) {
        for (long i = 0; i < memory.byteSize() / 8; i++) {
            memory.setAtIndex(JAVA_LONG_UNALIGNED, i, seed + i);
        }
        return memory;
    }

    static int[] shuffled(int count, long seed) {
        List<Integer> numbers =
                new ArrayList<>(IntStream.range(0, count).boxed().toList());
        Collections.shuffle(numbers, new Random(seed));
        return numbers.stream().mapToInt(Integer::intValue).toArray();
    }

    static void assertPages(long bytes, MemorySegment one, int[] pages, MemorySegment other, int[] otherPages) {
        for (int i = 0; i < pages.length; i++) {
            if (one.asSlice(pages[i] * bytes, bytes).mismatch(other.asSlice(otherPages[i] * bytes, bytes)) != -1) {
                throw new AssertionError("Piece " + i + " of " + bytes + " bytes differs");
            }
        }
    }

    @Override
    public void close() {
        nodes.reversed().forEach(Node::close);
    }

    interface Hold extends AutoCloseable {
        @Override
        void close();
    }

    record Pair(Node client, Connection toServer, Connection toClient) {
        /** Until the result is closed, the client hears nothing from the server's library. Once for a pair, and not on shm. */
        Hold holdUpClientsSocket() {
            return holdUp(toServer, toClient);
        }

        Hold holdUpServersSocket() {
            return holdUp(toClient, toServer);
        }

        private static Hold holdUp(Connection held, Connection other) {
            CompletableFuture<Void> holding = new CompletableFuture<>();
            CompletableFuture<byte[]> resume = new CompletableFuture<>();
            held.onRequest(_ -> {
                holding.complete(null);
                return CompletableFuture.completedFuture(resume.join());
            });
            other.request(new byte[0], Eventually.PATIENCE);
            await(holding);
            return () -> resume.complete(new byte[0]);
        }

        RemoteBuffer share(LocalBuffer serversBuffer) {
            return toServer.importBuffer(toClient.describe(serversBuffer));
        }
    }
}
