package dev.gda.it.server;

import static dev.gda.it.server.Nodes.await;
import static dev.gda.it.server.Nodes.failureOf;
import static dev.gda.it.server.Nodes.fill;
import static dev.gda.it.server.Nodes.on;
import static java.lang.foreign.ValueLayout.JAVA_BYTE;
import static java.lang.foreign.ValueLayout.JAVA_LONG;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatIllegalArgumentException;
import static org.assertj.core.api.Assertions.assertThatIllegalStateException;
import static org.assertj.core.api.Assertions.assertThatIndexOutOfBoundsException;

import com.sun.management.ThreadMXBean;
import dev.gda.api.Access;
import dev.gda.api.GdaException;
import dev.gda.server.BufferClosedException;
import dev.gda.server.Connection;
import dev.gda.server.LocalBuffer;
import dev.gda.server.Node;
import dev.gda.server.NodeCounter;
import dev.gda.server.RemoteBuffer;
import dev.gda.server.Transfer;
import dev.gda.testing.Eventually;
import dev.gda.testing.Matrix;
import java.io.IOException;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.lang.management.ManagementFactory;
import java.net.InetSocketAddress;
import java.nio.ByteBuffer;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Random;
import java.util.Set;
import java.util.concurrent.CompletableFuture;
import java.util.stream.IntStream;
import java.util.stream.LongStream;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedClass;
import org.junit.jupiter.params.provider.MethodSource;

/** Lists, notifications, eviction, plain memory and stored descriptors, on each provider. */
@ParameterizedClass
@MethodSource("dev.gda.it.server.Nodes#providers")
class TransferTest {
    private static final int SIZE = 2 << 20;
    private static final Set<Access> READ = Set.of(Access.READ);

    private final String provider;
    private final Nodes nodes = new Nodes();
    private Node server;
    private InetSocketAddress address;
    private Nodes.Pair pair;
    private Connection connection;
    private LocalBuffer local;

    TransferTest(String provider) {
        this.provider = provider;
    }

    @BeforeEach
    void connect() {
        server = nodes.open(on(provider).set("server.files", "4"));
        address = nodes.listen(server);
        pair = nodes.connect(address, on(provider));
        connection = pair.toServer();
        local = pair.client().allocate(SIZE, Access.NONE);
    }

    @AfterEach
    void close() {
        nodes.close();
    }

    @Test
    void scatteredPagesGoBothWays() {
        LocalBuffer mapped = server.allocate(SIZE, Access.ALL);
        LocalBuffer own = server.register(ByteBuffer.allocateDirect(SIZE), Access.ALL);
        for (LocalBuffer exposed : List.of(mapped, own)) {
            RemoteBuffer remote = pair.share(exposed);
            for (int page : new int[] {512, 16384}) {
                int[] here = Nodes.shuffled(SIZE / page, 1);
                int[] there = Nodes.shuffled(SIZE / page, 2);
                fill(exposed.segment(), page);
                await(connection.get(local, remote, Transfer.pages(page, here, there)));
                Nodes.assertPages(page, local.segment(), here, exposed.segment(), there);

                fill(local.segment(), -page);
                await(connection.put(remote, local, Transfer.pages(page, there, here)));
                Nodes.assertPages(page, local.segment(), here, exposed.segment(), there);
            }
        }
    }

    @Test
    void memoryWithFewerRightsGivesThoseAndNoMore(@TempDir Path folder) throws IOException {
        byte[] contents = fill(MemorySegment.ofArray(new byte[SIZE]), 3).toArray(JAVA_BYTE);
        LocalBuffer readOnly = server.allocate(SIZE, READ);
        LocalBuffer noAtomics = server.allocate(SIZE, Set.of(Access.READ, Access.WRITE));
        readOnly.segment().copyFrom(MemorySegment.ofArray(contents));
        await(connection.put(pair.share(noAtomics), 0, MemorySegment.ofArray(contents)));
        for (LocalBuffer exposed :
                List.of(readOnly, noAtomics, server.map(Files.write(folder.resolve("file"), contents)))) {
            RemoteBuffer remote = pair.share(exposed);
            assertThatIllegalArgumentException().isThrownBy(() -> connection.atomicFetchAdd(remote, 0, 1));
            int[] here = Nodes.shuffled(SIZE / 4096, 1);
            int[] there = Nodes.shuffled(SIZE / 4096, 2);
            await(connection.get(local, remote, Transfer.pages(4096, here, there)));
            Nodes.assertPages(4096, local.segment(), here, MemorySegment.ofArray(contents), there);
            await(connection.get(local, 0, remote, 0, SIZE));
            assertThat(local.segment().mismatch(MemorySegment.ofArray(contents)))
                    .isEqualTo(-1);
            exposed.close();
            assertThat(failureOf(connection.get(local, remote, Transfer.pages(4096, here, there))))
                    .isInstanceOf(BufferClosedException.class);
        }
    }

