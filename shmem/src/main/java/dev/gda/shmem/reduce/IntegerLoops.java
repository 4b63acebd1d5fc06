package dev.gda.shmem.reduce;

import dev.gda.shmem.ReduceOp;

/**
 * The loops over integers, which leave their result in {@code x}. For MIN and MAX they take the least after an exclusive or
 * with {@code flip}: its sign bit gives the unsigned order, and its complement the reverse one.
 */
final class IntegerLoops {
    private IntegerLoops() {}

    static boolean isBitwise(ReduceOp op) {
        return op == ReduceOp.AND || op == ReduceOp.OR || op == ReduceOp.XOR;
    }

    static void bitwise(ReduceOp op, long[] x, long[] y, int count) {
        if (op == ReduceOp.AND) {
            for (int i = 0; i < count; i++) {
                x[i] &= y[i];
            }
        } else if (op == ReduceOp.OR) {
            for (int i = 0; i < count; i++) {
                x[i] |= y[i];
            }
        } else {
            for (int i = 0; i < count; i++) {
                x[i] ^= y[i];
            }
        }
    }

    static void combine(ReduceOp op, byte flip, byte[] x, byte[] y, int count) {
        if (op == ReduceOp.SUM) {
            for (int i = 0; i < count; i++) {
                x[i] += y[i];
            }
        } else if (op == ReduceOp.PROD) {
            for (int i = 0; i < count; i++) {
                x[i] *= y[i];
            }
        } else {
            for (int i = 0; i < count; i++) {
                x[i] = (byte) (Math.min(x[i] ^ flip, y[i] ^ flip) ^ flip);
            }
        }
    }

    static void combine(ReduceOp op, short flip, short[] x, short[] y, int count) {
        if (op == ReduceOp.SUM) {
            for (int i = 0; i < count; i++) {
                x[i] += y[i];
            }
        } else if (op == ReduceOp.PROD) {
            for (int i = 0; i < count; i++) {
                x[i] *= y[i];
            }
        } else {
            for (int i = 0; i < count; i++) {
                x[i] = (short) (Math.min(x[i] ^ flip, y[i] ^ flip) ^ flip);
            }
        }
    }

    static void combine(ReduceOp op, int flip, int[] x, int[] y, int count) {
        if (op == ReduceOp.SUM) {
            for (int i = 0; i < count; i++) {
                x[i] += y[i];
            }
        } else if (op == ReduceOp.PROD) {
            for (int i = 0; i < count; i++) {
                x[i] *= y[i];
            }
        } else {
            for (int i = 0; i < count; i++) {
                x[i] = Math.min(x[i] ^ flip, y[i] ^ flip) ^ flip;
            }
        }
    }

    static void combine(ReduceOp op, long flip, long[] x, long[] y, int count) {
        if (op == ReduceOp.SUM) {
            for (int i = 0; i < count; i++) {
                x[i] += y[i];
            }
        } else if (op == ReduceOp.PROD) {
            for (int i = 0; i < count; i++) {
                x[i] *= y[i];
            }
        } else {
            for (int i = 0; i < count; i++) {
                x[i] = Math.min(x[i] ^ flip, y[i] ^ flip) ^ flip;
            }
        }
    }
}
