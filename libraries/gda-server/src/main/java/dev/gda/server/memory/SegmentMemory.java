package dev.gda.server.memory;

import dev.gda.api.Access;
import dev.gda.api.Device;
import dev.gda.api.Region;
import dev.gda.api.SharedMemory;
import dev.gda.api.os.MemoryFile;
import dev.gda.api.spi.GpuCopier;
import java.lang.foreign.MemorySegment;
import java.util.Objects;
import java.util.Set;
import org.jspecify.annotations.Nullable;

/** The user's host memory, or an allocation of the library's that is all one buffer's. */
public final class SegmentMemory extends ServedMemory {
    private final MemorySegment memory;
    private final @Nullable SharedMemory owned;

    public SegmentMemory(
            BufferTable<ServedMemory> table, MemorySegment memory, Set<Access> rights, @Nullable SharedMemory owned) {
        super(
                table,
                memory.byteSize(),
                rights,
                owned != null && share(owned, rights) ? BufferName.Kind.SHARED : BufferName.Kind.HOST);
        this.memory = memory;
        this.owned = owned;
    }

    /** Returns whether peers on this host can map it. For those that may only read, the kernel keeps their stores out. */
    private static boolean share(SharedMemory memory, Set<Access> rights) {
        return rights.equals(Set.of(Access.READ))
                ? Objects.requireNonNull(MemoryFile.of(memory.segment())).sealAgainstWriters()
                : allowMapping(rights);
    }

    @Override
    public MemorySegment segment() {
        return memory;
    }

    @Override
    public GpuCopier.Window open() {
        return new HostWindow(memory);
    }

    @Override
    public boolean isWritable() {
        return !memory.isReadOnly();
    }

    @Override
    protected Region register(Device device, Set<Access> given) {
        return owned == null ? device.register(memory, given) : device.register(owned, 0, size, given);
    }

    @Override
    protected long address() {
        return memory.address();
    }

    @Override
    protected void invalidate() {
        if (owned != null) {
            owned.close();
        }
    }

    @Override
    protected boolean isAlive() {
        return memory.scope().isAlive();
    }
}
