package dev.gda.it.memory;

import static java.lang.foreign.ValueLayout.JAVA_BYTE;
import static java.nio.file.StandardOpenOption.CREATE;
import static java.nio.file.StandardOpenOption.READ;
import static java.nio.file.StandardOpenOption.WRITE;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatIllegalArgumentException;
import static org.assertj.core.api.Assertions.assertThatIllegalStateException;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.gda.api.Access;
import dev.gda.api.Device;
import dev.gda.api.GdaException;
import dev.gda.api.Region;
import dev.gda.gin.Gin;
import dev.gda.gin.GinContext;
import dev.gda.gin.Window;
import dev.gda.server.Connection;
import dev.gda.server.LocalBuffer;
import dev.gda.server.Node;
import dev.gda.server.RemoteBuffer;
import dev.gda.shmem.Shmem;
import dev.gda.testing.Eventually;
import dev.gda.testing.Matrix;
import java.io.IOException;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.lang.ref.WeakReference;
import java.nio.ByteBuffer;
import java.nio.channels.FileChannel;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.MethodSource;

/** Memory whose arena closes while it is registered is not written, and shows no peer what lies there afterwards. */
class ClosedArenaTest {
    private static final int BYTES = DevicePair.BYTES;
    private static final int ROUNDS = Matrix.pick(2, 10);
    private static final byte OWN = 1;
    private static final byte STRANGERS = 7;

    /** Memory that goes to a stranger when its arena closes, and can still be looked at then. */
    @SuppressWarnings("restricted")
    private record Recycled(Arena arena, MemorySegment memory, MemorySegment afterwards) {
        static Recycled allocate() {
            Arena arena = Arena.ofShared();
            MemorySegment all = Arena.ofAuto().allocate(BYTES, Long.BYTES).fill(OWN);
            return new Recycled(arena, all.reinterpret(arena, _ -> all.fill(STRANGERS)), all);
        }

        void assertUntouched() {
            assertThat(DevicePair.count(afterwards, STRANGERS)).isEqualTo(BYTES);
        }
    }

    @ParameterizedTest
    @MethodSource(Transport.EACH)
    void everyKindOfMemoryIsDeregistered(Transport transport, @TempDir Path folder) throws IOException {
        try (DevicePair pair = new DevicePair(transport);
                FileChannel file = FileChannel.open(folder.resolve("file"), CREATE, READ, WRITE)) {
            Arena arena = Arena.ofShared();
            List<Region> regions = new ArrayList<>();
            List<DevicePair.Ends> ends = new ArrayList<>();
            for (MemorySegment memory : List.of(
                    arena.allocate(4096, 8),
                    MemorySegment.ofBuffer(arena.allocate(4096, 8).asByteBuffer()),
                    file.map(FileChannel.MapMode.READ_WRITE, 0, 4096, arena))) {
                regions.add(pair.target.register(memory, Access.ALL));
                ends.add(pair.to(regions.getLast()));
                regions.add(pair.origin.register(memory, Access.NONE));
                ends.add(pair.from(regions.getLast()));
            }
            ends.forEach(each -> pair.run(queue -> each.get(queue, 4096)));
            arena.close();
            for (DevicePair.Ends each : ends) {
                pair.assertFails(queue -> each.get(queue, 4096));
                pair.assertFails(queue -> each.put(queue, 4096));
                pair.assertFails(each::compareSwap);
            }
            for (Region region : regions) {
                assertThatIllegalStateException().isThrownBy(region::key).withMessageContaining("freed");
                region.close();
            }
        }
    }

    @ParameterizedTest
    @MethodSource(Transport.EACH)
    void underTrafficOnEitherSide(Transport transport) {
        try (DevicePair pair = new DevicePair(transport)) {
            for (int round = 0; round < 4 * ROUNDS; round++) {
                Recycled recycled = Recycled.allocate();
                DevicePair.Ends ends = round % 2 == 0
                        ? pair.to(pair.target.register(recycled.memory, Access.ALL))
                        : pair.from(pair.origin.register(recycled.memory, Access.NONE));
                boolean puts = round % 4 < 2;
                pair.endUnderTraffic(
                        queue -> {
                            for (int i = 0; i < 4; i++) {
                                if (puts) {
                                    ends.put(queue, BYTES);
                                } else {
                                    ends.get(queue, BYTES);
                                }
                            }
                        },
                        recycled.arena::close);
                recycled.assertUntouched();
                assertThat(DevicePair.count(pair.local.segment(), STRANGERS)).isZero();
                assertThat(DevicePair.count(pair.exposed.segment(), STRANGERS)).isZero();
            }
        }
    }

