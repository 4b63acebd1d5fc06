package dev.gda.it.memory;

import static java.lang.foreign.ValueLayout.JAVA_LONG;
import static java.nio.file.StandardOpenOption.READ;
import static java.nio.file.StandardOpenOption.WRITE;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.gda.api.Access;
import dev.gda.api.Device;
import dev.gda.api.GdaException;
import dev.gda.api.Region;
import dev.gda.api.SharedMemory;
import dev.gda.gin.Gin;
import dev.gda.gin.GinContext;
import dev.gda.gin.Window;
import dev.gda.testing.Matrix;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.nio.channels.FileChannel;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Arrays;
import java.util.List;
import java.util.Set;
import java.util.function.Function;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.MethodSource;

/** An operation past the end of a registered file fails its queue pair, and no other, whichever thread carries it out. */
class ShrunkFileTest {
    private static final int KEPT = DevicePair.BYTES;
    private static final int PAGE = 4096;
    private static final byte DATA = 5;

    @TempDir
    private Path folder;

    /** Who has mapped a file. */
    enum Mapper {
        CHANNEL,
        CHANNEL_AND_UNLINKED,
        OWN_MMAP,
        LIBRARY;

        @SuppressWarnings("restricted")
        Function<Device, Region> map(Path path, FileChannel file, Arena arena) throws IOException {
            long bytes = file.size();
            if (this == LIBRARY) {
                SharedMemory memory = SharedMemory.map(path);
                var _ = MemorySegment.NULL.reinterpret(arena, _ -> memory.close());
                return device -> device.register(memory, 0, bytes, Set.of(Access.READ));
            }
            MemorySegment mapped = file.map(FileChannel.MapMode.READ_WRITE, 0, bytes, arena);
            if (this == CHANNEL_AND_UNLINKED) {
                Files.delete(path);
            }
            // To the JDK, this is what a mapping that it did not make looks like.
            MemorySegment plain = MemorySegment.ofAddress(mapped.address()).reinterpret(bytes, arena, null);
            return device -> device.register(this == OWN_MMAP ? plain : mapped, Access.ALL);
        }
    }

    @ParameterizedTest
    @MethodSource(Transport.EACH)
    void onEitherSide(Transport transport) throws IOException {
        try (Arena arena = Arena.ofShared();
                FileChannel file = create(2 * KEPT);
                DevicePair pair = new DevicePair(transport)) {
            MemorySegment mapped = file.map(FileChannel.MapMode.READ_WRITE, 0, 2 * KEPT, arena);
            DevicePair.Ends remoteFile = pair.to(pair.target.register(mapped, Access.ALL));
            DevicePair.Ends localFile = pair.from(pair.origin.register(mapped, Access.NONE));
            file.truncate(KEPT);
            for (DevicePair.Ends ends : List.of(localFile.plus(KEPT, 0), remoteFile.plus(0, KEPT))) {
                for (long bytes : new long[] {8, 100, 6000, KEPT}) {
                    pair.assertFails(queue -> ends.put(queue, bytes));
                    pair.assertFails(queue -> ends.get(queue, bytes));
                }
                pair.assertFails(ends::fetchAdd);
                pair.assertFails(ends::compareSwap);
            }
            for (long bytes : new long[] {4, 8, 100, KEPT}) {
                pair.local.segment().fill((byte) (bytes + 1));
                pair.run(queue -> {
                    remoteFile.put(queue, bytes);
                    queue.quiet();
                    localFile.put(queue, bytes);
                });
                assertThat(DevicePair.count(pair.exposed.segment(), (byte) (bytes + 1)))
                        .isEqualTo(bytes);
            }
            pair.exposed.segment().set(JAVA_LONG, 0, 42);
            pair.run(localFile::fetchAdd);
            assertThat(mapped.get(JAVA_LONG, 0)).isEqualTo(42);
        }
    }

