package dev.gda.cli.perf.work;

import static java.lang.foreign.ValueLayout.JAVA_FLOAT;
import static java.lang.foreign.ValueLayout.JAVA_INT;
import static java.lang.foreign.ValueLayout.JAVA_SHORT;

import dev.gda.cli.perf.timing.Bench;
import dev.gda.ep.EpConfig;
import dev.gda.ep.EpMode;
import dev.gda.ep.TokenType;
import java.lang.foreign.MemorySegment;
import java.util.Arrays;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.function.IntPredicate;
import java.util.stream.IntStream;

/** The tokens and routing that {@code benchmarks/peers/mpi_peer.c} defines, and the checks of what they become. */
public final class ExpertWork {
    public static final int HIDDEN = 7168;
    public static final long ROW = 2L * HIDDEN;
    public static final int TOP = 8;
    public static final int EXPERTS = 256;
    public static final int FEW_TOKENS = 128;
    public static final int MANY_TOKENS = 4096;

    private static final int VALUES = 0x2000;

    private final int ranks;
    private final int tokens;
    private final int[][] routes;

    public ExpertWork(int ranks, int tokens) {
        this.ranks = ranks;
        this.tokens = tokens;
        routes = IntStream.range(0, ranks).mapToObj(this::route).toArray(int[][]::new);
    }

    public EpConfig config(EpMode mode) {
        return EpConfig.builder(mode)
                .experts(EXPERTS)
                .topK(TOP)
                .hidden(HIDDEN)
                .maxTokens(tokens)
                .build();
    }

    public MemorySegment ids(int rank) {
        return MemorySegment.ofArray(routes[rank]);
    }

    public MemorySegment weights() {
        float[] weights = new float[tokens * TOP];
        Arrays.fill(weights, 1f / TOP);
        return MemorySegment.ofArray(weights);
    }

    public void fill(MemorySegment input, int rank, int seed) {
        MemorySegment cycle = cycle(1, 0);
        for (int token = 0; token < tokens; token++) {
            MemorySegment.copy(row(cycle, rank, token, seed), 0, input, token * ROW, ROW);
        }
    }

    /** Checks what a throughput dispatch brought, and returns the number of rows. */
    public int checkReceived(MemorySegment rows, MemorySegment ids, MemorySegment weights, int rank, int seed) {
        MemorySegment cycle = cycle(1, 0);
        int row = 0;
        for (int source = 0; source < ranks; source++) {
            for (int token = 0; token < tokens; token++) {
                if (goesTo(source, token, rank)) {
                    Bench.verify(rows.asSlice(row * ROW, ROW).mismatch(row(cycle, source, token, seed)), -1);
                    for (int k = 0; k < TOP; k++) {
                        int expert = routes[source][token * TOP + k];
                        boolean here = rankOf(expert) == rank;
                        Bench.verify(
                                ids.getAtIndex(JAVA_INT, (long) row * TOP + k), here ? expert % (EXPERTS / ranks) : -1);
                        Bench.verify(
                                Math.round(TOP * weights.getAtIndex(JAVA_FLOAT, (long) row * TOP + k)), here ? 1 : 0);
                    }
                    row++;
                }
            }
        }
        return row;
    }

    /** Checks what a dispatch brought to one expert of a rank, and returns the number of rows. */
    public int checkExpertsRows(MemorySegment rows, int rank, int localExpert, int seed) {
        MemorySegment cycle = cycle(1, 0);
        int row = 0;
        for (int source = 0; source < ranks; source++) {
            for (int choice = 0; choice < tokens * TOP; choice++) {
                if (routes[source][choice] == rank * (EXPERTS / ranks) + localExpert) {
                    Bench.verify(rows.asSlice(row++ * ROW, ROW).mismatch(row(cycle, source, choice / TOP, seed)), -1);
                }
            }
        }
        return row;
    }

    /** Checks the output of identity experts. The results of ranks that are {@code summed} were added up first. */
    public void checkCombined(MemorySegment output, EpMode mode, int rank, int seed, IntPredicate summed) {
        Map<List<Float>, MemorySegment> cycles = new HashMap<>();
        for (int token = 0; token < tokens; token++) {
            float[] factors = new float[2];
            for (int other = 0; other < ranks && mode == EpMode.THROUGHPUT; other++) {
                factors[summed.test(other) ? 1 : 0] += goesTo(rank, token, other) ? 1 : 0;
            }
            for (int k = 0; k < TOP && mode == EpMode.LOW_LATENCY; k++) {
                factors[summed.test(rankOf(routes[rank][token * TOP + k])) ? 1 : 0] += 1f / TOP;
            }
            MemorySegment cycle =
                    cycles.computeIfAbsent(List.of(factors[0], factors[1]), _ -> cycle(factors[0], factors[1]));
            Bench.verify(output.asSlice(token * ROW, ROW).mismatch(row(cycle, rank, token, seed)), -1);
        }
    }

    private boolean goesTo(int source, int token, int rank) {
        for (int k = 0; k < TOP; k++) {
            if (rankOf(routes[source][token * TOP + k]) == rank) {
                return true;
            }
        }
        return false;
    }

    private int rankOf(int expert) {
        return expert / (EXPERTS / ranks);
    }

    /** Element i of a row is {@code 0x3000 + (first + 3 i) mod VALUES}, so every row is a piece of this one sequence. */
    private static MemorySegment cycle(float factor, float roundedFactor) {
        MemorySegment cycle = MemorySegment.ofArray(new short[VALUES + HIDDEN]);
        for (int i = 0; i < VALUES + HIDDEN; i++) {
            cycle.setAtIndex(JAVA_SHORT, i, (short) (0x3000 + 3 * i % VALUES));
            float value = TokenType.BF16.get(cycle, i);
            TokenType.BF16.set(cycle, i, roundedFactor * value);
            TokenType.BF16.set(cycle, i, factor * value + TokenType.BF16.get(cycle, i));
        }
        return cycle;
    }

    private static MemorySegment row(MemorySegment cycle, int rank, int token, int seed) {
        long inverseOfThree = (VALUES + 1) / 3;
        // The last term keeps apart the rows of ranks whose numbers differ by 2.
        long first = (long) seed + (long) rank * MANY_TOKENS + token + rank / 2 * 1021L;
        return cycle.asSlice(first * inverseOfThree % VALUES * Short.BYTES, ROW);
    }

    private int[] route(int rank) {
        int[] experts = new int[tokens * TOP];
        long state = rank + 1L;
        for (int chosen = 0; chosen < experts.length; ) {
            state = state * 6364136223846793005L + 1442695040888963407L;
            int expert = (int) (state >>> 56);
            if (Arrays.stream(experts, chosen - chosen % TOP, chosen).noneMatch(earlier -> earlier == expert)) {
                experts[chosen++] = expert;
            }
        }
        return experts;
    }
}
