package dev.gda.it.server;

import static dev.gda.it.server.Nodes.await;
import static dev.gda.it.server.Nodes.failureOf;
import static dev.gda.it.server.Nodes.on;
import static java.lang.foreign.ValueLayout.JAVA_BYTE;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatIOException;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.gda.api.Access;
import dev.gda.api.os.MemoryFile;
import dev.gda.server.Connection;
import dev.gda.server.LocalBuffer;
import dev.gda.server.Node;
import dev.gda.server.NodeCounter;
import dev.gda.server.RemoteBuffer;
import dev.gda.server.Transfer;
import dev.gda.testing.ChildJvm;
import dev.gda.testing.Eventually;
import dev.gda.testing.FullMatrixOnly;
import dev.gda.testing.Resources;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.lang.foreign.MemorySegment;
import java.lang.management.ManagementFactory;
import java.net.InetSocketAddress;
import java.nio.ByteBuffer;
import java.nio.channels.FileChannel;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.StandardOpenOption;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.CompletableFuture;
import java.util.stream.IntStream;
import javax.management.MBeanServer;
import javax.management.ObjectName;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

/** What a node holds, and what it tells of itself. */
class ResourcesOfNodesTest {
    private final Nodes nodes = new Nodes();

    @AfterEach
    void close() {
        nodes.close();
    }

    @Test
    void smallBuffersShareDescriptorsAndTheFullPoolRefuses() {
        Node node = nodes.open(on("shm").set("server.pool", "64m"));
        int descriptors = Resources.now().descriptors().size();

        List<LocalBuffer> buffers = IntStream.range(0, 16_384)
                .mapToObj(_ -> node.allocate(4096, Access.ALL))
                .toList();

        assertThat(Resources.now().descriptors()).hasSizeLessThan(descriptors + 20);
        assertThatThrownBy(() -> node.allocate(4096, Access.ALL)).hasMessageContaining("GDA_SERVER_POOL");
        buffers.forEach(LocalBuffer::close);
        assertThat(node.counters().get(NodeCounter.POOL_BYTES)).isLessThanOrEqualTo(32 << 20);
        assertThat(node.allocate(1 << 20, Access.NONE).size()).isEqualTo(1 << 20);
    }

    @Test
    void aClosedBufferLeavesNoMappingAtItsReader() {
        Node server = nodes.open(on("shm"));
        Nodes.Pair pair = nodes.connect(nodes.listen(server), on("shm"));
        await(pair.toServer().get(new byte[8], pair.share(server.allocate(8, Access.ALL)), 0));
        Resources before = Resources.settled();

        try (LocalBuffer entry = server.allocate(2 << 20, Access.ALL)) {
            await(pair.toServer().get(new byte[8], pair.share(entry), 0));
        }

        before.assertRestored();
    }

    @Test
    void readOnlyMemoryIsMappedOnOneHostAndItsDescriptorTakesNoWrite() throws IOException {
        Node server = nodes.open(on("shm"));
        Nodes.Pair pair = nodes.connect(nodes.listen(server), on("shm"));
        LocalBuffer cache = server.allocate(40 << 20, Set.of(Access.READ));
        LocalBuffer copy = pair.client().allocate(cache.size(), Access.NONE);
        Nodes.fill(cache.segment(), 1);
        await(pair.toServer().get(copy, 0, pair.share(cache), 0, cache.size()));
        assertThat(copy.segment().mismatch(cache.segment())).isEqualTo(-1);

        Path descriptor =
                Path.of("/proc/self/fd/" + MemoryFile.of(cache.segment()).descriptor());
        assertThat(mappingsOf(descriptor)).containsExactlyInAnyOrder("rw-s", "r--s");
        try (FileChannel peers = FileChannel.open(descriptor, StandardOpenOption.READ, StandardOpenOption.WRITE)) {
            assertThatIOException().isThrownBy(() -> peers.write(ByteBuffer.allocate(1)));
            assertThatIOException().isThrownBy(() -> peers.map(FileChannel.MapMode.READ_WRITE, 0, 1));
        }
    }

