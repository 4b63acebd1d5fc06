package dev.gda.shm.region;

import dev.gda.api.Access;
import dev.gda.api.base.LocalMemory;
import dev.gda.api.os.MemoryFile;
import java.util.Set;

/** How peers get at a region. They are given a file descriptor only if it allows no more than the region's rights. */
enum AccessPath {
    /** They map the library's memory. */
    MAPPING,
    /** They map the library's memory, which a seal lets them only read. */
    READ_MAPPING,
    /** They read a read-only file. */
    FILE,
    /** They read by cross-memory attach where that is allowed, and ask the owner's agent for the rest. */
    ATTACH,
    /** They ask the owner's agent for everything, since only it can tell where a mapped file ends. */
    AGENT,
    /** They use the GPU's copies, and ask the owner's agent for atomics. */
    GPU;

    static AccessPath of(LocalMemory memory) {
        if (memory.gpu() != null) {
            return GPU;
        }
        MemoryFile file =
                memory.shared() == null ? null : MemoryFile.of(memory.shared().segment());
        boolean onlyRead = memory.rights().equals(Set.of(Access.READ));
        if (file != null && file.isSealedAgainstWriters()) {
            return onlyRead ? READ_MAPPING : ATTACH;
        } else if (file != null && memory.writable() && memory.rights().equals(Access.ALL)) {
            return MAPPING;
        } else if (file != null && !memory.writable() && onlyRead) {
            return FILE;
        }
        return memory.mayShrink() ? AGENT : ATTACH;
    }

    boolean isMapped() {
        return this == MAPPING || this == READ_MAPPING;
    }

    boolean passesDescriptor() {
        return isMapped() || this == FILE;
    }
}
