package dev.gda.shmem.collective;

import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import org.jspecify.annotations.Nullable;

/** A team's private memory for packing, taken on first use. */
final class Workspace {
    static final int LEAST_BYTES = 192 << 10;

    /** A multiple of every element's size. */
    static final long LEAST_PER_MEMBER = 16;

    private final long bytes;
    private @Nullable MemorySegment memory;

    Workspace(int members) {
        this.bytes = Math.max(LEAST_BYTES, members * LEAST_PER_MEMBER);
    }

    MemorySegment memory() {
        if (memory == null) {
            memory = Arena.ofAuto().allocate(bytes, Long.BYTES);
        }
        return memory;
    }
}
