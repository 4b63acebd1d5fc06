package dev.gda.it.server;

import static dev.gda.it.server.Nodes.await;
import static dev.gda.it.server.Nodes.failureOf;
import static dev.gda.it.server.Nodes.on;
import static java.lang.foreign.ValueLayout.JAVA_LONG;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatIllegalStateException;

import dev.gda.api.Access;
import dev.gda.api.Settings;
import dev.gda.gpu.Gpu;
import dev.gda.gpu.GpuBuffer;
import dev.gda.gpu.GpuGraph;
import dev.gda.gpu.GpuProgram;
import dev.gda.gpu.GpuStream;
import dev.gda.gpu.PinnedMemory;
import dev.gda.server.BufferClosedException;
import dev.gda.server.Connection;
import dev.gda.server.GpuNode;
import dev.gda.server.LocalBuffer;
import dev.gda.server.Node;
import dev.gda.server.RemoteBuffer;
import dev.gda.server.Transfer;
import dev.gda.sim.Simulation;
import dev.gda.testing.ChildJvm;
import dev.gda.testing.FakeGpu;
import dev.gda.testing.FullMatrixOnly;
import dev.gda.testing.Matrix;
import java.lang.foreign.MemorySegment;
import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.HexFormat;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.TimeoutException;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.MethodSource;

/** GPU memory in a node, on a real GPU if there is one, and otherwise on the stand-in driver. */
class GpuNodeTest {
    private static final int SIZE = 640 << 10;
    private static final int PAGE = 40 << 10;
    private static final String NO_GPUDIRECT = "no GPUDirect";
    private static final String BLOCKED = "NICs that register GPU memory and do not reach it";
    private static final String KERNELS = """
            #include <gda/platform.h>
            extern "C" __global__ void storeOnceTold(const gda::u64* told, gda::u64* word) {
                while (gda::loadAcquire(told) == 0) gda::backOff();
                *word = *told;
            }
            """;

    private final Nodes nodes = new Nodes();
    private final List<Gpu> gpus = new ArrayList<>();
    private FakeGpu driver;

    static List<String> ways() {
        List<String> ways = new ArrayList<>(Nodes.providers());
        ways.addAll(Matrix.pick(List.<String>of(), List.of(NO_GPUDIRECT, BLOCKED)));
        return ways;
    }

    /** With none, the driver does each copy. */
    static List<String> copyBlocks() {
        return Matrix.pick(List.of("2"), List.of("2", "0"));
    }

    @AfterEach
    void everythingIsGivenBack() {
        nodes.close();
        gpus.forEach(Gpu::close);
        System.clearProperty("gda.gpu.copy.blocks");
        if (driver != null) {
            driver.close();
            assertThat(driver.openThings()).isZero();
        }
    }

    @ParameterizedTest
    @MethodSource("ways")
    void pagesMoveWithGpuMemoryOnEitherSide(String way) {
        Gpu gpu = openGpu();
        Node server = nodes.open(settings(way));
        Nodes.Pair pair = nodes.connect(nodes.listen(server), settings(way));
        Connection connection = pair.toServer();
        int[] here = Nodes.shuffled(SIZE / PAGE, 1);
        int[] there = Nodes.shuffled(SIZE / PAGE, 2);
        long seed = 0;

        for (String places : List.of("gpu gpu", "gpu host", "gpu user", "host gpu")) {
            Place local = Place.of(places.split(" ")[0], pair.client(), gpu);
            Place served = Place.of(places.split(" ")[1], server, gpu);
            RemoteBuffer remote = pair.share(served.buffer);

            served.fill(++seed << 32);
            await(connection.get(local.buffer, remote, Transfer.pages(PAGE, here, there)));
            Nodes.assertPages(PAGE, local.contents(), here, served.contents(), there);

            local.fill(++seed << 32);
            connection.put(
                    remote, local.buffer, Transfer.pages(PAGE, there, here).notifying(new byte[0]));
            await(pair.toClient().receive());
            Nodes.assertPages(PAGE, local.contents(), here, served.contents(), there);

            long[] word = new long[1];
            await(connection.get(MemorySegment.ofArray(word), remote, 8));
            assertThat(word[0]).isEqualTo(served.contents().get(JAVA_LONG, 8));

            served.buffer.close();
            assertThat(failureOf(connection.get(local.buffer, 0, remote, 0, SIZE)))
                    .isInstanceOf(BufferClosedException.class);
        }
    }

