package dev.gda.testing;

/** Chooses between the sample of tests that a developer runs and the full matrix. */
public final class Matrix {
    /** True where {@code CI} is set, and with {@code -Dgda.test.full}. */
    public static final boolean FULL = System.getenv("CI") != null || Boolean.getBoolean("gda.test.full");

    private Matrix() {}

    public static <T> T pick(T sample, T full) {
        return FULL ? full : sample;
    }

    static boolean isFull() {
        return FULL;
    }
}