    @Test
    void aFileIsMappedByItsReaderOnlyOnceItIsHotAndMayStillShrink(@TempDir Path folder) throws IOException {
        int size = 4 << 20;
        MemorySegment contents = Nodes.fill(MemorySegment.ofArray(new byte[size]), 1);
        Path path = Files.write(folder.resolve("file"), contents.toArray(JAVA_BYTE));
        Node server = nodes.open(on("shm"));
        Nodes.Pair pair = nodes.connect(nodes.listen(server), on("shm"));
        LocalBuffer file = server.map(path);
        RemoteBuffer remote = pair.share(file);
        LocalBuffer copy = pair.client().allocate(size, Access.NONE);
        for (int reads = 1; reads <= 5; reads++) {
            copy.segment().fill((byte) 0);
            await(pair.toServer().get(copy, 0, remote, 0, size));
            assertThat(copy.segment().mismatch(contents)).isEqualTo(-1);
            assertThat(mappingsOf(path)).hasSize(reads < 4 ? 1 : 2);
        }

        Files.write(path, new byte[100]);
        Transfer pages = Transfer.pages(4096, new int[] {0, 1}, new int[] {7, 0});
        for (Transfer pastTheEnd : List.of(Transfer.of(0, 0, size), Transfer.of(0, 96, 8), pages)) {
            assertThat(Nodes.failureOf(pair.toServer().get(copy, remote, pastTheEnd)))
                    .hasMessageContaining("cut short");
        }
        file.close();
        Eventually.await("the mappings to go", () -> mappingsOf(path).isEmpty());
    }

    /** Returns the protection of each of this process's mappings of a file. */
    private static List<String> mappingsOf(Path file) {
        try {
            String inode = Files.getAttribute(file, "unix:ino").toString();
            return Files.readAllLines(Path.of("/proc/self/maps")).stream()
                    .map(line -> line.split(" +"))
                    .filter(fields -> fields[4].equals(inode) && fields[1].endsWith("s"))
                    .map(fields -> fields[1])
                    .toList();
        } catch (IOException e) {
            throw new UncheckedIOException(e);
        }
    }

    @Test
    void countersAreInTheApiAndInMBeans() throws Exception {
        Node server = nodes.open(on("shm"));
        InetSocketAddress address = nodes.listen(server);
        Nodes.Pair pair = nodes.connect(address, on("shm"));
        Connection connection = pair.toServer();
        LocalBuffer exposed = server.allocate(4096, Access.ALL);
        RemoteBuffer remote = pair.share(exposed);
        pair.toClient().onRequest(CompletableFuture::completedFuture);

        await(connection.get(new byte[100], remote, 0));
        await(connection.put(remote, 0, pair.client().allocate(30, Access.NONE), 0, 30));
        await(connection.atomicFetchAdd(remote, 0, 1));
        connection.send(new byte[1]);
        await(pair.toClient().receive());
        await(connection.request(new byte[1], Eventually.PATIENCE));
        exposed.close();
        failureOf(connection.get(new byte[1], remote, 0));

        assertThat(connection.counters())
                .containsAllEntriesOf(Map.of(
                        NodeCounter.GETS, 1L,
                        NodeCounter.PUTS, 1L,
                        NodeCounter.ATOMICS, 1L,
                        NodeCounter.BYTES_READ, 100L,
                        NodeCounter.BYTES_WRITTEN, 30L,
                        NodeCounter.FAILED_TRANSFERS, 1L,
                        NodeCounter.CLOSED_BUFFER_TRANSFERS, 1L,
                        NodeCounter.MESSAGES_SENT, 1L,
                        NodeCounter.REQUESTS_SENT, 1L,
                        NodeCounter.TRANSFERS_IN_FLIGHT, 0L));
        assertThat(server.counters())
                .containsAllEntriesOf(Map.of(
                        NodeCounter.CONNECTIONS, 1L,
                        NodeCounter.BUFFERS, 0L,
                        NodeCounter.MESSAGES_RECEIVED, 1L,
                        NodeCounter.REQUESTS_RECEIVED, 1L));

        MBeanServer beans = ManagementFactory.getPlatformMBeanServer();
        ObjectName pattern = new ObjectName("dev.gda:type=Connection,peer=\"127.0.0.1:" + address.getPort() + "\",*");
        Eventually.await("the MBean", () -> !beans.queryNames(pattern, null).isEmpty());
        ObjectName bean = beans.queryNames(pattern, null).iterator().next();
        ObjectName nodeBean = new ObjectName("dev.gda:type=Node,node=" + bean.getKeyProperty("node"));
        Eventually.await("the node's", () -> beans.isRegistered(nodeBean));
        assertThat(beans.getAttribute(bean, "BytesRead")).isEqualTo(100L);

        connection.close();
        assertThat(beans.getAttribute(nodeBean, "BytesRead")).isEqualTo(100L);
        assertThat(pair.client().counters())
                .containsAllEntriesOf(Map.of(NodeCounter.CONNECTIONS, 0L, NodeCounter.RAILS, 0L));
        pair.client().close();
        Eventually.await("their end", () -> !beans.isRegistered(bean) && !beans.isRegistered(nodeBean));
    }

