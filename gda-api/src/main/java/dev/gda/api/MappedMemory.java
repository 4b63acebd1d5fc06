package dev.gda.api;

import dev.gda.api.os.MemoryFile;
import dev.gda.api.os.UntouchedMemory;
import java.lang.foreign.MemorySegment;

/** The public face of a {@link MemoryFile}. */
record MappedMemory(MemoryFile file) implements SharedMemory {
    @Override
    public MemorySegment segment() {
        return file.segment();
    }

    @Override
    public void discard(long offset, long bytes) {
        file.discard(offset, bytes);
    }

    @Override
    public long residentBytes() {
        return file.residentBytes();
    }

    @Override
    public void close() {
        file.close();
        UntouchedMemory.forget(file);
    }
}
