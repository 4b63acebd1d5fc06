package dev.gda.server;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.gda.api.Access;
import dev.gda.api.Capabilities;
import dev.gda.api.Device;
import dev.gda.api.GdaException;
import dev.gda.api.Settings;
import dev.gda.api.SharedMemory;
import dev.gda.mux.Providers;
import dev.gda.server.memory.BufferTable;
import dev.gda.server.memory.SegmentMemory;
import dev.gda.server.observe.Tally;
import dev.gda.testing.Eventually;
import java.lang.reflect.InvocationHandler;
import java.lang.reflect.Proxy;
import java.nio.ByteBuffer;
import java.nio.channels.Pipe;
import java.util.concurrent.FutureTask;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;

class LocalBufferTest {
    private static final long NODE = 1;
    private static final Settings SHM = Settings.builder().provider("shm").build();

    @Test
    void aRefusedRegistrationDoesNotUseUpTheAtomicRight() {
        try (Device shm = Providers.load().open(SHM);
                LocalBuffer buffer = allocate()) {
            Device nic = nicThatRefusesOnce(shm);
            assertThatThrownBy(() -> buffer.memory.on(nic)).hasMessage("Cannot pin");
            assertThat(buffer.memory.on(nic).rights()).isEqualTo(Access.ALL);
            assertThat(buffer.memory.rightsThrough(shm, buffer.memory.on(shm)))
                    .containsExactlyInAnyOrder(Access.READ, Access.WRITE);
        }
    }

    @Test
    void aCloseThatThrowsChangesNothingAndCanBeRepeated() throws Exception {
        Pipe pipe = Pipe.open();
        try (Device shm = Providers.load().open(SHM);
                Pipe.SourceChannel source = pipe.source();
                Pipe.SinkChannel sink = pipe.sink()) {
            LocalBuffer buffer = allocate();
            int key = buffer.memory.on(shm).key();
            FutureTask<Integer> read =
                    new FutureTask<>(() -> source.read(buffer.segment().asByteBuffer()));
            Thread reader = Thread.ofPlatform().start(read);
            Eventually.await(
                    "the read",
                    () -> Stream.of(reader.getStackTrace())
                            .anyMatch(frame -> frame.getMethodName().equals("read0")));
            assertThatThrownBy(buffer::close).isInstanceOf(IllegalStateException.class);
            assertThat(buffer.memory.on(shm).key()).isEqualTo(key);

            sink.write(ByteBuffer.allocate(1));
            read.get();
            buffer.close();
            assertThat(buffer.segment().scope().isAlive()).isFalse();
        }
    }

    private static LocalBuffer allocate() {
        SharedMemory memory = SharedMemory.allocate(4096);
        return new LocalBuffer(
                new SegmentMemory(new BufferTable<>(NODE, new Tally(null)), memory.segment(), Access.ALL, memory));
    }

    private static Device nicThatRefusesOnce(Device real) {
        AtomicBoolean refused = new AtomicBoolean();
        InvocationHandler calls = (_, method, arguments) -> {
            if (method.getName().equals("capabilities")) {
                return Capabilities.of(8, 4096, Capabilities.Atomics.DEVICE);
            }
            if (method.getName().equals("register") && !refused.getAndSet(true)) {
                throw new GdaException("Cannot pin");
            }
            // Another hash than the real device's keeps the two apart in a map.
            return method.getName().equals("hashCode") ? ~real.hashCode() : method.invoke(real, arguments);
        };
        return (Device) Proxy.newProxyInstance(Device.class.getClassLoader(), new Class<?>[] {Device.class}, calls);
    }
}
