package dev.gda.shm.region;

import dev.gda.api.base.Import;
import dev.gda.api.base.LocalMemory;
import dev.gda.api.base.RegionTable;
import dev.gda.api.base.RemoteMemory;
import dev.gda.api.failure.Cleanup;
import dev.gda.api.os.FileStatus;
import dev.gda.api.os.HostLimits;
import dev.gda.api.os.Mapping;
import dev.gda.api.os.Ticket;
import dev.gda.api.spi.GpuSharing;
import dev.gda.api.wire.WireReader;
import dev.gda.shm.control.ImportCache;
import dev.gda.shm.control.PeerSlot;
import dev.gda.shm.control.SharedWords;
import java.lang.foreign.MemorySegment;
import java.time.Duration;
import java.util.List;
import java.util.UUID;
import org.jspecify.annotations.Nullable;

/** A peer's region, read from what {@link LocalRegion#describe} wrote. */
public final class PeerRegion extends MemoryRange implements Import {
    private static final String WHAT = "the peer's region";
    private static final int PAGE_ALIGNED = 4096;
    private static final ImportCache<Mapping> MAPPINGS = new ImportCache<>(Mapping::close);
    private static final ImportCache<PeerFile> FILES = new ImportCache<>(PeerFile::drop);

    /** The lkey, by which its owner knows it. */
    public final int ownerKey;

    public final long secretHigh;
    public final long secretLow;
    public final boolean mayAttach;

    // At most one of these three is set.
    public final @Nullable MemorySegment mapped;
    public final @Nullable PeerFile file;
    public final GpuSharing.@Nullable Shared gpu;

    /** The memory itself, if it is not mapped and its owner is a device of this process. */
    public final @Nullable LocalMemory inProcess;

    private final RegionTable<PeerRegion> table;
    private final long owner;
    private final PeerSlot slot;
    private final MemorySegment state;
    private final Runnable closeMemory;

    /** A part of a peer's file. */
    private record Source(Ticket ticket, long offset, long address, long size) {
        List<?> key() {
            return List.of(ticket.server(), ticket.token(), offset, address, size);
        }
    }

    /** It adds itself to the table. */
    public PeerRegion(RegionContext context, RegionTable<PeerRegion> table, RemoteMemory remote, WireReader in) {
        super(remote.address(), remote.size(), remote.rights());
        this.table = table;
        owner = remote.owner();
        ownerKey = in.getInt();
        AccessPath path = in.getEnum(AccessPath.class);
        if (path == AccessPath.READ_MAPPING && rights != READ) {
            throw in.damaged("it has more rights than its memory allows"); // only they keep stores off the mapping
        }
        mayAttach = path == AccessPath.ATTACH;
        Source source =
                path.passesDescriptor() ? new Source(Ticket.read(in), in.getLong(0, address), address, size) : null;
        byte[] gpuDescription = path == AccessPath.GPU ? in.getBytes() : null;
        secretHigh = path.isMapped() ? 0 : in.getLong();
        secretLow = path.isMapped() ? 0 : in.getLong();
        LocalRegion original = mayAttach ? LocalRegion.BY_SECRET.get(new UUID(secretHigh, secretLow)) : null;
        inProcess = original != null && original.rights == rights ? original.memory : null;
        slot = PeerSlot.open(in, Long.BYTES, WHAT, context.startup());
        state = slot.memory;
        try {
            if (source != null && isDeregistered()) {
                throw Ticket.withdrawn(WHAT); // though this process may still have it open
            }
            ImportCache<Mapping>.Entry mapping = source != null && path.isMapped()
                    ? MAPPINGS.hold(source.key(), () -> map(source, path == AccessPath.MAPPING, in, context.startup()))
                    : null;
            ImportCache<PeerFile>.Entry opened = source != null && path == AccessPath.FILE
                    ? FILES.hold(source.key(), () -> open(source, in, context.startup()))
                    : null;
            mapped = mapping == null
                    ? null
                    : path == AccessPath.MAPPING
                            ? mapping.value().segment()
                            : mapping.value().unmarked();
            file = opened == null ? null : opened.value();
            gpu = gpuDescription == null ? null : context.attachGpu(gpuDescription);
            closeMemory = mapping != null ? mapping::drop : opened != null ? opened::drop : this::closeGpu;
        } catch (RuntimeException e) {
            throw Cleanup.after(e, slot::close);
        }
        key = table.add(owner, this);
    }

    public boolean takesWrites() {
        return SharedWords.acquire(state, 0) == LocalRegion.REGISTERED;
    }

    public boolean isDeregistered() {
        return SharedWords.acquire(state, 0) == LocalRegion.DEREGISTERED;
    }

    @Override
    public @Nullable MemorySegment mapped() {
        return (rights & WRITE) == 0 ? null : mapped;
    }

    @Override
    public void release() {
        closeMemory.run(); // first, since it may refuse
        table.remove(owner, key, this);
        slot.close();
    }

    private void closeGpu() {
        if (gpu != null) {
            gpu.close();
        }
    }

    private static Mapping map(Source source, boolean writable, WireReader in, Duration limit) {
        try (Ticket.Grant grant = source.ticket.redeem(WHAT, limit)) {
            if (grant.descriptors().size() != 1
                    || (source.address - source.offset) % PAGE_ALIGNED != 0
                    || FileStatus.sizeOnce(grant.descriptors().getFirst()) < source.offset + source.size) {
                throw in.damaged("it does not match the memory that it names");
            }
            return new Mapping(grant.descriptors().getFirst(), source.offset, source.size, writable);
        }
    }

    private static PeerFile open(Source source, WireReader in, Duration limit) {
        HostLimits.require("import the peer's file", 0, 1);
        Ticket.Grant grant = source.ticket.redeem("the peer's file", limit);
        if (grant.descriptors().size() != 1) {
            grant.close();
            throw in.damaged("it does not match the file that it names");
        }
        return new PeerFile(
                grant.descriptors().getFirst(), source.address - source.offset, source.offset + source.size);
    }
}
