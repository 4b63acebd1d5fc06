package dev.gda.shmem.reduce;

import dev.gda.api.os.Memmove;
import dev.gda.shmem.DataType;
import dev.gda.shmem.ReduceOp;
import java.lang.foreign.MemorySegment;

/**
 * Minimum and maximum with location. Each value becomes a key such that the winner's is least, and is paired with its
 * location, so one reducer serves every type and both operations. A NaN wins, as it does in {@link Math#min}. It works in
 * arrays for the reasons that {@link ArrayReducer} does. One thread at a time.
 */
public final class Locations implements Reducer {
    public static final long PAIR_BYTES = 2 * Long.BYTES;
    private static final long NAN_KEY = Long.MIN_VALUE;
    private static final int BLOCK = 512;
    private static final int SHORT_BLOCK = 4;

    private final DataType type;
    private final boolean narrow;
    private final long direction;

    /** For a real type: its bits but the sign, those of infinity and of NaN, and what a negative's are flipped by to compare. */
    private final long magnitude;

    private final long infinity;
    private final long nan;
    private final long negativeFlip;
    private final BlockSizes packed = new BlockSizes(SHORT_BLOCK, BLOCK);
    private final BlockSizes unpacked = new BlockSizes(SHORT_BLOCK, BLOCK);
    private final BlockSizes combined = new BlockSizes(SHORT_BLOCK * (int) PAIR_BYTES, BLOCK * (int) PAIR_BYTES);
    private final int[] ints = new int[BLOCK];
    private final long[] longs = new long[BLOCK];
    private final long[] places = new long[BLOCK];
    private final long[] x = new long[2 * BLOCK];
    private final long[] y = new long[2 * BLOCK];
    private final MemorySegment valueBytes;
    private final MemorySegment placeBytes = MemorySegment.ofArray(places);
    private final MemorySegment xBytes = MemorySegment.ofArray(x);
    private final MemorySegment yBytes = MemorySegment.ofArray(y);

    Locations(DataType type, ReduceOp op) {
        if ((op != ReduceOp.MIN && op != ReduceOp.MAX)
                || (type != DataType.INT
                        && type != DataType.LONG
                        && type != DataType.FLOAT
                        && type != DataType.DOUBLE)) {
            throw new IllegalArgumentException("There is no " + op + " of " + type
                    + " with location: it is for MIN and MAX of INT, LONG, FLOAT and DOUBLE");
        }
        this.type = type;
        this.narrow = type.bytes() == Integer.BYTES;
        this.direction = op == ReduceOp.MIN ? 0 : -1;
        this.magnitude = type.isInteger() ? 0 : narrow ? Integer.MAX_VALUE : Long.MAX_VALUE;
        this.infinity = narrow
                ? Float.floatToIntBits(Float.POSITIVE_INFINITY)
                : Double.doubleToLongBits(Double.POSITIVE_INFINITY);
        this.nan = narrow ? Float.floatToIntBits(Float.NaN) : Double.doubleToLongBits(Double.NaN);
        this.negativeFlip = type.isInteger() ? 0 : Long.MAX_VALUE;
        this.valueBytes = narrow ? MemorySegment.ofArray(ints) : MemorySegment.ofArray(longs);
    }

    /** Fills the start of {@code pairs} from {@code count} elements, starting at {@code first}. */
    public void pack(MemorySegment pairs, MemorySegment values, MemorySegment locations, long first, long count) {
        long block;
        for (long done = 0; done < count; done += block) {
            block = packed.next(count - done);
            Memmove.copyMany(values, (first + done) * type.bytes(), valueBytes, 0, block * type.bytes());
            Memmove.copyMany(locations, (first + done) * Long.BYTES, placeBytes, 0, block * Long.BYTES);
            pack((int) block);
            Memmove.copyMany(xBytes, 0, pairs, done * PAIR_BYTES, block * PAIR_BYTES);
        }
    }

    public void unpack(MemorySegment pairs, MemorySegment values, MemorySegment locations, long first, long count) {
        long block;
        for (long done = 0; done < count; done += block) {
            block = unpacked.next(count - done);
            Memmove.copyMany(pairs, done * PAIR_BYTES, xBytes, 0, block * PAIR_BYTES);
            unpack((int) block);
            Memmove.copyMany(valueBytes, 0, values, (first + done) * type.bytes(), block * type.bytes());
            Memmove.copyMany(placeBytes, 0, locations, (first + done) * Long.BYTES, block * Long.BYTES);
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
        long block;
        for (long at = 0; at < bytes; at += block) {
            block = combined.next(bytes - at);
            Memmove.copyMany(a, aOffset + at, xBytes, 0, block);
            Memmove.copyMany(b, bOffset + at, yBytes, 0, block);
            keepWinners((int) (block / PAIR_BYTES));
            Memmove.copyMany(xBytes, 0, dest, destOffset + at, block);
        }
    }

    private void keepWinners(int count) {
        for (int i = 0; i < 2 * count; i += 2) {
            if (x[i] != y[i] ? y[i] < x[i] : y[i + 1] < x[i + 1]) {
                x[i] = y[i];
                x[i + 1] = y[i + 1];
            }
        }
    }

    private void pack(int count) {
        for (int i = 0; i < count; i++) {
            long bits = narrow ? ints[i] : longs[i];
            x[2 * i] = (bits & magnitude) > infinity ? NAN_KEY : bits ^ (bits >> 63 & negativeFlip) ^ direction;
            x[2 * i + 1] = places[i];
        }
    }

    private void unpack(int count) {
        for (int i = 0; i < count; i++) {
            long ordered = x[2 * i] ^ direction;
            longs[i] = magnitude != 0 && x[2 * i] == NAN_KEY ? nan : ordered ^ (ordered >> 63 & negativeFlip);
            ints[i] = (int) longs[i];
            places[i] = x[2 * i + 1];
        }
    }
}
