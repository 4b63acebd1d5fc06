package dev.gda.it.memory;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatIllegalStateException;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.gda.api.Access;
import dev.gda.api.Region;
import dev.gda.api.SharedMemory;
import dev.gda.api.os.Threads;
import dev.gda.testing.Eventually;
import dev.gda.testing.FullMatrixOnly;
import dev.gda.testing.Resources;
import java.io.IOException;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.nio.channels.Pipe;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;

/** Memory that is in channel I/O cannot be freed. A close that says so has changed nothing. */
class BusyMemoryTest {
    /** Each refusal takes two seconds, so they run side by side. */
    @Test
    void aCloseThatThrowsCanBeRepeated() throws Exception {
        try (DevicePair pair = new DevicePair(Transport.SHM)) {
            SharedMemory memory = SharedMemory.allocate(DevicePair.BYTES);
            Region part = pair.target.register(memory, 0, 4096, Access.ALL);
            Region owned = pair.target.allocate(4096);
            List<DevicePair.Ends> ends = List.of(pair.to(part), pair.to(owned), pair.from(pair.local));
            List<Runnable> closes = List.of(memory::close, owned::close, pair.remote::close);
            List<BlockedRead> reads = Stream.of(memory.segment(), owned.segment(), pair.remote.mapped())
                    .map(BlockedRead::into)
                    .toList();
            closes.stream()
                    .map(close -> CompletableFuture.runAsync(close, Thread::startVirtualThread))
                    .toList()
                    .forEach(closing -> assertThatThrownBy(closing::join).hasMessageContaining("using in I/O"));
            ends.forEach(each -> pair.run(queue -> each.put(queue, 4096)));
            assertThat(List.of(part.descriptor(), owned.descriptor())).doesNotContainNull();

            reads.forEach(BlockedRead::close);
            closes.forEach(Runnable::run);
            ends.forEach(each -> pair.assertFails(queue -> each.put(queue, 4096)));
            assertThatIllegalStateException().isThrownBy(part::key);
        }
    }

    @FullMatrixOnly
    @Test
    void aDeviceClosesAndFreesTheMemoryOnceTheIoHasEnded() {
        Transport.SHM.open().close();
        BlockedRead.into(Arena.ofAuto().allocate(8)).close(); // the JDK keeps a socket for closing channels
        Resources before = Resources.settled();
        DevicePair pair = new DevicePair(Transport.SHM);
        MemorySegment memory = pair.local.segment();
        try (var _ = BlockedRead.into(memory);
                var _ = BlockedRead.into(pair.remote.mapped())) {
            pair.close();
            assertThatIllegalStateException().isThrownBy(pair.local::key);
            assertThat(memory.scope().isAlive()).isTrue();
        }
        Eventually.await("the memory to be freed", () -> !memory.scope().isAlive());
        before.assertRestored();
    }

    private record BlockedRead(Thread reader) implements AutoCloseable {
        static BlockedRead into(MemorySegment memory) {
            Thread reader = Thread.ofPlatform().daemon().start(() -> {
                try {
                    Pipe pipe = Pipe.open();
                    try (var _ = pipe.sink()) {
                        pipe.source().read(memory.asByteBuffer());
                    }
                } catch (IOException interrupted) {
                    // That closes the source.
                }
            });
            Eventually.await(
                    "the read to block",
                    () -> Stream.of(reader.getStackTrace())
                            .anyMatch(frame -> frame.getMethodName().equals("read0")));
            return new BlockedRead(reader);
        }

        @Override
        public void close() {
            reader.interrupt();
            Threads.join(reader);
        }
    }
}
