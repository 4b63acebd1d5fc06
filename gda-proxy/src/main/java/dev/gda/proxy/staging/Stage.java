package dev.gda.proxy.staging;

import static java.lang.foreign.ValueLayout.JAVA_LONG;

import dev.gda.api.Access;
import dev.gda.api.Device;
import dev.gda.api.Region;
import dev.gda.api.SharedMemory;
import dev.gda.api.failure.Cleanup;
import dev.gda.api.os.Arenas;
import dev.gda.api.spi.GpuSharing;
import java.lang.foreign.MemorySegment;
import java.util.Objects;
import org.jspecify.annotations.Nullable;

/**
 * The host memory at one end of a connection: a ring for its own requests, and one for the peer's. A piece lies at the
 * same place in the sender's first and the target's second, so the sender alone deals the room out. Staging thread only.
 */
final class Stage {
    /** Room for a piece in each step of the pipeline, and one to spare. */
    static final int RING_BYTES = 4 * StagedQueuePair.PIECE_BYTES;

    final Region region;

    private final SharedMemory memory = SharedMemory.allocate(2L * RING_BYTES);
    private final StagedRegions regions;
    private @Nullable Runnable unpinAndClose;

    Stage(Device plain, StagedRegions regions) {
        this.regions = regions;
        try {
            this.region = plain.register(memory, 0, 2L * RING_BYTES, Access.ALL); // or no neighbour maps it
        } catch (RuntimeException e) {
            throw Cleanup.after(e, memory::close);
        }
    }

    /** Returns where a place of the ring for the peer's requests lies. */
    static long incoming(long place) {
        return RING_BYTES + place;
    }

    void copy(boolean toGpu, StagedMemory gpu, long address, long offset, long bytes) {
        GpuSharing.Shared opened = gpu.open();
        if (unpinAndClose == null) {
            // Only now, since most connections never copy, and pinning takes the pages.
            unpinAndClose = regions.direct().pin(memory, gpu.gpu);
        }
        MemorySegment part = memory.segment().asSlice(offset, bytes);
        if (toGpu) {
            opened.write(gpu.offsetOf(address), part);
        } else {
            opened.read(gpu.offsetOf(address), part);
        }
    }

    void setWord(long offset, long value) {
        memory.segment().set(JAVA_LONG, offset, value);
    }

    /** The region ends with the memory. */
    void close() {
        Objects.requireNonNullElse(unpinAndClose, () -> Arenas.closeEventually(memory::close))
                .run();
    }
}
