package dev.gda.it.memory;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.gda.api.GdaException;
import dev.gda.api.SharedMemory;
import dev.gda.api.os.HostMemory;
import dev.gda.shmem.Shmem;
import java.lang.foreign.MemorySegment;
import org.junit.jupiter.api.Test;

/** Allocations that each fit, but not together, are refused before the kernel would kill for them. */
class UntouchedMemoryTest {
    private final long most = HostMemory.available() / 10 * 6;

    @Test
    void anAllocationCountsUntilItIsClosed() {
        try (SharedMemory _ = SharedMemory.allocate(most)) {
            assertThatThrownBy(() -> SharedMemory.allocate(most))
                    .isInstanceOf(GdaException.class)
                    .hasMessageContaining("allocated but untouched");
        }
        try (SharedMemory again = SharedMemory.allocate(most)) {
            assertThat(again.segment().byteSize()).isEqualTo(most);
        }
    }

    @Test
    void aJobAndAnAllocationCountEachOther() {
        Shmem.launch(1, shmem -> {
            try (SharedMemory _ = SharedMemory.allocate(most)) {
                assertThatThrownBy(() -> shmem.malloc(most)).hasMessageContaining("Not enough memory");
            }
            MemorySegment block = shmem.malloc(most);
            assertThatThrownBy(() -> SharedMemory.allocate(most)).hasMessageContaining("allocated but untouched");
            shmem.free(block);
            SharedMemory.allocate(most).close();
        });
    }
}
