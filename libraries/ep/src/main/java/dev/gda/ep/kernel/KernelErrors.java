package dev.gda.ep.kernel;

import static java.lang.foreign.ValueLayout.JAVA_LONG;

import dev.gda.ep.EpConfig;
import dev.gda.ep.RoundFailedException;
import dev.gda.ep.round.CallKind;
import dev.gda.ep.round.InputChecks;
import java.lang.foreign.MemorySegment;
import java.lang.invoke.VarHandle;

/** Words what a kernel has left in its {@code ErrorRecord}: a {@code Problem} of round.h, and three numbers. */
final class KernelErrors {
    static final long BYTES = 4 * Long.BYTES;

    private static final int BAD_ID = 1;
    private static final int PEER_BAD_ID = 2;
    private static final int REFUSED = 3;
    private static final int PEER_STOPPED = 4;
    private static final int OTHER_CALL = 5;
    private static final int SHORT_RESULTS = 6;
    private static final int OTHER_TOKENS = 7;

    private static final VarHandle WORD = JAVA_LONG.varHandle();
    private static final String CURE = " Every rank must call recover.";

    private KernelErrors() {}

    /** Throws if there is a error. One after which rounds go on is thrown only once. */
    static void check(MemorySegment errorRecord, EpConfig config) {
        // Acquire, paired with the kernel's release: the numbers were written first.
        long problem = (long) WORD.getAcquire(errorRecord, 0L);
        if (problem == 0) {
            return;
        }
        long first = errorRecord.getAtIndex(JAVA_LONG, 1);
        long second = errorRecord.getAtIndex(JAVA_LONG, 2);
        long third = errorRecord.getAtIndex(JAVA_LONG, 3);
        if (problem <= PEER_BAD_ID) {
            WORD.compareAndSet(errorRecord, 0L, problem, 0L);
        }
        int rank = (int) first;
        throw switch ((int) problem) {
            case BAD_ID ->
                new IllegalArgumentException(InputChecks.badId(config, first, second, third) + " It counted as -1.");
            case PEER_BAD_ID ->
                new RoundFailedException(
                        rank,
                        "Rank " + rank + " gave an id out of range to call " + second
                                + ", and it counted as -1. That rank's own check says which. All ranks can go on.");
            case REFUSED -> new IllegalStateException("This rank has refused its input to a call." + CURE);
            case PEER_STOPPED ->
                new RoundFailedException(
                        rank,
                        "Rank " + rank + " gave bad input or made another call, so this " + CallKind.describe(third)
                                + " did not finish. That rank's own exception says why." + CURE);
            case OTHER_CALL ->
                new RoundFailedException(
                        rank,
                        "Call " + second + " was " + CallKind.describe(third) + " here, but on rank " + rank
                                + " it was another, or had another handle." + CURE);
            case SHORT_RESULTS ->
                new IllegalArgumentException("The memory for results has " + third
                        + " bytes, which is too few for the rows that were received." + CURE);
            case OTHER_TOKENS ->
                new IllegalArgumentException(
                        "The handle was for " + (int) third + " tokens, but a graph has since dispatched "
                                + (third >>> Integer.SIZE) + " into its buffers." + CURE);
            default -> new IllegalStateException("A kernel reported the unknown problem " + problem);
        };
    }
}
