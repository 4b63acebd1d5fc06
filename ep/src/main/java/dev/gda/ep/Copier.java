package dev.gda.ep;

import java.lang.foreign.MemorySegment;

/** Copies one row to several places. */
class Copier {
    static Copier create() {
        return Vectors.AVAILABLE ? VectorCopier.create() : new Copier();
    }

    /** Copies {@code bytes} from {@code offset} to each of the rows, whose weights are not looked at. */
    void copy(MemorySegment source, long offset, Rows to, long bytes) {
        for (int i = 0; i < to.count; i++) {
            MemorySegment.copy(source, offset, to.memory[i], to.offsets[i], bytes);
        }
    }
}
