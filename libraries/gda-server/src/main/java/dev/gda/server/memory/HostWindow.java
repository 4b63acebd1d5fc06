package dev.gda.server.memory;

import dev.gda.api.GdaException;
import dev.gda.api.os.FileBacking;
import dev.gda.api.os.MappedFiles;
import dev.gda.api.spi.GpuCopier;
import java.lang.foreign.MemorySegment;
import org.jspecify.annotations.Nullable;

/** Copies to and from any host memory: an array, or a mapped file that may shrink meanwhile. */
public final class HostWindow implements GpuCopier.Window {
    private final MemorySegment memory;
    private final @Nullable FileBacking file;

    public HostWindow(MemorySegment memory) {
        this.memory = memory;
        this.file = memory.isNative() && (memory.isMapped() || memory.isReadOnly()) ? FileBacking.find(memory) : null;
    }

    @Override
    public void read(long offset, MemorySegment into) {
        check(MappedFiles.copy(memory, offset, into, 0, into.byteSize()), offset, into);
    }

    @Override
    public void write(long offset, MemorySegment from) {
        check(MappedFiles.copy(from, 0, memory, offset, from.byteSize()), offset, from);
    }

    @Override
    public void close() {
        if (file != null) {
            file.close();
        }
    }

    /** The rest of a file's last page takes copies without a fault. */
    private void check(boolean copied, long offset, MemorySegment other) {
        if (!copied || (file != null && !file.reaches(memory.address() + offset, other.byteSize()))) {
            throw new GdaException("The local memory is a mapped file that has been cut short");
        }
    }
}
