package dev.gda.shmem.collective;

import dev.gda.api.wire.WireReader;
import dev.gda.api.wire.WireWriter;
import dev.gda.job.fabric.PeerMemory;
import dev.gda.shmem.memory.RemoteSpace;
import dev.gda.shmem.memory.ScratchPool;
import java.lang.foreign.MemorySegment;
import java.util.Objects;
import org.jspecify.annotations.Nullable;

/** Each member's scratch memory for one team, laid out as {@link ScratchLayout} says. */
final class TeamScratch implements RemoteSpace {
    final ScratchLayout layout;

    private final ScratchPool pool;
    private final ScratchPool.Slot slot;
    private final @Nullable PeerMemory[] byWorldPe;

    /** Takes this member's part. {@code networked} says whether some member is not mapped. */
    TeamScratch(ScratchPool pool, int members, int worldSize, boolean networked) {
        this.layout = new ScratchLayout(members);
        this.pool = pool;
        this.byWorldPe = new PeerMemory[worldSize];
        this.slot = pool.take(layout.totalBytes, networked);
    }

    WireWriter describe() {
        return slot.describe();
    }

    void addPeer(int worldPe, WireReader description) {
        byWorldPe[worldPe] = pool.importSlot(worldPe, description, layout.totalBytes);
    }

    MemorySegment local() {
        return slot.segment();
    }

    @Override
    public PeerMemory on(int pe, long offset) {
        return Objects.requireNonNull(byWorldPe[pe]);
    }

    void release() {
        slot.release();
    }
}
