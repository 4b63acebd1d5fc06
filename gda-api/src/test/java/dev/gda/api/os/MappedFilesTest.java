package dev.gda.api.os;

import static java.lang.foreign.ValueLayout.JAVA_LONG;
import static java.nio.file.StandardOpenOption.CREATE;
import static java.nio.file.StandardOpenOption.READ;
import static java.nio.file.StandardOpenOption.WRITE;
import static org.assertj.core.api.Assertions.assertThat;

import java.io.IOException;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.nio.channels.FileChannel;
import java.nio.file.Path;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

class MappedFilesTest {
    private static final long KEPT = 1 << 16;

    /** The good accesses between the bad ones get the code compiled, which is when faults would come late. */
    @Test
    void aFaultIsFoundWhereItHappens(@TempDir Path folder) throws IOException {
        try (Arena arena = Arena.ofConfined();
                FileChannel file = FileChannel.open(folder.resolve("file"), CREATE, READ, WRITE)) {
            MemorySegment memory = file.map(FileChannel.MapMode.READ_WRITE, 0, 2 * KEPT, arena);
            file.truncate(KEPT);
            assertThat(MappedFiles.mayShrink(memory)).isTrue();
            assertThat(MappedFiles.mayShrink(arena.allocate(8))).isFalse();
            for (int round = 0; round < 20; round++) {
                boolean good = true;
                for (int access = 0; access < 50_000; access++) {
                    good &= MappedFiles.reaches(memory, KEPT - 1) && stores(memory, 0);
                }
                assertThat(good).isTrue();
                assertThat(MappedFiles.reaches(memory, KEPT)).isFalse();
                assertThat(stores(memory, KEPT)).isFalse();
            }
        }
    }

    private static boolean stores(MemorySegment memory, long offset) {
        try {
            memory.set(JAVA_LONG, offset, 1);
            MappedFiles.raiseFault();
            return true;
        } catch (InternalError fault) {
            return false;
        }
    }
}
