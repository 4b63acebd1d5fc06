package dev.gda.shm;

import dev.gda.api.Access;
import dev.gda.api.base.LocalMemory;
import java.util.Set;

/** How peers get at a region. They are given a file descriptor only if it allows no more than the region's rights. */
enum Reach {
    /** They map the library's memory. */
    MAPPING,
    /** They read a read-only file, or ask the owner. */
    FILE,
    /** They read by cross-memory attach, or ask the owner. */
    OWNER,
    /** They use the GPU's copies, and ask the owner for atomics. */
    GPU;

    static Reach of(LocalMemory memory) {
        if (memory.gpu() != null) {
            return GPU;
        } else if (memory.file() == null) {
            return OWNER;
        } else if (memory.writable()) {
            return memory.rights().equals(Access.ALL) ? MAPPING : OWNER;
        }
        return memory.rights().equals(Set.of(Access.READ)) ? FILE : OWNER;
    }
}
