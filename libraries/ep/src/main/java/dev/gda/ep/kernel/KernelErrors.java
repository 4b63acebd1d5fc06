package dev.gda.ep.kernel;

import dev.gda.ep.EpConfig;
import dev.gda.ep.RoundFailedException;
import dev.gda.ep.round.CallKind;
import dev.gda.ep.round.InputChecks;
import dev.gda.gpu.layout.CValue;
import java.lang.foreign.MemorySegment;
import java.util.Map;

/** Turns the {@code ErrorRecord} of round.h into exceptions. */
final class KernelErrors {
    private static final Map<Long, String> PROBLEMS = KernelSource.TYPES.enumerators("Problem");
    private static final String CURE = " Every rank must call recover.";

    private final CValue code;
    private final CValue details;
    private final EpConfig config;

    KernelErrors(MemorySegment memory, EpConfig config) {
        CValue record = KernelSource.TYPES.view("ErrorRecord", memory);
        this.code = record.field("problem");
        this.details = record.field("details");
        this.config = config;
    }

    /** Throws if there is an error. One after which rounds go on is thrown only once. */
    void check() {
        long problem = code.get();
        if (problem == 0) {
            return;
        }
        long first = details.element(0).get();
        long second = details.element(1).get();
        long third = details.element(2).get();
        String name = PROBLEMS.getOrDefault(problem, "");
        if (name.equals("BAD_ID") || name.equals("PEER_BAD_ID")) {
            code.compareAndSet(problem, 0);
        }
        int rank = (int) first;
        throw switch (name) {
            case "BAD_ID" ->
                new IllegalArgumentException(InputChecks.badId(config, first, second, third) + " It counted as -1.");
            case "PEER_BAD_ID" ->
                new RoundFailedException(
                        rank,
                        "Rank " + rank + " gave an id out of range to call " + second
                                + ", and it counted as -1. That rank's own check says which. All ranks can go on.");
            case "REFUSED" -> new IllegalStateException("This rank has refused its input to a call." + CURE);
            case "PEER_STOPPED" ->
                new RoundFailedException(
                        rank,
                        "Rank " + rank + " gave bad input or made another call, so this " + CallKind.describe(third)
                                + " did not finish. That rank's own exception says why." + CURE);
            case "OTHER_CALL" ->
                new RoundFailedException(
                        rank,
                        "Call " + second + " was " + CallKind.describe(third) + " here, but on rank " + rank
                                + " it was another, or had another handle." + CURE);
            case "SHORT_RESULTS" ->
                new IllegalArgumentException("The memory for results has " + third
                        + " bytes, which is too few for the rows that were received." + CURE);
            case "OTHER_TOKENS" ->
                new IllegalArgumentException(
                        "The handle or routing was for " + (int) third + " tokens, but a graph has since put "
                                + (third >>> Integer.SIZE) + " into its buffers." + CURE);
            default -> new IllegalStateException("A kernel reported the unknown problem " + problem);
        };
    }
}
