package dev.gda.shmem.reduce;

import static java.lang.foreign.ValueLayout.JAVA_DOUBLE_UNALIGNED;
import static java.lang.foreign.ValueLayout.JAVA_FLOAT_UNALIGNED;
import static java.lang.foreign.ValueLayout.JAVA_LONG_UNALIGNED;

import dev.gda.shmem.DataType;
import dev.gda.shmem.ReduceOp;
import dev.gda.shmem.memory.WordAccess;
import java.lang.foreign.MemorySegment;

/**
 * Minimum and maximum with location. Each value becomes a key such that the winner's is least, and is paired with its
 * location, so one reducer serves every type and both operations. A NaN wins, as it does in {@link Math#min}.
 */
public record Locations(DataType type, ReduceOp op) implements Reducer {
    public static final long PAIR_BYTES = 2 * Long.BYTES;

    private static final long NAN_KEY = Long.MIN_VALUE;

    public Locations {
        if ((op != ReduceOp.MIN && op != ReduceOp.MAX)
                || (type != DataType.INT
                        && type != DataType.LONG
                        && type != DataType.FLOAT
                        && type != DataType.DOUBLE)) {
            throw new IllegalArgumentException("There is no " + op + " of " + type
                    + " with location: it is for MIN and MAX of INT, LONG, FLOAT and DOUBLE");
        }
    }

    /** Fills the start of {@code pairs} from {@code count} elements, starting at {@code first}. */
    public void pack(MemorySegment pairs, MemorySegment values, MemorySegment locations, long first, long count) {
        for (long i = 0; i < count; i++) {
            pairs.setAtIndex(JAVA_LONG_UNALIGNED, 2 * i, key(values, first + i));
            pairs.setAtIndex(JAVA_LONG_UNALIGNED, 2 * i + 1, locations.getAtIndex(JAVA_LONG_UNALIGNED, first + i));
        }
    }

    public void unpack(MemorySegment pairs, MemorySegment values, MemorySegment locations, long first, long count) {
        for (long i = 0; i < count; i++) {
            store(values, first + i, pairs.getAtIndex(JAVA_LONG_UNALIGNED, 2 * i));
            locations.setAtIndex(JAVA_LONG_UNALIGNED, first + i, pairs.getAtIndex(JAVA_LONG_UNALIGNED, 2 * i + 1));
        }
    }

    @Override
    public void combine(
            MemorySegment dest,
            long destOffset,
            MemorySegment a,
            long aOffset,
            MemorySegment b,
            long bOffset,
            long bytes) {
        for (long at = 0; at < bytes; at += PAIR_BYTES) {
            long aKey = a.get(JAVA_LONG_UNALIGNED, aOffset + at);
            long bKey = b.get(JAVA_LONG_UNALIGNED, bOffset + at);
            long aPlace = a.get(JAVA_LONG_UNALIGNED, aOffset + at + Long.BYTES);
            long bPlace = b.get(JAVA_LONG_UNALIGNED, bOffset + at + Long.BYTES);
            boolean aWins = aKey != bKey ? aKey < bKey : aPlace < bPlace;
            dest.set(JAVA_LONG_UNALIGNED, destOffset + at, aWins ? aKey : bKey);
            dest.set(JAVA_LONG_UNALIGNED, destOffset + at + Long.BYTES, aWins ? aPlace : bPlace);
        }
    }

    private long key(MemorySegment values, long index) {
        if (type.isInteger()) {
            return directed(WordAccess.load(values, index * type.bytes(), type.bytes()));
        }
        double value = type == DataType.FLOAT
                ? values.getAtIndex(JAVA_FLOAT_UNALIGNED, index)
                : values.getAtIndex(JAVA_DOUBLE_UNALIGNED, index);
        return Double.isNaN(value) ? NAN_KEY : directed(ordered(Double.doubleToRawLongBits(value)));
    }

    private void store(MemorySegment values, long index, long key) {
        if (type.isInteger()) {
            WordAccess.store(values, index * type.bytes(), type.bytes(), directed(key));
            return;
        }
        double value = key == NAN_KEY ? Double.NaN : Double.longBitsToDouble(ordered(directed(key)));
        if (type == DataType.FLOAT) {
            values.setAtIndex(JAVA_FLOAT_UNALIGNED, index, (float) value);
        } else {
            values.setAtIndex(JAVA_DOUBLE_UNALIGNED, index, value);
        }
    }

    /** Its own inverse. */
    private long directed(long number) {
        return op == ReduceOp.MIN ? number : ~number;
    }

    /** Makes a double's bits compare as the double does. Its own inverse. */
    private static long ordered(long bits) {
        return bits < 0 ? bits ^ Long.MAX_VALUE : bits;
    }
}