    @ParameterizedTest
    @MethodSource(Transport.EACH)
    void aConfinedArenaIsRefusedWithTheCure(Transport transport) {
        try (Device device = transport.open();
                Arena confined = Arena.ofConfined()) {
            assertThatIllegalArgumentException()
                    .isThrownBy(() -> device.register(confined.allocate(8), Access.NONE))
                    .withMessageContaining("Arena.ofShared()");
        }
    }

    @ParameterizedTest
    @MethodSource(Transport.EACH)
    void theCollectorFreesADirectBufferOnlyOnceItIsDeregistered(Transport transport) {
        try (DevicePair pair = new DevicePair(transport)) {
            ByteBuffer buffer = ByteBuffer.allocateDirect(BYTES);
            WeakReference<ByteBuffer> reference = new WeakReference<>(buffer);
            Region region = pair.target.register(MemorySegment.ofBuffer(buffer).fill(OWN), Access.ALL);
            DevicePair.Ends ends = pair.to(region);
            buffer = null;
            region = null;
            System.gc();
            assertThat(reference.refersTo(null)).isFalse();
            pair.run(queue -> ends.get(queue, BYTES));
            assertThat(DevicePair.count(pair.local.segment(), OWN)).isEqualTo(BYTES);
        }
    }

    @ParameterizedTest
    @MethodSource(Transport.EACH)
    void aWindowWhoseOwnerLeavesItsArena(Transport transport) {
        Recycled recycled = Recycled.allocate();
        assertThatThrownBy(() -> Gin.launch(2, transport.settings(), gin -> {
                    GinContext context = gin.createContext();
                    Window source = gin.allocate(BYTES);
                    Window window = gin.register(
                            gin.rank() == 1 ? recycled.memory : Arena.ofAuto().allocate(BYTES));
                    while (gin.rank() == 0) {
                        context.put(1, window, 0, source, 0, BYTES);
                        context.quiet();
                    }
                    Eventually.await("a put", () -> recycled.memory.get(JAVA_BYTE, 0) == 0);
                    recycled.arena.close();
                    context.barrier();
                }))
                .isInstanceOf(GdaException.class);
        recycled.assertUntouched();
    }

    @ParameterizedTest
    @MethodSource(Transport.EACH)
    void aShmemBufferWithGetsInFlight(Transport transport) {
        Recycled recycled = Recycled.allocate();
        try {
            Shmem.launch(2, transport.settings(), shmem -> {
                MemorySegment block = shmem.malloc(BYTES);
                if (shmem.myPe() == 0) {
                    var _ = shmem.register(recycled.memory);
                    for (int i = 0; i < 16; i++) {
                        shmem.getNbi(recycled.memory, block, 1);
                    }
                    recycled.arena.close();
                }
                shmem.barrierAll();
            });
        } catch (GdaException | IllegalStateException getsThatWereCutOff) {
            assertThat(recycled.arena.scope().isAlive()).isFalse();
        }
        recycled.assertUntouched();
    }

    @ParameterizedTest
    @MethodSource(Transport.EACH)
    void aNodesBuffer(Transport transport) {
        String secret = "a secret for these tests only";
        Recycled recycled = Recycled.allocate();
        try (Node server = Node.open(secret, transport.settings());
                Node client = Node.open(secret, transport.settings())) {
            LocalBuffer served = server.register(recycled.memory, Access.ALL);
            Connection connection = client.connect(
                            server.listen(Node.address("127.0.0.1:0"), peer -> peer.send(peer.describe(served))))
                    .join();
            RemoteBuffer remote = connection.importBuffer(connection.receive().join());
            LocalBuffer local = client.allocate(BYTES, Access.NONE);
            connection.get(local, 0, remote, 0, BYTES).join();
            recycled.arena.close();
            assertThatThrownBy(() -> connection.get(local, 0, remote, 0, BYTES).join())
                    .hasCauseInstanceOf(GdaException.class);
            assertThat(DevicePair.count(local.segment(), STRANGERS)).isZero();
        }
    }
}