    @Test
    void piecesOfAnyLengthLeaveTheGapsAlone() {
        Random random = new Random(3);
        LocalBuffer exposed = server.allocate(SIZE, Access.ALL);
        fill(exposed.segment(), 1L << 50);
        int count = 200;
        long[] to = new long[count];
        long[] from = new long[count];
        long[] lengths = new long[count];
        MemorySegment expected = MemorySegment.ofArray(new byte[SIZE]);
        for (int i = 0; i < count; i++) {
            boolean follows = i > 0 && random.nextBoolean();
            lengths[i] = random.nextInt(1 << random.nextInt(i % 50 == 0 ? 18 : 15));
            to[i] = i == 0 ? 0 : to[i - 1] + lengths[i - 1] + (follows ? 0 : random.nextInt(9));
            from[i] = follows ? from[i - 1] + lengths[i - 1] : random.nextInt(SIZE / 2);
            MemorySegment.copy(exposed.segment(), from[i], expected, to[i], lengths[i]);
        }

        await(connection.get(local, pair.share(exposed), Transfer.of(to, from, lengths)));

        assertThat(local.segment().mismatch(expected)).isEqualTo(-1);
    }

    /** On one host the kernel reads neighbours together with what lies between them. */
    @Test
    void piecesThatLieCloseInTheOwnersMemoryBringNothingElse() {
        Random random = new Random(4);
        LocalBuffer exposed = server.register(ByteBuffer.allocateDirect(SIZE), READ);
        fill(exposed.segment(), 1L << 50);
        int count = 3000;
        long[] to = new long[count];
        long[] from = new long[count];
        long[] lengths = new long[count];
        int[] gaps = {0, 0, 0, 0, 1, 1, 7, 7, 100, 100, 100, -1, -1, -1, 4096, 4097};
        MemorySegment expected = MemorySegment.ofArray(new byte[SIZE]);
        for (int i = 0; i < count; i++) {
            lengths[i] = 1 + random.nextInt(99);
            to[i] = 100L * (count - i);
            from[i] = i == 0 ? 0 : from[i - 1] + lengths[i - 1] + gaps[random.nextInt(gaps.length)];
            MemorySegment.copy(exposed.segment(), from[i], expected, to[i], lengths[i]);
        }

        await(connection.get(local, pair.share(exposed), Transfer.of(to, from, lengths)));

        assertThat(local.segment().mismatch(expected)).isEqualTo(-1);
    }

    @Test
    void aPieceOutOfRangeRefusesTheWholeListAndIsNamed() {
        LocalBuffer exposed = server.allocate(4096, Access.ALL);
        RemoteBuffer remote = pair.share(exposed);
        fill(local.segment(), 1);

        assertThatIndexOutOfBoundsException()
                .isThrownBy(() ->
                        connection.put(remote, local, Transfer.pages(512, new int[] {0, 8, 1}, new int[] {0, 1, 2})))
                .withMessageContainingAll("Piece 1,", "4096 bytes of the destination");
        assertThatIndexOutOfBoundsException()
                .isThrownBy(() -> Transfer.of(new long[2], new long[] {0, Long.MAX_VALUE}, new long[] {1, 1}))
                .withMessageContaining("Piece 1,");
        assertThatIndexOutOfBoundsException()
                .isThrownBy(() -> Transfer.pages(8, new int[] {-1}, new int[1]))
                .withMessageContaining("Piece 0,");
        assertThatIllegalArgumentException().isThrownBy(() -> Transfer.pages(8, new int[2], new int[1]));
        int[] tooMany = new int[Transfer.MOST_PIECES + 1];
        assertThatIllegalArgumentException()
                .isThrownBy(() -> Transfer.pages(8, tooMany, tooMany))
                .withMessageContaining("at most " + Transfer.MOST_PIECES);

        await(connection.put(remote, local, Transfer.pages(8, new int[0], new int[0])));
        assertThat(exposed.segment().toArray(JAVA_BYTE)).containsOnly(0);
    }