    @ParameterizedTest
    @MethodSource("ways")
    void aTransferWaitsForTheStreamAndTheStreamForIt(String way) {
        Gpu gpu = openGpu();
        Node server = nodes.open(settings(way));
        Nodes.Pair pair = nodes.connect(nodes.listen(server), settings(way));
        Place served = Place.of("gpu", server, gpu);
        served.fill(1000);

        assertOrdered(gpu, pair.client(), pair.toServer(), pair.share(served.buffer));
    }

    /** Pieces that fill the driver's pinned stage several times, and one that is longer than it. */
    @Test
    void aLongListGoesBetweenReadOnlyHostMemoryAndAGpu() {
        Gpu gpu = openGpu();
        Node server = nodes.open(on("shm"));
        Nodes.Pair pair = nodes.connect(nodes.listen(server), on("shm"));
        long[] lengths = {700_001, 3, 400_000, 1_500_000, 9};
        long[] packed = {0, 700_001, 700_004, 1_100_004, 2_600_004};
        long[] spread = {3_000_000, 5, 2_000_000, 100, 4_000_000};
        LocalBuffer served = server.allocate(4 << 20, Set.of(Access.READ));
        MemorySegment expected = Nodes.fill(served.segment(), 1L << 40);
        LocalBuffer onGpu = GpuNode.of(pair.client(), gpu).register(gpu.allocate(4 << 20), Access.ALL);
        await(pair.toServer().get(onGpu, pair.share(served), Transfer.of(spread, packed, lengths)));

        LocalBuffer back = server.allocate(2_600_013, Access.NONE);
        await(pair.toClient()
                .get(back, pair.toClient().importBuffer(onGpu.descriptor()), Transfer.of(packed, spread, lengths)));
        assertThat(back.segment().mismatch(expected.asSlice(0, back.size()))).isEqualTo(-1);
    }

    /** More lists than the kernel has slots for, one of them longer than a slot, with plain copies in between. */
    @Test
    void listsThatAreOutstandingTogetherTakeEffectInOrder() {
        Gpu gpu = openGpu();
        Node server = nodes.open(on("shm"));
        Nodes.Pair pair = nodes.connect(nodes.listen(server), on("shm"));
        Connection connection = pair.toServer();
        Place local = Place.of("gpu", pair.client(), gpu);
        Place served = Place.of("gpu", server, gpu);
        RemoteBuffer remote = pair.share(served.buffer);
        local.fill(1L << 32);
        served.fill(2L << 32);
        MemorySegment here = local.contents();
        MemorySegment there = served.contents();
        List<CompletableFuture<Void>> transfers = new ArrayList<>();
        for (int round = 0; round < 12; round++) {
            int page = round == 5 ? 8 : round % 2 == 0 ? 4096 : PAGE;
            int[] to = Arrays.copyOf(Nodes.shuffled(SIZE / page, round), SIZE / page / 3);
            int[] from = Arrays.copyOf(Nodes.shuffled(SIZE / page, ~round), to.length);
            boolean isPut = round % 3 > 0;
            Transfer list = Transfer.pages(page, to, from);
            transfers.add(
                    isPut ? connection.put(remote, local.buffer, list) : connection.get(local.buffer, remote, list));
            for (int i = 0; i < to.length; i++) {
                MemorySegment.copy(
                        isPut ? here : there, (long) from[i] * page, isPut ? there : here, (long) to[i] * page, page);
            }
            if (round == 10) {
                transfers.add(connection.put(remote, 8, local.buffer, 0, SIZE / 2));
                MemorySegment.copy(here, 0, there, 8, SIZE / 2);
            }
        }
        transfers.forEach(Nodes::await);
        assertThat(local.contents().mismatch(here)).isEqualTo(-1);
        assertThat(served.contents().mismatch(there)).isEqualTo(-1);
    }

