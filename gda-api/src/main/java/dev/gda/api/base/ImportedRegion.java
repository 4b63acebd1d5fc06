package dev.gda.api.base;

import dev.gda.api.Access;
import dev.gda.api.RemoteRegion;
import dev.gda.api.failure.Cleanup;
import java.lang.foreign.MemorySegment;
import java.util.Set;
import org.jspecify.annotations.Nullable;

/** The {@link RemoteRegion} of every provider. */
final class ImportedRegion implements RemoteRegion {
    private final AbstractDevice device;
    private final RemoteMemory memory;
    private final Import imported;
    private final Bounds.Entry bounds;
    private volatile boolean closed;

    ImportedRegion(AbstractDevice device, RemoteMemory memory, Import imported) {
        this.device = device;
        this.memory = memory;
        this.imported = imported;
        this.bounds = device.remoteBounds.add(memory.owner(), imported.key(), memory.address(), memory.size());
    }

    @Override
    public long address() {
        return memory.address();
    }

    @Override
    public long size() {
        return memory.size();
    }

    @Override
    public int key() {
        return open().key();
    }

    @Override
    public Set<Access> rights() {
        return memory.rights();
    }

    @Override
    public @Nullable MemorySegment mapped() {
        return open().mapped();
    }

    @Override
    public synchronized void close() {
        if (!closed) {
            closed = true;
            device.remoteBounds.remove(bounds);
            new Cleanup().run(imported::release).run(() -> device.forget(this)).finish();
        }
    }

    private Import open() {
        if (closed) {
            throw new IllegalStateException("This remote region is closed. Import it again to use it.");
        }
        return imported;
    }
}
