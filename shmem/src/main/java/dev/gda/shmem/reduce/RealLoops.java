package dev.gda.shmem.reduce;

import dev.gda.shmem.ReduceOp;

/** The loops over floating-point numbers, which leave their result in {@code x}. */
final class RealLoops {
    private RealLoops() {}

    /** Returns whether the sum has a NaN, found as {@link #oneNan} does. One loop is quicker than two, also to compile. */
    static boolean add(float[] x, float[] y, int count) {
        int least = 1;
        for (int i = 0; i < count; i++) {
            float sum = x[i] + y[i];
            x[i] = sum;
            least = Math.min(least, (int) (Math.abs(sum) + 1));
        }
        return least == 0;
    }

    /** For any operation but a sum. */
    static void combine(ReduceOp op, float[] x, float[] y, int count) {
        if (op == ReduceOp.PROD) {
            for (int i = 0; i < count; i++) {
                x[i] *= y[i];
            }
        } else if (op == ReduceOp.MIN) {
            for (int i = 0; i < count; i++) {
                x[i] = Math.min(x[i], y[i]);
            }
        } else {
            for (int i = 0; i < count; i++) {
                x[i] = Math.max(x[i], y[i]);
            }
        }
    }

    static void multiplyComplex(float[] x, float[] y, int count) {
        for (int i = 0; i < count; i += 2) {
            double real = x[i];
            double imaginary = x[i + 1];
            x[i] = (float) (real * y[i] - imaginary * y[i + 1]);
            x[i + 1] = (float) (real * y[i + 1] + imaginary * y[i]);
        }
    }

    /** Makes all NaNs the same. The first loop has no branch, so the JIT gives it vectors: only a NaN converts to 0. */
    static void oneNan(float[] x, int count) {
        int least = 1;
        for (int i = 0; i < count; i++) {
            least = Math.min(least, (int) (Math.abs(x[i]) + 1));
        }
        for (int i = 0; least == 0 && i < count; i++) {
            x[i] = Float.isNaN(x[i]) ? Float.NaN : x[i];
        }
    }

    static boolean add(double[] x, double[] y, int count) {
        int least = 1;
        for (int i = 0; i < count; i++) {
            double sum = x[i] + y[i];
            x[i] = sum;
            least = Math.min(least, (int) (Math.abs(sum) + 1));
        }
        return least == 0;
    }

    static void combine(ReduceOp op, double[] x, double[] y, int count) {
        if (op == ReduceOp.PROD) {
            for (int i = 0; i < count; i++) {
                x[i] *= y[i];
            }
        } else if (op == ReduceOp.MIN) {
            for (int i = 0; i < count; i++) {
                x[i] = Math.min(x[i], y[i]);
            }
        } else {
            for (int i = 0; i < count; i++) {
                x[i] = Math.max(x[i], y[i]);
            }
        }
    }

    static void multiplyComplex(double[] x, double[] y, int count) {
        for (int i = 0; i < count; i += 2) {
            double real = x[i];
            double imaginary = x[i + 1];
            x[i] = real * y[i] - imaginary * y[i + 1];
            x[i + 1] = real * y[i + 1] + imaginary * y[i];
        }
    }

    static void oneNan(double[] x, int count) {
        int least = 1;
        for (int i = 0; i < count; i++) {
            least = Math.min(least, (int) (Math.abs(x[i]) + 1));
        }
        for (int i = 0; least == 0 && i < count; i++) {
            x[i] = Double.isNaN(x[i]) ? Double.NaN : x[i];
        }
    }
}
