package dev.gda.shmem.collective;

import dev.gda.shmem.DataType;
import dev.gda.shmem.ReduceOp;
import dev.gda.shmem.memory.Segments;
import dev.gda.shmem.reduce.Reducers;
import java.lang.foreign.MemorySegment;

/** The checks on a collective's buffers, which come before anything is sent. */
final class BufferChecks {
    private BufferChecks() {}

    static void checkReduction(MemorySegment dest, MemorySegment source, DataType type, ReduceOp op) {
        requireSize("A reduction", dest, source.byteSize());
        checkElements(dest, "dest", type, op);
        Reducers.requireType(source, "source", type, op);
        checkBuffers(dest, source, 0);
    }

    static void checkElements(MemorySegment buffer, String name, DataType type, ReduceOp op) {
        if ((buffer.byteSize() & (type.bytes() - 1)) != 0) {
            throw new IllegalArgumentException(
                    buffer.byteSize() + " bytes are not a whole number of " + type + ". Pass a slice that is.");
        }
        Reducers.requireType(buffer, name, type, op);
    }

    static void checkLocated(MemorySegment values, MemorySegment locations, DataType type, ReduceOp op) {
        checkElements(values, "values", type, op);
        Reducers.requireType(locations, "locations", DataType.LONG, op);
        long count = values.byteSize() / type.bytes();
        if (locations.byteSize() != count * Long.BYTES) {
            throw new IllegalArgumentException(
                    count + " values need as many locations, of 8 bytes each, not " + locations.byteSize() + " bytes");
        }
        Segments.checkLocal(values, 0, 0, true);
        Segments.checkLocal(locations, 0, 0, true);
        if (Segments.overlap(values, 0, values.byteSize(), locations, 0, locations.byteSize())) {
            throw new IllegalArgumentException("values and locations overlap. They must be apart.");
        }
    }

    /** The source may lie apart from dest, or start {@code inPlaceOffset} after it. */
    static void checkBuffers(MemorySegment dest, MemorySegment source, long inPlaceOffset) {
        Segments.checkLocal(dest, 0, 0, true);
        Segments.checkLocal(source, 0, 0, false);
        if (source.address() != dest.address() + inPlaceOffset
                && Segments.overlap(dest, 0, dest.byteSize(), source, 0, source.byteSize())) {
            throw overlapping();
        }
    }

    static void checkApart(MemorySegment dest, MemorySegment source) {
        checkBuffers(dest, source, 0);
        if (Segments.overlap(dest, 0, dest.byteSize(), source, 0, source.byteSize())) {
            throw new IllegalArgumentException("dest and source overlap. With unequal sizes they must be apart.");
        }
    }

    static void checkParts(int size, long[] receivedBytes, MemorySegment source, long[] sendBytes) {
        if (receivedBytes.length != size || sendBytes.length != size) {
            throw new IllegalArgumentException("allToAll takes one size for each of " + size + " PEs, not "
                    + sendBytes.length + " to send and " + receivedBytes.length + " to receive");
        }
        long used = 0;
        for (long bytes : sendBytes) {
            Segments.checkLocal(source, used, bytes, false);
            used += bytes;
        }
    }

    static void requireSize(String call, MemorySegment dest, long bytes) {
        if (dest.byteSize() != bytes) {
            throw new IllegalArgumentException(call + " needs a dest of " + bytes + " bytes for this source, not "
                    + dest.byteSize() + ". Sizes are the segments' own: pass slices.");
        }
    }

    static IllegalArgumentException overlapping() {
        return new IllegalArgumentException("dest and source overlap. They must be apart, or exactly in place.");
    }
}
