package dev.gda.server.memory;

import dev.gda.api.Access;
import dev.gda.api.Device;
import dev.gda.api.GdaException;
import dev.gda.api.Region;
import dev.gda.api.os.Arenas;
import dev.gda.api.spi.GpuCopier;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.util.Set;
import org.jspecify.annotations.Nullable;
import org.slf4j.LoggerFactory;

/**
 * A chunk of the pool. Peers get keys of its own, and the user a segment with an arena of its own, so neither can reach
 * the chunk's next life.
 */
public final class PooledMemory extends ServedMemory {
    private final BufferPool.Chunk chunk;
    private @Nullable Arena arena;
    private volatile @Nullable MemorySegment view;
    private boolean reachable;

    public PooledMemory(BufferTable<ServedMemory> table, BufferPool pool, long bytes, Set<Access> rights) {
        super(table, bytes, rights, allowMapping(rights) ? BufferName.Kind.SHARED : BufferName.Kind.HOST);
        chunk = pool.take(bytes, kind == BufferName.Kind.SHARED);
        chunk.zero();
    }

    @Override
    public MemorySegment segment() {
        MemorySegment known = view;
        return known == null ? firstView() : known;
    }

    @Override
    public GpuCopier.Window open() {
        return new HostWindow(chunk.memory);
    }

    @Override
    public Placement placement(Device device) {
        requireOpen();
        return chunk.placement(device);
    }

    @Override
    protected Region register(Device device, Set<Access> given) {
        return chunk.register(device, given);
    }

    @Override
    protected void invalidate() {
        if (arena != null) {
            Arenas.close(arena);
        }
    }

    /** The segment has ended, so it is too late to refuse. */
    @Override
    protected void deregister() {
        try {
            super.deregister();
        } catch (GdaException peerStoppedInAWrite) {
            reachable = true;
            LoggerFactory.getLogger(PooledMemory.class)
                    .warn("{} bytes are not used again until the node closes", size, peerStoppedInAWrite);
        }
    }

    @Override
    protected synchronized void recycle() {
        if (!reachable) {
            chunk.free();
        }
    }

    private synchronized MemorySegment firstView() {
        MemorySegment made = view;
        if (made == null) {
            requireOpen();
            arena = Arenas.open();
            made = Arenas.view(chunk.memory, arena);
            view = made;
        }
        return made;
    }
}