    @Test
    void neighboursMergeAndAPieceAllocatesNothing() {
        int[] inOrder = IntStream.range(0, 1000).toArray();
        assertThat(Transfer.pages(64, inOrder, inOrder)).hasToString("64000 bytes in 1 merged pieces");

        int pieces = 20_000;
        RemoteBuffer remote = pair.share(server.allocate(SIZE, Access.ALL));
        Transfer list = Transfer.pages(64, Nodes.shuffled(pieces, 1), Nodes.shuffled(pieces, 2));
        await(connection.get(local, remote, list));
        // A simulated NIC allocates, but on a thread of its own.
        long[] posters = Thread.getAllStackTraces().keySet().stream()
                .filter(thread ->
                        thread == Thread.currentThread() || thread.getName().equals("gda-poller"))
                .mapToLong(Thread::threadId)
                .toArray();
        ThreadMXBean threads = (ThreadMXBean) ManagementFactory.getThreadMXBean();
        Eventually.await("a get that allocates under a byte a piece", () -> {
            long before =
                    LongStream.of(threads.getThreadAllocatedBytes(posters)).sum();
            connection.get(local, remote, list).join();
            return LongStream.of(threads.getThreadAllocatedBytes(posters)).sum() - before < pieces;
        });
    }

    @Test
    void aNotificationComesAfterItsDataAndNotAfterAFailure() {
        LocalBuffer exposed = server.register(ByteBuffer.allocateDirect(SIZE), Access.ALL);
        RemoteBuffer remote = pair.share(exposed);
        int[] pages = Nodes.shuffled(SIZE / 8192, 1);
        for (byte round = 1; round <= 3; round++) {
            fill(local.segment(), (long) round << 32);
            connection.put(remote, local, Transfer.pages(8192, pages, pages).notifying(new byte[] {round}));

            assertThat(await(pair.toClient().receive())).containsExactly(round);
            assertThat(exposed.segment().mismatch(local.segment())).isEqualTo(-1);
        }

        exposed.close();
        assertThat(failureOf(connection.get(local, remote, Transfer.of(0, 0, 8).notifying(new byte[1]))))
                .isInstanceOf(BufferClosedException.class);
        connection.send(new byte[] {9});
        assertThat(await(pair.toClient().receive())).containsExactly(9);
    }

    @Test
    void evictionUnderTrafficFailsOnlyTheReadsOfThatBuffer() {
        int entry = 32 << 10;
        int reads = SIZE / entry;
        LocalBuffer kept = server.allocate(entry, READ);
        fill(kept.segment(), -7);
        RemoteBuffer remoteKept = pair.share(kept);
        RemoteBuffer counter = pair.share(server.allocate(8, Access.ALL));
        LocalBuffer clients = pair.client().allocate(8, Access.ALL);
        RemoteBuffer reverse = pair.toClient().importBuffer(connection.describe(clients));
        int rounds = Matrix.pick(6, provider.equals("verbs") ? 3 : 30);

        for (int round = 0; round < rounds; round++) {
            // An arena's close tells no peer, so the queue pair is sure to fail; a buffer's close races with the reads.
            Arena arena = Arena.ofShared();
            LocalBuffer doomed = round % 2 == 0
                    ? server.register(arena.allocate(entry, 8), READ)
                    : server.allocate(entry, Access.ALL);
            byte[] held = fill(doomed.segment(), round).toArray(JAVA_BYTE);
            RemoteBuffer remote = pair.share(doomed);
            await(connection.get(local, 0, remote, 0, 8));
            List<CompletableFuture<?>> gets = new ArrayList<>();
            List<CompletableFuture<?>> others = new ArrayList<>();
            for (int i = 0; i < reads; i++) {
                if (i == reads / 4) {
                    arena.close();
                } else if (i == reads / 2) {
                    doomed.close();
                    fill(server.allocate(entry, Access.ALL).segment(), 1L << 60); // the chunk's next life
                }
                gets.add(connection.get(local, (long) i * entry, i % 2 == 0 ? remote : remoteKept, 0, entry));
                if (i % 8 == 0) {
                    others.add(connection.atomicFetchAdd(counter, 0, 1));
                    others.add(pair.toClient().atomicFetchAdd(reverse, 0, 1));
                }
            }

            others.forEach(Nodes::await);
            for (int i = 0; i < reads; i++) {
                Throwable failure = failureOf(gets.get(i));
                MemorySegment got = local.segment().asSlice((long) i * entry, entry);
                if (i % 2 == 0 && (failure != null || i >= reads / 2)) {
                    assertThat(failure).isInstanceOf(BufferClosedException.class);
                    assertThat(Arrays.stream(got.toArray(JAVA_LONG)).max().orElseThrow())
                            .as("the largest word that a failed get has left")
                            .isLessThan(1L << 60);
                } else {
                    assertThat(failure).isNull();
                    assertThat(got.mismatch(i % 2 == 0 ? MemorySegment.ofArray(held) : kept.segment()))
                            .isEqualTo(-1);
                }
            }
        }
        assertThat(await(connection.atomicFetchAdd(counter, 0, 0))).isEqualTo(rounds * reads / 8);
        assertThat(clients.segment().get(JAVA_LONG, 0)).isEqualTo(rounds * reads / 8);
        assertThat(connection.counters().get(NodeCounter.QUEUE_PAIR_FAILURES)).isPositive();
        assertThat(connection.closed()).isNotDone();
    }

