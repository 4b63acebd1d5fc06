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
    private static final int BLOCK = 256;

    private final DataType type;
    private final boolean integer;
    private final boolean narrow;
    private final long direction;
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
        this.integer = type.isInteger();
        this.narrow = type.bytes() == Integer.BYTES;
        this.direction = op == ReduceOp.MIN ? 0 : -1;
        this.valueBytes = narrow ? MemorySegment.ofArray(ints) : MemorySegment.ofArray(longs);
    }

    /** Fills the start of {@code pairs} from {@code count} elements, starting at {@code first}. */
    public void pack(MemorySegment pairs, MemorySegment values, MemorySegment locations, long first, long count) {
        for (long done = 0; done < count; done += BLOCK) {
            long block = Math.min(BLOCK, count - done);
            Memmove.copyMany(values, (first + done) * type.bytes(), valueBytes, 0, block * type.bytes());
            Memmove.copyMany(locations, (first + done) * Long.BYTES, placeBytes, 0, block * Long.BYTES);
            pack((int) block);
            Memmove.copyMany(xBytes, 0, pairs, done * PAIR_BYTES, block * PAIR_BYTES);
        }
    }

    public void unpack(MemorySegment pairs, MemorySegment values, MemorySegment locations, long first, long count) {
        for (long done = 0; done < count; done += BLOCK) {
            long block = Math.min(BLOCK, count - done);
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
        for (long at = 0; at < bytes; at += BLOCK * PAIR_BYTES) {
            long block = Math.min(BLOCK * PAIR_BYTES, bytes - at);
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
            x[2 * i] = integer ? bits ^ direction : keyOfReal(bits);
            x[2 * i + 1] = places[i];
        }
    }

    private void unpack(int count) {
        for (int i = 0; i < count; i++) {
            longs[i] = integer ? x[2 * i] ^ direction : realOfKey(x[2 * i]);
            ints[i] = (int) longs[i];
            places[i] = x[2 * i + 1];
        }
    }

    /** The key holds a double's bits, changed to compare as the number does. */
    private long keyOfReal(long bits) {
        double value = narrow ? Float.intBitsToFloat((int) bits) : Double.longBitsToDouble(bits);
        return Double.isNaN(value) ? NAN_KEY : ordered(Double.doubleToRawLongBits(value)) ^ direction;
    }

    private long realOfKey(long key) {
        double value = key == NAN_KEY ? Double.NaN : Double.longBitsToDouble(ordered(key ^ direction));
        return narrow ? Float.floatToRawIntBits((float) value) : Double.doubleToRawLongBits(value);
    }

    /** Its own inverse. */
    private static long ordered(long bits) {
        return bits ^ (bits >> (Long.SIZE - 1) >>> 1);
    }
}
