package dev.gda.job.fabric;

import java.lang.foreign.MemorySegment;
import org.jspecify.annotations.Nullable;

/**
 * Some memory of a peer's, with all that an operation on it needs.
 *
 * @param address the remote address of offset 0
 * @param size the offset after its last byte
 * @param key the rkey on the peer's data path
 * @param atomicKey the rkey on its path for atomics
 * @param writable whether puts may land in it
 * @param takesAtomics whether atomics may
 * @param mapped the memory, if it may be read and written directly
 * @param atomicsMapped the memory, if atomics may be applied to it directly too
 */
public record PeerMemory(
        long address,
        long size,
        int key,
        int atomicKey,
        boolean writable,
        boolean takesAtomics,
        @Nullable MemorySegment mapped,
        @Nullable MemorySegment atomicsMapped) {
    /** Returns the same memory, reached through a mapping that the caller has already. */
    public PeerMemory mappedAt(MemorySegment own, boolean cpuAtomics) {
        return new PeerMemory(address, size, key, atomicKey, writable, takesAtomics, own, cpuAtomics ? own : null);
    }

    /** Returns a part, for puts and gets. */
    public PeerMemory slice(long offset, long bytes) {
        MemorySegment part = mapped == null ? null : mapped.asSlice(offset, bytes);
        return new PeerMemory(address + offset, bytes, key, atomicKey, writable, takesAtomics, part, null);
    }

    /** Returns the same memory for queue pairs alone, with offsets that give its first byte the number {@code start}. */
    public PeerMemory startingAt(long start) {
        return new PeerMemory(address - start, start + size, key, atomicKey, writable, takesAtomics, null, null);
    }
}
