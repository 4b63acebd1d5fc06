package dev.gda.ep;

import java.lang.foreign.MemorySegment;
import java.nio.ByteOrder;
import jdk.incubator.vector.IntVector;
import jdk.incubator.vector.VectorSpecies;

/** Writes two places in one pass, so that the cache misses of both overlap. */
final class VectorCopier extends Copier {
    private static final VectorSpecies<Integer> INTS = IntVector.SPECIES_PREFERRED;
    private static final ByteOrder ORDER = ByteOrder.nativeOrder();
    private static final int STEP = INTS.vectorByteSize();

    private VectorCopier() {}

    /** Returns the superclass, so that verifying the caller does not load this class. */
    static Copier create() {
        return new VectorCopier();
    }

    @Override
    void copy(MemorySegment source, long offset, Rows to, long bytes) {
        if (!source.isNative() || bytes % STEP != 0) {
            super.copy(source, offset, to, bytes);
            return;
        }
        int last = to.count - 1;
        for (int i = 0; i < last; i += 2) {
            copyTwice(source, offset, to.memory[i], to.offsets[i], to.memory[i + 1], to.offsets[i + 1], bytes);
        }
        if (to.count % 2 == 1) {
            MemorySegment.copy(source, offset, to.memory[last], to.offsets[last], bytes);
        }
    }

    private static void copyTwice(
            MemorySegment source,
            long offset,
            MemorySegment a,
            long aOffset,
            MemorySegment b,
            long bOffset,
            long bytes) {
        for (long i = 0; i < bytes; i += STEP) {
            IntVector lanes = IntVector.fromMemorySegment(INTS, Native.of(source), offset + i, ORDER);
            lanes.intoMemorySegment(Native.of(a), aOffset + i, ORDER);
            lanes.intoMemorySegment(Native.of(b), bOffset + i, ORDER);
        }
    }
}
