package dev.gda.shm.region;

import dev.gda.api.Access;
import dev.gda.api.base.LocalMemory;
import java.util.Set;

/** How peers get at a region. They are given a file descriptor only if it allows no more than the region's rights. */
enum AccessPath {
    /** They map the library's memory. */
    MAPPING,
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
        } else if (memory.shared() != null
                && memory.writable()
                && memory.rights().equals(Access.ALL)) {
            return MAPPING;
        } else if (memory.shared() != null
                && !memory.writable()
                && memory.rights().equals(Set.of(Access.READ))) {
            return FILE;
        }
        return memory.mayShrink() ? AGENT : ATTACH;
    }

    boolean passesDescriptor() {
        return this == MAPPING || this == FILE;
    }
}
