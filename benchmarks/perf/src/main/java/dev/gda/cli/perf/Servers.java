package dev.gda.cli.perf;

import dev.gda.api.Access;
import dev.gda.api.os.Threads;
import dev.gda.api.wire.WireWriter;
import dev.gda.cli.perf.row.Row;
import dev.gda.cli.perf.timing.Bench;
import dev.gda.cli.perf.timing.CoreBinding;
import dev.gda.cli.perf.timing.Participants;
import dev.gda.cli.perf.timing.Unit;
import dev.gda.cli.perf.work.Blocks;
import dev.gda.cli.perf.work.NioBlocks;
import dev.gda.cli.perf.work.NodeRanks;
import dev.gda.server.Connection;
import dev.gda.server.LocalBuffer;
import dev.gda.server.Node;
import dev.gda.server.RemoteBuffer;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.nio.ByteBuffer;
import java.nio.channels.FileChannel;
import java.nio.channels.ServerSocketChannel;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.function.Consumer;

/** A block server and its clients. */
final class Servers implements Family {
    private static final int IDLE_PEERS = 100;
    private static final Duration SETTLING = Duration.ofSeconds(3);
    private static final Duration IDLE = Duration.ofSeconds(5);

    @Override
    public String name() {
        return "servers";
    }

    @Override
    public List<String> tests() {
        return List.of("block_fetch", "nio_fetch", "idle_server");
    }

    @Override
    public List<String> usualTests() {
        return List.of("block_fetch", "nio_fetch");
    }

    @Override
    public int processes(int ranks) {
        return 2;
    }

    @Override
    public void run(List<String> wanted) {
        NodeRanks.run(Servers::serve, contact -> {
            try (Node node = Node.open(contact.secret())) {
                Bench bench = new Bench(Participants.ALONE, wanted);
                Connection connection = node.connect(contact.address()).join();
                RemoteBuffer file = connection.importBuffer(connection.receive().join());
                ByteBuffer about = ByteBuffer.wrap(connection.receive().join());
                fetch(bench, node, connection, file, local(about.getInt()));
                connection.close();
                if (bench.wants("idle_server")) {
                    idle(contact.secret(), contact.address(), about.getLong());
                }
            } catch (IOException e) {
                throw new UncheckedIOException(e);
            }
        });
    }

    private static Consumer<Connection> serve(Node node) {
        try {
            Path path = Blocks.newFile();
            try {
                LocalBuffer mapped = node.map(path);
                byte[] about = new WireWriter()
                        .putInt(startNio(FileChannel.open(path)))
                        .putLong(ProcessHandle.current().pid())
                        .toBytes();
                return client -> List.of(mapped.descriptor(), about).forEach(client::send);
            } finally {
                Files.delete(path);
            }
        } catch (IOException e) {
            throw new UncheckedIOException(e);
        }
    }

    /** Returns its port. */
    private static int startNio(FileChannel file) throws IOException {
        ServerSocketChannel sockets = ServerSocketChannel.open().bind(local(0));
        Threads.startDaemon("nio-server", () -> {
            // Left alone, the scheduler often moves it to the client's core.
            try (file;
                    sockets;
                    var _ = CoreBinding.bind(1, 2)) {
                NioBlocks.serve(sockets, file);
            } catch (IOException e) {
                throw new UncheckedIOException(e);
            }
        });
        return sockets.socket().getLocalPort();
    }

    private static void fetch(
            Bench bench, Node node, Connection connection, RemoteBuffer file, InetSocketAddress sockets)
            throws IOException {
        try (NioBlocks nio = new NioBlocks(sockets)) {
            for (long bytes : List.of(64 * Bench.KIB, Bench.MIB)) {
                Blocks blocks = new Blocks(bench, bytes);
                try (LocalBuffer slots = node.register(blocks.slots, Access.NONE)) {
                    // Threads that the first transfer starts must not inherit the measuring thread's core.
                    fetch(connection, file, slots, blocks, Blocks.SLOTS);
                    blocks.measure("block_fetch", count -> fetch(connection, file, slots, blocks, count));
                }
                blocks.measure("nio_fetch", count -> nio.fetch(blocks, count));
            }
        }
    }

    private static void fetch(Connection connection, RemoteBuffer file, LocalBuffer slots, Blocks blocks, long count) {
        CompletableFuture<?>[] ring = new CompletableFuture<?>[Blocks.SLOTS];
        for (long fetch = 0; fetch < count + Blocks.SLOTS; fetch++) {
            int slot = (int) (fetch % Blocks.SLOTS);
            if (fetch >= Blocks.SLOTS) {
                ring[slot].join();
            }
            if (fetch < count) {
                ring[slot] =
                        connection.get(slots, blocks.slotOffset(fetch), file, blocks.fileOffset(fetch), blocks.bytes);
            }
        }
    }

    /** Counts all of the server's process, the JVM's own threads too. Each peer is a node, and has fetched once. */
    private static void idle(String secret, InetSocketAddress server, long process) {
        Row.announce("idle_server", 0);
        List<Node> peers = new ArrayList<>();
        try {
            while (peers.size() < IDLE_PEERS) {
                peers.add(Node.open(secret));
                Connection connection = peers.getLast().connect(server).join();
                LocalBuffer page = peers.getLast().register(ByteBuffer.allocateDirect((int) Bench.PAGE), Access.NONE);
                connection
                        .get(
                                page,
                                0,
                                connection.importBuffer(connection.receive().join()),
                                0,
                                Bench.PAGE)
                        .join();
            }
            ProcessHandle handle = ProcessHandle.of(process).orElseThrow();
            Thread.sleep(SETTLING);
            Duration before = handle.info().totalCpuDuration().orElseThrow();
            Thread.sleep(IDLE);
            Duration used = handle.info().totalCpuDuration().orElseThrow().minus(before);
            double share = Unit.PERCENT.value((double) IDLE.toNanos(), (double) used.toNanos());
            new Row("idle_server", 0, share, Unit.PERCENT.label(), Double.NaN).print();
        } catch (InterruptedException e) {
            Thread.currentThread().interrupt();
        } finally {
            peers.forEach(Node::close);
        }
    }

    private static InetSocketAddress local(int port) {
        return new InetSocketAddress(InetAddress.getLoopbackAddress(), port);
    }
}
