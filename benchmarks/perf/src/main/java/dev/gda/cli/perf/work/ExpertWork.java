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
        MemorySegment cycle = cycle(1);
        for (int token = 0; token < tokens; token++) {
            MemorySegment.copy(row(cycle, rank, token, seed), 0, input, token * ROW, ROW);
        }
    }

    /** Checks what a throughput dispatch brought, and returns the number of rows. */
    public int checkReceived(MemorySegment rows, MemorySegment ids, MemorySegment weights, int rank, int seed) {
        MemorySegment cycle = cycle(1);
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

    /** Checks the output of identity experts: in low-latency mode the weights add up to 1. */
    public void checkCombined(MemorySegment output, EpMode mode, int rank, int seed) {
        MemorySegment[] cycles =
                IntStream.rangeClosed(0, TOP).mapToObj(ExpertWork::cycle).toArray(MemorySegment[]::new);
        for (int token = 0; token < tokens; token++) {
            int copies = 0;
            for (int other = 0; other < ranks; other++) {
                copies += goesTo(rank, token, other) ? 1 : 0;
            }
            MemorySegment expected = row(cycles[mode == EpMode.THROUGHPUT ? copies : 1], rank, token, seed);
            Bench.verify(output.asSlice(token * ROW, ROW).mismatch(expected), -1);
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
    private static MemorySegment cycle(int factor) {
        MemorySegment cycle = MemorySegment.ofArray(new short[VALUES + HIDDEN]);
        for (int i = 0; i < VALUES + HIDDEN; i++) {
            cycle.setAtIndex(JAVA_SHORT, i, (short) (0x3000 + 3 * i % VALUES));
            TokenType.BF16.set(cycle, i, factor * TokenType.BF16.get(cycle, i));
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
