package dev.gda.it.shmem;

import static java.nio.file.StandardOpenOption.READ;
import static java.nio.file.StandardOpenOption.WRITE;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.gda.api.GdaException;
import dev.gda.testing.Resources;
import java.io.IOException;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.nio.channels.FileChannel;
import java.nio.file.Files;
import java.nio.file.Path;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

/** Mapped files that are given to {@code Shmem.register}. */
class RegisteredFileTest {
    private static final int BYTES = 4096;

    private Path path;

    @BeforeEach
    void write(@TempDir Path folder) throws IOException {
        path = Files.write(folder.toRealPath().resolve("data"), new byte[BYTES]);
    }

    @Test
    void aReadPastTheNewEndFailsWhereRegistrationsOverlap() {
        Setup.SHM.launch(1, shmem -> {
            MemorySegment block = shmem.malloc(BYTES);
            try (Arena arena = Arena.ofShared();
                    FileChannel file = FileChannel.open(path, READ, WRITE)) {
                MemorySegment mapped = file.map(FileChannel.MapMode.READ_WRITE, 0, BYTES, arena);
                var _ = shmem.register(mapped);
                var _ = shmem.register(mapped.asSlice(64, 64));
                file.truncate(1024);
                shmem.put(block, 0, mapped, 512, 512, 0);
                assertThatThrownBy(() -> shmem.put(block, 0, mapped, 1024, 512, 0))
                        .isInstanceOf(GdaException.class)
                        .hasMessageContaining("shortened");
            }
        });
    }

    @Test
    void closingTheArenaGivesTheDescriptorsBack() {
        Setup.SHM.launch(1, shmem -> {
            try (Arena arena = Arena.ofShared()) {
                try (FileChannel file = FileChannel.open(path)) {
                    var _ = shmem.register(file.map(FileChannel.MapMode.READ_ONLY, 0, BYTES, arena));
                }
                assertThat(Resources.now().descriptors()).contains(path.toString());
            }
            assertThat(Resources.now().descriptors()).doesNotContain(path.toString());
        });
    }
}
