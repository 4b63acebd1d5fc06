package dev.gda.shm;

import dev.gda.api.Settings;
import dev.gda.api.base.Import;
import dev.gda.api.base.RemoteMemory;
import dev.gda.api.failure.Cleanup;
import dev.gda.api.os.Libc;
import dev.gda.api.os.Mapping;
import dev.gda.api.os.Ticket;
import dev.gda.api.spi.GpuSharing;
import dev.gda.api.wire.WireReader;
import java.lang.foreign.MemorySegment;
import org.jspecify.annotations.Nullable;

/** A peer's region, read from what {@link LocalRegion#describe} wrote. */
final class PeerRegion extends Extent implements Import {
    private static final String WHAT = "the peer's region";
    private static final int SEEK_END = 2;
    private static final int PAGE_ALIGNED = 4096;

    final long owner;
    final int ownerKey;
    final long secretHigh;
    final long secretLow;

    /** The memory, or null if it is reached through the owner. */
    final @Nullable MemorySegment memory;

    /** The file behind the memory, if gets may read that instead. */
    final @Nullable PeerFile file;

    final GpuSharing.@Nullable Shared gpu;

    private final ShmDevice device;
    private final @Nullable Mapping mapping;
    private final PeerBoards.Cell state;
    private final MemorySegment stateWord;

    PeerRegion(ShmDevice device, RemoteMemory remote, WireReader in) {
        super(remote.address(), remote.size(), remote.rights());
        this.device = device;
        owner = remote.owner();
        ownerKey = in.getInt();
        Reach reach = in.getEnum(Reach.class);
        boolean mappable = reach == Reach.MAPPING;
        mapping = mappable ? map(in) : null;
        file = reach == Reach.FILE
                ? PeerFile.open(in, address, device.settings().get(Settings.STARTUP))
                : null;
        gpu = reach == Reach.GPU ? GpuAccess.require(device.gpus).attach(in.getBytes()) : null;
        memory = mapping == null ? null : mapping.segment();
        try {
            secretHigh = mappable ? 0 : in.getLong();
            secretLow = mappable ? 0 : in.getLong();
            state = device.peerBoards.open(in, Long.BYTES, WHAT);
        } catch (RuntimeException e) {
            letGo();
            throw e;
        }
        stateWord = state.memory;
    }

    boolean isRegistered() {
        return Words.acquire(stateWord, 0) == LocalRegion.REGISTERED;
    }

    @Override
    public @Nullable MemorySegment mapped() {
        return rights == (READ | WRITE | ATOMIC) ? memory : null;
    }

    @Override
    public void release() {
        device.imports.remove(this);
        new Cleanup().run(this::letGo).run(state::drop).finish();
    }

    private Mapping map(WireReader in) {
        Ticket ticket = Ticket.read(in);
        long offset = in.getLong(0, Long.MAX_VALUE - size);
        try (Ticket.Grant grant = ticket.redeem(WHAT, device.settings().get(Settings.STARTUP))) {
            if (grant.descriptors().size() != 1
                    || (address - offset) % PAGE_ALIGNED != 0
                    || Libc.callLong("lseek", grant.descriptors().getFirst(), 0, SEEK_END) < offset + size) {
                throw in.damaged("it does not match the memory that it names");
            }
            return new Mapping(grant.descriptors().getFirst(), offset, size, (rights & (WRITE | ATOMIC)) != 0);
        }
    }

    private void letGo() {
        Cleanup cleanup = new Cleanup();
        if (mapping != null) {
            cleanup.run(mapping::close);
        }
        if (file != null) {
            cleanup.run(file::drop);
        }
        if (gpu != null) {
            cleanup.run(gpu::close);
        }
        cleanup.finish();
    }
}
