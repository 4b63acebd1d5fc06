package dev.gda.api.base;

import dev.gda.api.Access;
import dev.gda.api.GpuMemory;
import dev.gda.api.os.MappedFiles;
import dev.gda.api.os.MemoryFile;
import java.lang.foreign.MemorySegment;
import java.util.Set;
import org.jspecify.annotations.Nullable;

/**
 * Memory that a provider is asked to register. Exactly one of {@code segment} and {@code gpu} is set.
 *
 * @param address the first byte
 * @param size the length, which may be 0
 * @param rights what peers may do
 * @param segment the host memory, which may be read-only
 * @param file the file behind {@code segment}, if it is the library's memory
 * @param gpu the GPU memory
 */
@SuppressWarnings("exports")
public record LocalMemory(
        long address,
        long size,
        Set<Access> rights,
        @Nullable MemorySegment segment,
        @Nullable MemoryFile file,
        @Nullable GpuMemory gpu) {

    /** Returns whether gets may land in this memory. */
    public boolean writable() {
        return segment == null || !segment.isReadOnly();
    }

    /** See {@link MappedFiles}. */
    public boolean mayShrink() {
        return segment != null && MappedFiles.mayShrink(segment);
    }
}