    @Test
    void nothingLandsOnceAFailedListHasCompleted() {
        Arena arena = Arena.ofShared();
        RemoteBuffer remote = pair.share(server.register(fill(arena.allocate(SIZE, 8), 1), READ));
        Transfer list = Transfer.pages(1024, Nodes.shuffled(SIZE / 1024, 1), Nodes.shuffled(SIZE / 1024, 2));
        await(connection.get(local, remote, list));
        CompletableFuture.runAsync(arena::close);

        Throwable failure;
        do {
            failure = failureOf(connection.get(local, remote, list));
        } while (failure == null);
        local.segment().fill((byte) 5);

        assertThat(failure).isInstanceOf(BufferClosedException.class);
        await(connection.get(new byte[8], pair.share(server.allocate(8, READ)), 0));
        assertThat(local.segment().toArray(JAVA_BYTE)).containsOnly(5);
    }

    @Test
    void arraysAndPlainBuffersAreFilledAndSent() {
        int bytes = provider.equals("verbs") ? 300_000 : 5 << 20; // more than is staged at once
        LocalBuffer exposed = server.allocate(bytes + 8, Access.ALL);
        fill(exposed.segment(), 11);
        RemoteBuffer remote = pair.share(exposed);

        byte[] array = new byte[bytes];
        await(connection.get(array, remote, 3));
        assertThat(MemorySegment.ofArray(array).mismatch(exposed.segment().asSlice(3, bytes)))
                .isEqualTo(-1);
        for (ByteBuffer buffer : List.of(ByteBuffer.allocate(24), ByteBuffer.allocateDirect(24))) {
            await(connection.get(buffer.position(8).limit(16), remote, 16));
            assertThat(MemorySegment.ofBuffer(buffer.clear()).toArray(JAVA_LONG.withByteAlignment(1)))
                    .containsExactly(0, 13, 0);
        }
        MemorySegment words = fill(MemorySegment.ofArray(new long[bytes / 8]), 99);
        await(connection.put(remote, 8, words));
        assertThat(exposed.segment().asSlice(8).mismatch(words)).isEqualTo(-1);

        assertThatIndexOutOfBoundsException().isThrownBy(() -> connection.get(array, remote, 9));
        assertThatIllegalArgumentException()
                .isThrownBy(() -> connection.get(ByteBuffer.allocate(8).asReadOnlyBuffer(), remote, 0));
        try (Arena confined = Arena.ofConfined()) {
            assertThatIllegalArgumentException().isThrownBy(() -> connection.get(confined.allocate(8), remote, 0));
        }
        exposed.close();
        assertThat(failureOf(connection.get(array, remote, 0))).isInstanceOf(BufferClosedException.class);
    }