    @Test
    @FullMatrixOnly
    void soItDoesBetweenProcesses() {
        Gpu gpu = openGpu();
        Map<String, String> environment = driver == null ? Map.of() : driver.environment();
        try (ChildJvm peer = ChildJvm.start(List.of(), environment, Server.class.getName())) {
            String[] told = peer.expect("serving").split(" ");
            Node client = nodes.open(on("shm"));
            Connection connection = await(client.connect(Node.address("127.0.0.1:" + told[0])));

            assertOrdered(
                    gpu,
                    client,
                    connection,
                    connection.importBuffer(HexFormat.of().parseHex(told[1])));
        }
    }

    /** The GPU stalls while the owner closes the buffer and uses its memory again. Two gets are outstanding. */
    @ParameterizedTest
    @MethodSource("copyBlocks")
    void aGetThatACloseOvertakesLeavesNoLaterData(String copyBlocks) {
        driver = FakeGpu.install();
        System.setProperty("gda.gpu.copy.blocks", copyBlocks);
        gpus.add(Gpu.open(0));
        Gpu gpu = gpus.getLast();
        try (ChildJvm owner = ChildJvm.start(List.of(), driver.environment(), Evictor.class.getName())) {
            Node client = nodes.open(on("shm"));
            Connection connection = await(client.connect(Node.address("127.0.0.1:" + owner.expect("listening"))));
            Transfer[] singles = {Transfer.of(PAGE, 0, 2 * PAGE), Transfer.of(5 * PAGE, 8, PAGE)};
            Transfer[] lists = {
                Transfer.pages(PAGE, new int[] {2, 1}, new int[] {0, 7}),
                Transfer.of(new long[] {5 * PAGE + 8, 5 * PAGE}, new long[] {8, 0}, new long[] {PAGE - 8, 8})
            };
            for (String places : List.of("gpu gpu", "gpu host", "host gpu")) {
                for (Transfer[] gets : List.of(singles, lists)) {
                    Place local = Place.of(places.split(" ")[0], client, gpu);
                    owner.send(places.split(" ")[1]);
                    RemoteBuffer remote = connection.importBuffer(HexFormat.of().parseHex(owner.expect("serving")));
                    await(connection.get(local.buffer, 0, remote, 0, 8));
                    local.fill(1);
                    MemorySegment before =
                            MemorySegment.ofArray(local.contents().toArray(JAVA_LONG));
                    CompletableFuture<List<CompletableFuture<Void>>> started = new CompletableFuture<>();

                    driver.stall(
                            () -> started.completeAsync(() -> Arrays.stream(gets)
                                    .map(get -> connection.get(local.buffer, remote, get))
                                    .toList()),
                            () -> {
                                owner.send("evict");
                                owner.expect("evicted");
                            });

                    for (CompletableFuture<Void> get : await(started)) {
                        assertThat(failureOf(get)).as(places).isInstanceOf(BufferClosedException.class);
                    }
                    MemorySegment after = local.contents();
                    // The second get is wiped too, unless it had not started.
                    before.asSlice(PAGE, 2 * PAGE).fill((byte) 0);
                    if (after.get(JAVA_LONG, 5 * PAGE) == 0) {
                        before.asSlice(5 * PAGE, PAGE).fill((byte) 0);
                    }
                    assertThat(after.mismatch(before))
                            .as("%s, %s", places, gets[0])
                            .isEqualTo(-1);
                }
            }
        }
    }

