package dev.gda.it.server;

import static dev.gda.it.server.Nodes.await;
import static dev.gda.it.server.Nodes.failureOf;
import static dev.gda.it.server.Nodes.on;
import static org.assertj.core.api.Assertions.assertThat;

import com.sun.jna.Memory;
import com.sun.jna.Pointer;
import dev.gda.api.Access;
import dev.gda.server.BufferClosedException;
import dev.gda.server.LocalBuffer;
import dev.gda.server.Node;
import dev.gda.server.RemoteBuffer;
import dev.gda.testing.ChildJvm;
import dev.gda.testing.FullMatrixOnly;
import io.netty.buffer.ByteBuf;
import io.netty.buffer.PooledByteBufAllocator;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.util.List;
import java.util.Map;
import java.util.function.LongSupplier;
import org.apache.arrow.memory.ArrowBuf;
import org.apache.arrow.memory.RootAllocator;
import org.junit.jupiter.api.Test;

/** The recipes of the manual for memory from JNA, Netty and Arrow. Arrow needs a flag, so they run in a JVM of their own. */
@FullMatrixOnly
class ForeignMemoryTest {
    private static final int BYTES = 4096;

    @Test
    void eachIsServedUntilItsArenaClosesAndThenGoesBackToItsLibrary() {
        List<String> flags = List.of("--add-opens=java.base/java.nio=ALL-UNNAMED");
        try (ChildJvm jvm = ChildJvm.start(
                flags, Map.of(), ForeignMemoryTest.class.getName(), String.join(",", Nodes.providers()))) {
            assertThat(jvm.awaitSuccess()).contains("all served");
        }
    }

    public static void main(String[] arguments) {
        for (String provider : arguments[0].split(",")) {
            try (Nodes nodes = new Nodes();
                    RootAllocator allocator = new RootAllocator()) {
                Node node = nodes.open(on(provider));
                Nodes.Pair pair = nodes.connect(nodes.listen(node), on(provider));

                Memory jna = new Memory(BYTES);
                jna.setByte(0, (byte) 1);
                Arena arena = Arena.ofShared();
                MemorySegment memory = MemorySegment.ofAddress(Pointer.nativeValue(jna))
                        .reinterpret(jna.size(), arena, _ -> jna.close());
                serve(node, pair, memory, arena, () -> jna.getByte(1));
                assertThat(jna.valid()).isFalse();

                ByteBuf netty = PooledByteBufAllocator.DEFAULT.directBuffer(BYTES, BYTES);
                netty.setByte(0, 1);
                arena = Arena.ofShared();
                memory = MemorySegment.ofBuffer(netty.nioBuffer(0, netty.capacity()))
                        .reinterpret(arena, _ -> netty.release());
                serve(node, pair, memory, arena, () -> netty.getByte(1));
                assertThat(netty.refCnt()).isZero();

                ArrowBuf arrow = allocator.buffer(BYTES);
                arrow.setByte(0, 1);
                arena = Arena.ofShared();
                memory = MemorySegment.ofAddress(arrow.memoryAddress())
                        .reinterpret(arrow.capacity(), arena, _ -> arrow.close());
                serve(node, pair, memory, arena, () -> arrow.getByte(1));
                assertThat(allocator.getAllocatedMemory()).isZero();
            }
        }
        System.out.println("all served");
    }

    private static void serve(Node node, Nodes.Pair pair, MemorySegment memory, Arena arena, LongSupplier secondByte) {
        LocalBuffer buffer = node.register(memory, Access.ALL);
        RemoteBuffer remote = pair.share(buffer);
        byte[] got = new byte[BYTES];
        await(pair.toServer().get(got, remote, 0));
        assertThat(got[0]).isOne();
        await(pair.toServer().put(remote, 1, MemorySegment.ofArray(new byte[] {42})));
        assertThat(secondByte.getAsLong()).isEqualTo(42);

        buffer.close();
        arena.close();

        assertThat(failureOf(pair.toServer().get(got, remote, 0))).isInstanceOf(BufferClosedException.class);
    }
}
