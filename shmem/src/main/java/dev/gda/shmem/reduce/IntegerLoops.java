package dev.gda.shmem.reduce;

import dev.gda.shmem.DataType;
import dev.gda.shmem.ReduceOp;

/**
 * The loops over integers, which leave their result in {@code x}. They take each long as lanes of the type, so that all types
 * share four loops for the JIT to compile, and a megabyte of bytes is an eighth of the turns.
 */
final class IntegerLoops {
    private final ReduceOp op;
    private final int laneBits;
    private final long firstLane;

    /** The top bit of each lane. */
    private final long tops;

    /** What an exclusive or must change for the unsigned least to be the winner. */
    private final long flip;

    IntegerLoops(DataType type, ReduceOp op) {
        this.op = op;
        this.laneBits = Byte.SIZE * type.bytes();
        this.firstLane = -1L >>> (Long.SIZE - laneBits);
        this.tops = Long.divideUnsigned(-1L, firstLane) << (laneBits - 1);
        this.flip = (type.isUnsigned() ? 0 : tops) ^ (op == ReduceOp.MAX ? -1 : 0);
    }

    static boolean isBitwise(ReduceOp op) {
        return op == ReduceOp.AND || op == ReduceOp.OR || op == ReduceOp.XOR;
    }

    void combine(long[] x, long[] y, int count) {
        if (isBitwise(op)) {
            bitwise(x, y, count, op == ReduceOp.XOR ? 0 : -1, op == ReduceOp.AND ? 0 : -1);
        } else if (op == ReduceOp.SUM) {
            add(x, y, count, tops);
        } else if (op == ReduceOp.PROD) {
            for (int shift = 0; shift < Long.SIZE; shift += laneBits) {
                multiply(x, y, count, firstLane << shift, shift);
            }
        } else {
            least(x, y, count, tops, flip, laneBits - 1);
        }
    }

    /** Each of the three operations is made of the bits that both have, and those that only one has. */
    private static void bitwise(long[] x, long[] y, int count, long both, long one) {
        for (int i = 0; i < count; i++) {
            x[i] = (x[i] & y[i] & both) | ((x[i] ^ y[i]) & one);
        }
    }

    /** The top bits are added apart, so that no carry leaves a lane. */
    private static void add(long[] x, long[] y, int count, long tops) {
        for (int i = 0; i < count; i++) {
            x[i] = ((x[i] & ~tops) + (y[i] & ~tops)) ^ ((x[i] ^ y[i]) & tops);
        }
    }

    private static void multiply(long[] x, long[] y, int count, long lane, int shift) {
        for (int i = 0; i < count; i++) {
            x[i] = (x[i] & ~lane) | (((x[i] & lane) * (y[i] >>> shift)) & lane);
        }
    }

    private static void least(long[] x, long[] y, int count, long tops, long flip, int topBit) {
        for (int i = 0; i < count; i++) {
            long a = x[i] ^ flip;
            long b = y[i] ^ flip;
            // A lane of a is less if its top bit is, or if those are equal and the rest borrows.
            long less = ((~a & b) | ~((a ^ b) | ((a | tops) - (b & ~tops)))) & tops;
            x[i] = y[i] ^ ((a ^ b) & (less | (less - (less >>> topBit))));
        }
    }
}