    @Test
    void soTheyAreAsListsWithNotifications() {
        LocalBuffer exposed = server.allocate(16, Access.ALL);
        RemoteBuffer remote = pair.share(exposed);
        Transfer crossed = Transfer.pages(2, new int[] {2, 0}, new int[] {0, 1});
        connection.put(remote, 6, new byte[] {5});
        connection.put(remote, 7, ByteBuffer.wrap(new byte[] {9, 6}).position(1));
        connection.put(remote, MemorySegment.ofArray(new byte[] {1, 2, 3, 4}), crossed.notifying(new byte[] {42}));
        assertThat(await(pair.toClient().receive())).containsExactly(42);
        assertThat(exposed.segment().toArray(JAVA_BYTE)).startsWith(3, 4, 0, 0, 1, 2, 5, 6, 0);

        byte[] got = {7, 7, 7, 7, 7, 7};
        await(connection.get(MemorySegment.ofArray(got), remote, crossed));
        assertThat(got).containsExactly(0, 0, 7, 7, 3, 4);
        assertThatIndexOutOfBoundsException()
                .isThrownBy(() -> connection.get(MemorySegment.ofArray(new byte[5]), remote, crossed))
                .withMessageContaining("Piece 0");
    }

    @Test
    void aPooledBufferIsZeroedAndItsPastReachesItNoMore() {
        LocalBuffer first = server.allocate(1000, Access.ALL);
        MemorySegment old = first.segment().fill((byte) 1);
        RemoteBuffer stale = pair.share(first);
        await(connection.put(stale, 0, local, 0, 8));
        first.close();

        LocalBuffer second = server.allocate(1000, Access.ALL);
        fill(local.segment(), 1);

        assertThat(second.segment().address()).isEqualTo(old.address());
        assertThatIllegalStateException().isThrownBy(() -> old.set(JAVA_BYTE, 0, (byte) 1));
        assertThat(failureOf(connection.put(stale, 0, local, 0, 1000))).isInstanceOf(BufferClosedException.class);
        assertThat(second.segment().toArray(JAVA_BYTE)).hasSize(1000).containsOnly(0);
    }

    @Test
    void storedDescriptorsOfMoreFilesThanAreOpenServeAnyConnection(@TempDir Path folder) throws IOException {
        int files = Matrix.pick(40, provider.equals("verbs") ? 12 : 300);
        List<byte[]> catalogue = new ArrayList<>();
        for (int i = 0; i < files; i++) {
            catalogue.add(server.map(Files.writeString(folder.resolve("f" + i), "file %04d".formatted(i)))
                    .descriptor());
        }
        connection.close();
        Files.delete(folder.resolve("f0")); // it is open, and stays so
        Path replaced = folder.resolve("f" + (files - 1));
        Files.delete(replaced);
        Files.writeString(replaced, "another");

        List<CompletableFuture<String>> texts = new ArrayList<>();
        for (int client = 0; client < 2; client++) {
            Connection next = nodes.connect(address, on(provider)).toServer();
            for (byte[] descriptor : catalogue) {
                byte[] text = new byte[9];
                texts.add(next.get(text, next.importBuffer(descriptor), 0).thenApply(_ -> new String(text)));
            }
        }

        for (int i = 0; i < texts.size(); i++) {
            if (i % files == files - 1) {
                assertThat(failureOf(texts.get(i)))
                        .isInstanceOf(BufferClosedException.class)
                        .hasMessageContaining("replaced");
            } else {
                assertThat(await(texts.get(i))).isEqualTo("file %04d".formatted(i % files));
            }
        }
        Eventually.await("files to close", () -> server.counters().get(NodeCounter.OPEN_FILES) <= 4 + 1);
    }

    @Test
    void aTransferWhoseLocalBufferClosesLeavesTheConnectionAlone() {
        RemoteBuffer remote = pair.share(server.register(ByteBuffer.allocateDirect(SIZE), READ));
        List<CompletableFuture<Void>> gets = IntStream.range(0, 8)
                .mapToObj(_ -> connection.get(local, 0, remote, 0, SIZE / 8))
                .toList();
        local.close();

        assertThat(gets.stream().map(Nodes::failureOf))
                .allMatch(failure -> failure == null || failure instanceof GdaException);
        await(connection.get(new byte[8], remote, 0));
        assertThat(await(connection.receive(Duration.ofMillis(1)))).isNull();
    }
}