    @Test
    @FullMatrixOnly
    void aStreamGoesOnAfterAFailureALimitOrTheNodesClose() {
        Gpu gpu = openGpu();
        Node node = nodes.open(on("shm"));
        GpuNode onGpu = GpuNode.of(node, gpu);
        GpuProgram program = gpu.compile(KERNELS);
        GpuStream stream = gpu.createStream();
        PinnedMemory told = gpu.allocatePinned(8);
        LocalBuffer buffer = onGpu.register(gpu.allocate(8), Access.NONE);
        assertThatIllegalStateException().isThrownBy(buffer::segment);

        assertThat(failureOf(onGpu.onStream(stream, () -> {
                    throw new IllegalArgumentException("thrown on purpose");
                })))
                .hasMessageContaining("on purpose");
        assertThat(GpuNode.of(node, gpu)).isSameAs(onGpu);
        GpuBuffer other = gpu.allocate(8);
        GpuBuffer source = gpu.allocate(8);
        GpuGraph graph = stream.capture(() -> {
            assertThatIllegalStateException()
                    .isThrownBy(() -> onGpu.onStream(stream, CompletableFuture<Void>::new))
                    .withMessageContaining("A graph cannot hold a transfer");
            stream.copy(other, source);
        });
        graph.close();

        stream.launch(program.kernel("storeOnceTold"), 1, 1, told, told);
        assertThat(failureOf(
                        onGpu.onStream(stream, CompletableFuture<Void>::new).orTimeout(1, TimeUnit.MILLISECONDS)))
                .isInstanceOf(TimeoutException.class);
        CompletableFuture<Void> unreached = onGpu.onStream(stream, CompletableFuture::new);
        node.close();
        assertThat(failureOf(unreached)).hasMessageContaining("closed");

        told.segment().set(JAVA_LONG, 0, 1);
        stream.synchronize();
    }

    @Test
    @FullMatrixOnly
    void gpuMemoryKeepsToItsNearestNicUntilThatIsLost() {
        Simulation shape = Simulation.server(Simulation.Family.MLX5).nics(4).gpus(4);
        driver = FakeGpu.install(shape.gpuAddresses());
        gpus.addAll(List.of(Gpu.open(0), Gpu.open(3)));
        Node server = nodes.open(shape.onHost("gpu-server").settings().toBuilder());
        Nodes.Pair pair = nodes.connect(nodes.listen(server), shape.onHost("gpu-client").settings().toBuilder());
        Place local = Place.of("gpu", pair.client(), gpus.get(0));
        Place served = Place.of("gpu", server, gpus.get(1));
        RemoteBuffer remote = pair.share(served.buffer);
        served.fill(5);
        List<Integer> arrivals = arrivals(() -> await(pair.toServer().get(local.buffer, 0, remote, 0, SIZE)));

        assertThat(local.contents().mismatch(served.contents())).isEqualTo(-1);
        assertThat(pair.toServer().bytesByDevice()).containsEntry("sim3", (long) SIZE);
        assertThat(arrivals).as("the server's NICs that carried it").containsExactly(0);

        try (var _ = Simulation.cutCable("gpu-client", 3)) {
            served.fill(6);
            await(pair.toServer().get(local.buffer, 0, remote, 0, SIZE));
            assertThat(local.contents().mismatch(served.contents())).isEqualTo(-1);
        }
    }

    private static List<Integer> arrivals(Runnable transfer) {
        var before = Simulation.traffic();
        transfer.run();
        return Simulation.traffic().stream()
                .filter(flow -> flow.peerHost().equals("gpu-server") && flow.bytes() >= PAGE && !before.contains(flow))
                .map(flow -> flow.peerNic())
                .toList();
    }

