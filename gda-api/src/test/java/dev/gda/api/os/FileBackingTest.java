package dev.gda.api.os;

import static java.nio.file.StandardOpenOption.CREATE;
import static java.nio.file.StandardOpenOption.READ;
import static java.nio.file.StandardOpenOption.WRITE;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.gda.api.SharedMemory;
import java.io.IOException;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.nio.channels.FileChannel;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.concurrent.TimeUnit;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

class FileBackingTest {
    private static final long KEPT = 1 << 17;

    private final Arena arena = Arena.ofConfined();
    private Path path;
    private FileChannel file;
    private MemorySegment memory;

    @BeforeEach
    void map(@TempDir Path folder) throws IOException {
        path = folder.resolve("a name\nof two lines");
        file = FileChannel.open(path, CREATE, READ, WRITE);
        memory = file.map(FileChannel.MapMode.READ_WRITE, KEPT, 2 * KEPT, arena);
    }

    @AfterEach
    void close() throws IOException {
        arena.close();
        file.close();
    }

    @Test
    void theSizeCountsToTheByteAndOtherMemoryIsNoFile() throws IOException {
        try (FileBacking backing = FileBacking.find(memory.asSlice(100));
                SharedMemory shared = SharedMemory.allocate(KEPT)) {
            file.truncate(KEPT + 1000);
            assertThat(backing.reaches(memory.address() + 100, 900)).isTrue();
            assertThat(backing.reaches(memory.address() + 100, 901)).isFalse();
            assertThat(backing.modifiedNanos())
                    .isEqualTo(Files.getLastModifiedTime(path).to(TimeUnit.NANOSECONDS));
            assertThat(FileBacking.find(arena.allocate(KEPT))).isNull();
            assertThat(FileBacking.find(shared.segment().asReadOnly())).isNull();
            assertThat(FileBacking.find(Libc.memoryAt(shared.segment().address(), KEPT)))
                    .isNull();
        }
    }

    @Test
    void olderKernelsListTheSameRanges() {
        long start = memory.address();
        assertThat(MappedRange.listed(start, start + 1))
                .isEqualTo(MappedRange.within(start, start + 1))
                .singleElement()
                .matches(range -> range.offset() == KEPT && range.end() == start + 2 * KEPT);
        long plain = arena.allocate(8).address();
        assertThat(MappedRange.listed(plain, plain + 8)).isEmpty();
    }

    /** The good accesses between the bad ones get the code compiled, which is when faults would come late. */
    @Test
    void aFaultIsFoundWhereItHappens() throws IOException {
        file.truncate(2 * KEPT);
        for (int round = 0; round < 24; round++) {
            long bytes = new long[] {2, 4, 8, 1000}[round % 4];
            boolean good = true;
            for (int access = 0; access < 50_000; access++) {
                good &= MappedFiles.copy(memory, KEPT - bytes, memory, 0, bytes);
            }
            assertThat(good).isTrue();
            assertThat(MappedFiles.copy(memory, KEPT, memory, 0, bytes)).isFalse();
            assertThat(MappedFiles.copy(memory, 0, memory, KEPT, bytes)).isFalse();
        }
    }

    /** libc's copy would end the JVM. */
    @Test
    @SuppressWarnings("restricted")
    void aLongCopySurvivesTheEndOfAFileThatTheJdkDidNotMap() throws IOException {
        MemorySegment own = MemorySegment.ofAddress(memory.address()).reinterpret(KEPT, arena, null);
        MemorySegment plain = arena.allocate(KEPT);
        // For long enough that the kernel has been asked about both.
        for (long start = System.nanoTime(); System.nanoTime() - start < 400_000_000; ) {
            Memmove.copy(own, 0, plain, 0, KEPT);
        }
        file.truncate(0);
        assertThatThrownBy(() -> {
                    Memmove.copy(own, 0, plain, 0, KEPT);
                    MappedFiles.raiseFault();
                })
                .isInstanceOf(InternalError.class);
    }
}
