package dev.gda.testing;

/** Chooses between the sample of tests that a developer runs, the full matrix of CI, and all that a release passes. */
public final class Matrix {
    /** True with {@code -Dgda.test.exhaustive}. */
    public static final boolean EXHAUSTIVE = Boolean.getBoolean("gda.test.exhaustive");

    /** True where {@code CI} is set, with {@code -Dgda.test.full}, and in an exhaustive run. */
    public static final boolean FULL = EXHAUSTIVE || System.getenv("CI") != null || Boolean.getBoolean("gda.test.full");

    private Matrix() {}

    public static <T> T pick(T sample, T full) {
        return FULL ? full : sample;
    }

    public static <T> T pick(T sample, T full, T exhaustive) {
        return EXHAUSTIVE ? exhaustive : pick(sample, full);
    }

    static boolean isExhaustive() {
        return EXHAUSTIVE;
    }

    static boolean isFull() {
        return FULL;
    }
}
