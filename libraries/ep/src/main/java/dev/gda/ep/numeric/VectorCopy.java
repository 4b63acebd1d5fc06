package dev.gda.ep.numeric;

import java.lang.foreign.MemorySegment;
import java.nio.ByteOrder;
import jdk.incubator.vector.IntVector;
import jdk.incubator.vector.VectorSpecies;

/** Needs {@link RowSums#HAS_VECTOR_API}. */
public final class VectorCopy {
    private static final VectorSpecies<Integer> INTS = IntVector.SPECIES_PREFERRED;
    private static final ByteOrder ORDER = ByteOrder.nativeOrder();

    private VectorCopy() {}

    /** Loads native memory once, and stores it in two other places. */
    public static void toBoth(
            MemorySegment source,
            long from,
            MemorySegment one,
            long oneAt,
            MemorySegment other,
            long otherAt,
            long bytes) {
        MemorySegment in = NativeSegments.of(source);
        MemorySegment first = NativeSegments.of(one);
        MemorySegment second = NativeSegments.of(other);
        long whole = bytes & -INTS.vectorByteSize();
        for (long at = 0; at < whole; at += INTS.vectorByteSize()) {
            IntVector part = IntVector.fromMemorySegment(INTS, in, from + at, ORDER);
            part.intoMemorySegment(first, oneAt + at, ORDER);
            part.intoMemorySegment(second, otherAt + at, ORDER);
        }
        if (whole < bytes) {
            MemorySegment.copy(in, from + whole, first, oneAt + whole, bytes - whole);
            MemorySegment.copy(in, from + whole, second, otherAt + whole, bytes - whole);
        }
    }
}
