/** The random numbers of the C twins. */
final class Draws {
    private Draws() {}

    static long next(long state) {
        return state * 6364136223846793005L + 1442695040888963407L;
    }

    static int below(long random, int bound) {
        return (int) ((random >>> 32) * bound >>> 32);
    }
}
