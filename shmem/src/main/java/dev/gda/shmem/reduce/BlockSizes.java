package dev.gda.shmem.reduce;

/**
 * Cuts the work of a loop into calls, of which the first are short. The JIT compiles a loop after 100 calls or 60,000 turns,
 * so this spares the interpreter most of those turns. Many more short calls would have it optimise for short ones.
 */
final class BlockSizes {
    private static final int SHORT_CALLS = 130;

    private final int shortest;
    private final int longest;
    private int shortCallsLeft = SHORT_CALLS;

    BlockSizes(int shortest, int longest) {
        this.shortest = shortest;
        this.longest = longest;
    }

    /** Returns how much the next call takes of what is left. */
    int next(long left) {
        if (shortCallsLeft == 0) {
            return (int) Math.min(longest, left);
        }
        shortCallsLeft--;
        return (int) Math.min(shortest, left);
    }
}
