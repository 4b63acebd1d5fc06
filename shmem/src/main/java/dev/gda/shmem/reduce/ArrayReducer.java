package dev.gda.shmem.reduce;

import dev.gda.api.os.Memmove;
import dev.gda.shmem.DataType;
import dev.gda.shmem.ReduceOp;
import java.lang.foreign.MemorySegment;

/**
 * Copies blocks into two arrays, and combines them there. A loop over arrays is tolerable in the interpreter, quick to
 * compile, and given vectors by the JIT; one over segments is none of these. One thread at a time.
 */
abstract class ArrayReducer implements Reducer {
    /** Both arrays stay in the first-level cache. */
    private static final int BLOCK_BYTES = 8 << 10;

    /** A multiple of every element's size. */
    private static final int SHORT_BLOCK_BYTES = 64;

    private static final int NARROW = BLOCK_BYTES / Float.BYTES;
    private static final int WIDE = BLOCK_BYTES / Long.BYTES;

    final MemorySegment xBytes;
    final MemorySegment yBytes;
    private final BlockSizes blocks;

    private ArrayReducer(MemorySegment xBytes, MemorySegment yBytes) {
        this.xBytes = xBytes;
        this.yBytes = yBytes;
        this.blocks = new BlockSizes(SHORT_BLOCK_BYTES, (int) xBytes.byteSize());
    }

    static ArrayReducer of(DataType type, ReduceOp op) {
        return switch (type) {
            case FP16 -> new Fp16(op, new short[NARROW], new short[NARROW]);
            case BF16 -> new Bf16(op, new short[NARROW], new short[NARROW]);
            case FLOAT, COMPLEX_FLOAT -> new Floats(type, op, new float[NARROW], new float[NARROW]);
            case DOUBLE, COMPLEX_DOUBLE -> new Doubles(type, op, new double[WIDE], new double[WIDE]);
            default -> new Integers(new IntegerLoops(type, op), new long[WIDE], new long[WIDE]);
        };
    }

    @Override
    public final void combine(
            MemorySegment dest,
            long destOffset,
            MemorySegment a,
            long aOffset,
            MemorySegment b,
            long bOffset,
            long bytes) {
        int block;
        for (long at = 0; at < bytes; at += block) {
            block = blocks.next(bytes - at);
            Memmove.copyMany(a, aOffset + at, xBytes, 0, block);
            Memmove.copyMany(b, bOffset + at, yBytes, 0, block);
            combineArrays(block);
            Memmove.copyMany(xBytes, 0, dest, destOffset + at, block);
        }
    }

    /** Combines the first so many bytes of the arrays, into the first array. */
    abstract void combineArrays(int bytes);

    private static final class Integers extends ArrayReducer {
        private final IntegerLoops loops;
        private final long[] x;
        private final long[] y;

        Integers(IntegerLoops loops, long[] x, long[] y) {
            super(MemorySegment.ofArray(x), MemorySegment.ofArray(y));
            this.loops = loops;
            this.x = x;
            this.y = y;
        }

        @Override
        void combineArrays(int bytes) {
            loops.combine(x, y, Math.ceilDiv(bytes, Long.BYTES));
        }
    }

    private static final class Floats extends ArrayReducer {
        private final ReduceOp op;
        private final boolean complexProduct;
        private final float[] x;
        private final float[] y;

        Floats(DataType type, ReduceOp op, float[] x, float[] y) {
            super(MemorySegment.ofArray(x), MemorySegment.ofArray(y));
            this.op = op;
            this.complexProduct = type == DataType.COMPLEX_FLOAT && op == ReduceOp.PROD;
            this.x = x;
            this.y = y;
        }

        @Override
        void combineArrays(int bytes) {
            int count = bytes / Float.BYTES;
            if (complexProduct) {
                RealLoops.multiplyComplex(x, y, count);
            } else {
                RealLoops.combine(op, x, y, count);
            }
        }
    }

    private static final class Doubles extends ArrayReducer {
        private final ReduceOp op;
        private final boolean complexProduct;
        private final double[] x;
        private final double[] y;

        Doubles(DataType type, ReduceOp op, double[] x, double[] y) {
            super(MemorySegment.ofArray(x), MemorySegment.ofArray(y));
            this.op = op;
            this.complexProduct = type == DataType.COMPLEX_DOUBLE && op == ReduceOp.PROD;
            this.x = x;
            this.y = y;
        }

        @Override
        void combineArrays(int bytes) {
            int count = bytes / Double.BYTES;
            if (complexProduct) {
                RealLoops.multiplyComplex(x, y, count);
            } else {
                RealLoops.combine(op, x, y, count);
            }
        }
    }

    /** Numbers of 16 bits, which are combined as floats. */
    private abstract static class Halves extends ArrayReducer {
        private final Floats floats;
        private final short[] x;
        private final short[] y;

        Halves(ReduceOp op, short[] x, short[] y) {
            super(MemorySegment.ofArray(x), MemorySegment.ofArray(y));
            this.floats = new Floats(DataType.FLOAT, op, new float[NARROW], new float[NARROW]);
            this.x = x;
            this.y = y;
        }

        @Override
        final void combineArrays(int bytes) {
            int count = bytes / Short.BYTES;
            widen(x, floats.x, floats.xBytes, count);
            widen(y, floats.y, floats.yBytes, count);
            floats.combineArrays(count * Float.BYTES);
            narrow(floats.x, floats.xBytes, x, count);
        }

        abstract void widen(short[] halves, float[] wide, MemorySegment wideBytes, int count);

        abstract void narrow(float[] wide, MemorySegment wideBytes, short[] halves, int count);
    }

    private static final class Fp16 extends Halves {
        Fp16(ReduceOp op, short[] x, short[] y) {
            super(op, x, y);
        }

        @Override
        void widen(short[] halves, float[] wide, MemorySegment wideBytes, int count) {
            for (int i = 0; i < count; i++) {
                wide[i] = Float.float16ToFloat(halves[i]);
            }
        }

        @Override
        void narrow(float[] wide, MemorySegment wideBytes, short[] halves, int count) {
            for (int i = 0; i < count; i++) {
                halves[i] = Float.floatToFloat16(wide[i]);
            }
        }
    }

    /**
     * Copies turn bits into floats and back, since the interpreter makes a native call for each conversion. The loops are apart
     * from them, or the JIT would compile the copies too, each time that it compiles a loop.
     */
    private static final class Bf16 extends Halves {
        private final int[] bits = new int[NARROW];
        private final MemorySegment bitsBytes = MemorySegment.ofArray(bits);

        Bf16(ReduceOp op, short[] x, short[] y) {
            super(op, x, y);
        }

        @Override
        void widen(short[] halves, float[] wide, MemorySegment wideBytes, int count) {
            toBits(halves, count);
            Memmove.copyMany(bitsBytes, 0, wideBytes, 0, (long) count * Float.BYTES);
        }

        @Override
        void narrow(float[] wide, MemorySegment wideBytes, short[] halves, int count) {
            Memmove.copyMany(wideBytes, 0, bitsBytes, 0, (long) count * Float.BYTES);
            roundToEven(halves, count);
        }

        private void toBits(short[] halves, int count) {
            for (int i = 0; i < count; i++) {
                bits[i] = halves[i] << 16;
            }
        }

        private void roundToEven(short[] halves, int count) {
            for (int i = 0; i < count; i++) {
                halves[i] = (short) ((bits[i] + 0x7fff + (bits[i] >>> 16 & 1)) >>> 16);
            }
        }
    }
}