    @ParameterizedTest
    @MethodSource(Transport.EACH)
    void withinTheLastPage(Transport transport) throws IOException {
        try (DevicePair pair = new DevicePair(transport)) {
            for (Mapper mapper : Mapper.values()) {
                try (Arena arena = Arena.ofShared();
                        FileChannel file = create(4 * PAGE)) {
                    Function<Device, Region> register = mapper.map(folder.resolve("file"), file, arena);
                    Region served = register.apply(pair.target);
                    assertThat(served.rights()).contains(Access.READ).doesNotContain(Access.ATOMIC);
                    DevicePair.Ends remoteFile = pair.to(served);
                    DevicePair.Ends localFile = pair.from(register.apply(pair.origin));
                    int end = 3 * PAGE + 96;
                    file.truncate(end);

                    pair.local.segment().fill((byte) 0);
                    pair.run(queue -> remoteFile.get(queue, end));
                    assertThat(DevicePair.count(pair.local.segment(), DATA)).isEqualTo(end);
                    pair.assertFails(queue -> remoteFile.get(queue, end + 1));
                    pair.assertFails(queue -> remoteFile.plus(0, end).get(queue, 8));
                    pair.assertFails(queue -> remoteFile.plus(0, end).put(queue, 300));
                    pair.assertFails(queue -> localFile.put(queue, end + 1));
                    pair.assertFails(queue -> localFile.plus(end, 0).get(queue, 300));
                }
            }
        }
    }

    @ParameterizedTest
    @MethodSource(Transport.EACH)
    void underTraffic(Transport transport) throws IOException {
        try (DevicePair pair = new DevicePair(transport)) {
            for (int round = 0; round < Matrix.pick(8, 48); round++) {
                Mapper mapper = round % 8 < 4 ? Mapper.OWN_MMAP : Mapper.LIBRARY;
                boolean isRemote = round % 2 == 0;
                boolean writesFile = mapper == Mapper.OWN_MMAP && round % 4 < 2;
                int bytes = new int[] {KEPT, 256, 40_000}[round % 3];
                try (Arena arena = Arena.ofShared();
                        FileChannel file = create(KEPT)) {
                    Function<Device, Region> register = mapper.map(folder.resolve("file"), file, arena);
                    DevicePair.Ends ends = isRemote
                            ? pair.to(register.apply(pair.target)).plus(0, KEPT - bytes)
                            : pair.from(register.apply(pair.origin)).plus(KEPT - bytes, 0);
                    MemorySegment other =
                            (isRemote ? pair.local : pair.exposed).segment().asSlice(0, bytes);
                    long size = round % 5 < 2 ? KEPT - 100 : 0;
                    pair.endUnderTraffic(
                            queue -> {
                                other.fill(writesFile ? DATA : 0);
                                if (isRemote == writesFile) {
                                    ends.put(queue, bytes);
                                } else {
                                    ends.get(queue, bytes);
                                }
                                queue.quiet();
                                assertThat(DevicePair.count(other, DATA)).isEqualTo(bytes);
                            },
                            () -> truncate(file, size));
                }
            }
        }
    }

    @ParameterizedTest
    @MethodSource(Transport.EACH)
    void asTheSourceOfAWindowsPut(Transport transport) throws IOException {
        try (Arena arena = Arena.ofShared();
                FileChannel file = create(PAGE)) {
            MemorySegment mapped = file.map(FileChannel.MapMode.READ_WRITE, 0, PAGE, arena);
            assertThatThrownBy(() -> Gin.launch(2, transport.settings(), gin -> {
                        GinContext context = gin.createContext();
                        Window dest = gin.allocate(PAGE);
                        Window source = gin.register(mapped);
                        if (gin.rank() == 0) {
                            file.truncate(100);
                            context.put(1, dest, 0, source, 96, 8);
                            context.quiet();
                        }
                        context.barrier();
                    }))
                    .isInstanceOf(GdaException.class);
        }
    }

    private FileChannel create(int bytes) throws IOException {
        byte[] data = new byte[bytes];
        Arrays.fill(data, DATA);
        return FileChannel.open(Files.write(folder.resolve("file"), data), READ, WRITE);
    }

    private static void truncate(FileChannel file, long size) {
        try {
            file.truncate(size);
        } catch (IOException e) {
            throw new UncheckedIOException(e);
        }
    }
}