    /** The peer's words count from 1000. A kernel makes what is put, and a copy takes what was got; the host only starts them. */
    private static void assertOrdered(Gpu gpu, Node node, Connection connection, RemoteBuffer remote) {
        GpuNode onGpu = GpuNode.of(node, gpu);
        GpuProgram program = gpu.compile(KERNELS);
        GpuStream stream = gpu.createStream();
        PinnedMemory told = gpu.allocatePinned(8);
        GpuBuffer memory = gpu.allocate(32);
        GpuBuffer result = gpu.allocate(32);
        LocalBuffer local = onGpu.register(memory, Access.NONE);
        Transfer crossed = Transfer.pages(8, new int[] {1, 2, 3}, new int[] {0, 9, 5});

        stream.launch(program.kernel("storeOnceTold"), 1, 1, told, memory);
        CompletableFuture<Void> put = onGpu.onStream(stream, () -> connection.put(remote, 0, local, 0, 8));
        CompletableFuture<Void> get = onGpu.onStream(stream, () -> connection.get(local, remote, crossed));
        stream.copy(result, memory);
        await(connection.get(new byte[8], remote, 0));
        assertThat(List.of(put, get)).noneMatch(CompletableFuture::isDone);
        told.segment().set(JAVA_LONG, 0, 42);
        stream.synchronize();

        long[] words = new long[4];
        result.copyTo(MemorySegment.ofArray(words));
        assertThat(words).containsExactly(42, 42, 1009, 1005);
        await(get);
    }

    private Gpu openGpu() {
        if (Gpu.obstacle() != null) {
            driver = FakeGpu.install();
            System.setProperty("gda.gpu.copy.blocks", "2"); // it is so small that it would get no copy kernel
        }
        gpus.add(Gpu.open(0));
        return gpus.getLast();
    }

    private static Settings.Builder settings(String way) {
        if (way.equals(BLOCKED)) {
            return Simulation.of(Simulation.Family.MLX5).gpusBlocked(0).settings().toBuilder();
        }
        return way.equals(NO_GPUDIRECT)
                ? Simulation.of(Simulation.Family.MLX5).withoutGpuDirect().settings().toBuilder()
                : way.startsWith("sim") ? on(way).set("sim.gpu.held", "on").set("gpu.flush", "on") : on(way);
    }

    /** A buffer on the GPU, in the node's host memory, or in the user's. */
    private record Place(LocalBuffer buffer, GpuBuffer onGpu) {
        static Place of(String where, Node node, Gpu gpu) {
            GpuBuffer memory = where.equals("gpu") ? gpu.allocate(SIZE) : null;
            return new Place(
                    switch (where) {
                        case "gpu" -> GpuNode.of(node, gpu).register(memory, Access.ALL);
                        case "host" -> node.allocate(SIZE, Access.ALL);
                        default -> node.register(ByteBuffer.allocateDirect(SIZE), Access.ALL);
                    },
                    memory);
        }

        void fill(long seed) {
            if (onGpu == null) {
                Nodes.fill(buffer.segment(), seed);
            } else {
                onGpu.copyFrom(Nodes.fill(MemorySegment.ofArray(new long[SIZE / 8]), seed));
            }
        }

        MemorySegment contents() {
            if (onGpu == null) {
                return buffer.segment();
            }
            MemorySegment copy = MemorySegment.ofArray(new long[SIZE / 8]);
            onGpu.copyTo(copy);
            return copy;
        }
    }

    /** Serves a buffer of the kind that it is told, and on the next line closes it and fills its memory anew. */
    static final class Evictor {
        public static void main(String[] arguments) {
            Node node = Node.open(Nodes.SECRET, on("shm").build());
            Gpu gpu = Gpu.open(0);
            IO.println("listening " + node.listen(Nodes.ANY_PORT, _ -> {}).getPort());
            for (String where; (where = IO.readln()) != null; ) {
                Place served = Place.of(where, node, gpu);
                served.fill(1L << 32);
                IO.println("serving " + HexFormat.of().formatHex(served.buffer.descriptor()));
                IO.readln();
                served.buffer.close();
                (served.onGpu == null ? Place.of(where, node, gpu) : served).fill(2L << 32);
                IO.println("evicted now");
            }
        }
    }

    static final class Server {
        public static void main(String[] arguments) {
            Node node = Node.open(Nodes.SECRET, on("shm").build());
            Place served = Place.of("gpu", node, Gpu.open(0));
            served.fill(1000);
            IO.println("serving " + node.listen(Nodes.ANY_PORT, _ -> {}).getPort() + " "
                    + HexFormat.of().formatHex(served.buffer.descriptor()));
            IO.readln();
        }
    }
}
