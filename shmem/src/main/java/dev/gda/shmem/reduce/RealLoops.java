package dev.gda.shmem.reduce;

import dev.gda.shmem.ReduceOp;

/**
 * The loops over floating-point numbers, which leave their result in {@code x}, with all NaNs the same.
 *
 * <p>Each loop has a method of its own, or a program's second operation would undo the JIT's work on the first. It returns 0
 * if it made a NaN, since only that converts to 0 there; with a branch, the JIT would give it no vectors.
 */
final class RealLoops {
    private RealLoops() {}

    static void combine(ReduceOp op, float[] x, float[] y, int count) {
        int least = switch (op) {
            case SUM -> add(x, y, count);
            case PROD -> multiply(x, y, count);
            case MIN -> min(x, y, count);
            default -> max(x, y, count);
        };
        if (least == 0) {
            oneNan(x, count);
        }
    }

    static void multiplyComplex(float[] x, float[] y, int count) {
        for (int i = 0; i < count; i += 2) {
            double real = x[i];
            double imaginary = x[i + 1];
            x[i] = (float) (real * y[i] - imaginary * y[i + 1]);
            x[i + 1] = (float) (real * y[i + 1] + imaginary * y[i]);
        }
        oneNan(x, count);
    }

    private static int add(float[] x, float[] y, int count) {
        int least = 1;
        for (int i = 0; i < count; i++) {
            float result = x[i] + y[i];
            x[i] = result;
            least = Math.min(least, (int) (Math.abs(result) + 1));
        }
        return least;
    }

    private static int multiply(float[] x, float[] y, int count) {
        int least = 1;
        for (int i = 0; i < count; i++) {
            float result = x[i] * y[i];
            x[i] = result;
            least = Math.min(least, (int) (Math.abs(result) + 1));
        }
        return least;
    }

    private static int min(float[] x, float[] y, int count) {
        int least = 1;
        for (int i = 0; i < count; i++) {
            float result = Math.min(x[i], y[i]);
            x[i] = result;
            least = Math.min(least, (int) (Math.abs(result) + 1));
        }
        return least;
    }

    private static int max(float[] x, float[] y, int count) {
        int least = 1;
        for (int i = 0; i < count; i++) {
            float result = Math.max(x[i], y[i]);
            x[i] = result;
            least = Math.min(least, (int) (Math.abs(result) + 1));
        }
        return least;
    }

    private static void oneNan(float[] x, int count) {
        for (int i = 0; i < count; i++) {
            x[i] = Float.isNaN(x[i]) ? Float.NaN : x[i];
        }
    }

    static void combine(ReduceOp op, double[] x, double[] y, int count) {
        int least = switch (op) {
            case SUM -> add(x, y, count);
            case PROD -> multiply(x, y, count);
            case MIN -> min(x, y, count);
            default -> max(x, y, count);
        };
        if (least == 0) {
            oneNan(x, count);
        }
    }

    static void multiplyComplex(double[] x, double[] y, int count) {
        for (int i = 0; i < count; i += 2) {
            double real = x[i];
            double imaginary = x[i + 1];
            x[i] = real * y[i] - imaginary * y[i + 1];
            x[i + 1] = real * y[i + 1] + imaginary * y[i];
        }
        oneNan(x, count);
    }

    private static int add(double[] x, double[] y, int count) {
        int least = 1;
        for (int i = 0; i < count; i++) {
            double result = x[i] + y[i];
            x[i] = result;
            least = Math.min(least, (int) (Math.abs(result) + 1));
        }
        return least;
    }

    private static int multiply(double[] x, double[] y, int count) {
        int least = 1;
        for (int i = 0; i < count; i++) {
            double result = x[i] * y[i];
            x[i] = result;
            least = Math.min(least, (int) (Math.abs(result) + 1));
        }
        return least;
    }

    private static int min(double[] x, double[] y, int count) {
        int least = 1;
        for (int i = 0; i < count; i++) {
            double result = Math.min(x[i], y[i]);
            x[i] = result;
            least = Math.min(least, (int) (Math.abs(result) + 1));
        }
        return least;
    }

    private static int max(double[] x, double[] y, int count) {
        int least = 1;
        for (int i = 0; i < count; i++) {
            double result = Math.max(x[i], y[i]);
            x[i] = result;
            least = Math.min(least, (int) (Math.abs(result) + 1));
        }
        return least;
    }

    private static void oneNan(double[] x, int count) {
        for (int i = 0; i < count; i++) {
            x[i] = Double.isNaN(x[i]) ? Double.NaN : x[i];
        }
    }
}