    @Test
    void aSharedConnectionIsMadeOnceAndAgainAfterItsEnd() {
        InetSocketAddress address = nodes.listen(nodes.open(on("shm")));
        Node client = nodes.open(on("shm"));
        client.connectShared(address).cancel(true);

        Connection first = await(client.connectShared(address));
        assertThat(await(client.connectShared(address))).isSameAs(first);
        first.close();

        assertThat(await(client.connectShared(address))).isNotSameAs(first);
        assertThat(client.counters()).containsEntry(NodeCounter.CONNECTIONS, 1L);
    }

    @Test
    @FullMatrixOnly
    void farMoreFilesAreServedThanThereAreDescriptors(@TempDir Path folder) {
        List<String> limited = List.of("sh", "-c", "ulimit -n 1024 && exec \"$@\"", "sh");
        try (ChildJvm jvm =
                ChildJvm.startUnder(limited, List.of(), Map.of(), ManyFiles.class.getName(), folder.toString())) {
            assertThat(jvm.awaitSuccess()).contains("all read");
        }
    }

    /** {@code -Dgda.test.files=100000} serves that many. */
    static final class ManyFiles {
        public static void main(String[] arguments) throws IOException {
            int files = Integer.getInteger("gda.test.files", 3000);
            try (Nodes nodes = new Nodes()) {
                Node server = nodes.open(on("shm"));
                List<byte[]> catalogue = new ArrayList<>();
                for (int i = 0; i < files; i++) {
                    Path file = Path.of(arguments[0], "f" + i);
                    catalogue.add(server.map(Files.writeString(file, "" + i)).descriptor());
                }
                Connection connection =
                        nodes.connect(nodes.listen(server), on("shm")).toServer();
                List<CompletableFuture<Void>> reads = new ArrayList<>();
                for (int i = 0; i < catalogue.size(); i++) {
                    RemoteBuffer file = connection.importBuffer(catalogue.get(i));
                    byte[] text = new byte[(int) file.size()];
                    String expected = "" + i;
                    reads.add(connection
                            .get(text, file, 0)
                            .thenRun(() -> assertThat(new String(text)).isEqualTo(expected)));
                }
                reads.forEach(Nodes::await);
                assertThat(connection.counters()).containsEntry(NodeCounter.QUEUE_PAIR_FAILURES, 0L);
            }
            System.out.println("all read");
        }
    }
}
