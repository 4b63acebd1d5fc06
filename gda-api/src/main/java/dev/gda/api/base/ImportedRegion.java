package dev.gda.api.base;

import dev.gda.api.Access;
import dev.gda.api.RemoteRegion;
import java.lang.foreign.MemorySegment;
import java.util.Set;
import java.util.function.Consumer;
import org.jspecify.annotations.Nullable;

/** The {@link RemoteRegion} of every provider. */
final class ImportedRegion implements RemoteRegion {
    private final RemoteMemory memory;
    final Import imported;
    private final Consumer<ImportedRegion> onClosed;
    private volatile boolean closed;

    ImportedRegion(RemoteMemory memory, Import imported, Consumer<ImportedRegion> onClosed) {
        this.memory = memory;
        this.imported = imported;
        this.onClosed = onClosed;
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
            imported.release();
            closed = true;
            onClosed.accept(this);
        }
    }

    private Import open() {
        if (closed) {
            throw new IllegalStateException("This remote region is closed. Import it again to use it.");
        }
        return imported;
    }
}
