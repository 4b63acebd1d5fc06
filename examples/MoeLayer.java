import static java.lang.foreign.ValueLayout.JAVA_FLOAT;

import dev.gda.ep.EpConfig;
import dev.gda.ep.EpMode;
import dev.gda.ep.ExpertParallel;
import dev.gda.ep.Received;
import dev.gda.ep.TokenType;
import dev.gda.job.Job;
import java.lang.foreign.MemorySegment;
import java.util.Arrays;
import java.util.Comparator;
import java.util.Random;
import java.util.stream.IntStream;

/**
 * A mixture-of-experts layer: a softmax router picks two experts for each token, the experts are two-layer perceptrons
 * spread over the ranks, and their results are added by weight. It runs in both modes, and each rank checks its tokens
 * against the same layer computed in one process.
 *
 * <pre>./gda run -n 4 examples/MoeLayer.java</pre>
 */
public class MoeLayer {
    static final int HIDDEN = 64;
    static final int INNER = 96;
    static final int TOP_K = 2;
    static final int EXPERTS_PER_RANK = 4;
    static final int MAX_TOKENS = 48;

    record Expert(float[][] up, float[][] down) {
        /** Any rank can make any expert's parameters, which the check relies on. */
        static Expert number(int id) {
            return new Expert(random(INNER, HIDDEN, 2 * id + 1000), random(HIDDEN, INNER, 2 * id + 1001));
        }

        float[] apply(float[] token) {
            float[] inner = times(up, token);
            for (int i = 0; i < INNER; i++) {
                inner[i] /= 1 + (float) Math.exp(-inner[i]);
            }
            return times(down, inner);
        }
    }

    public static void main(String[] args) {
        try (Job job = Job.join()) {
            int experts = EXPERTS_PER_RANK * job.size();
            int count = MAX_TOKENS - 7 * (job.rank() % 4); // ranks need not have equally many
            float[][] tokens = random(count, HIDDEN, job.rank());
            int[] ids = new int[count * TOP_K];
            float[] weights = new float[count * TOP_K];
            route(random(experts, HIDDEN, -1), tokens, ids, weights);
            float[] expected = inOneProcess(experts, tokens, ids, weights);

            for (EpMode mode : EpMode.values()) {
                EpConfig config = EpConfig.builder(mode)
                        .experts(experts)
                        .topK(TOP_K)
                        .hidden(HIDDEN)
                        .maxTokens(MAX_TOKENS)
                        .tokenType(TokenType.FLOAT)
                        .build();
                try (ExpertParallel ep = ExpertParallel.open(job.world(), config)) {
                    float[] output = forward(ep, tokens, ids, weights);
                    for (int i = 0; i < output.length; i++) {
                        if (!(Math.abs(output[i] - expected[i]) < 1e-6)) {
                            throw new AssertionError(
                                    mode + ": element " + i + " is " + output[i] + ", not " + expected[i]);
                        }
                    }
                }
            }
            System.out.println("Rank " + job.rank() + ": " + count + " tokens equal the one-process result");
        }
    }

    static float[] forward(ExpertParallel ep, float[][] tokens, int[] ids, float[] weights) {
        MemorySegment input = MemorySegment.ofArray(new float[tokens.length * HIDDEN]);
        for (int token = 0; token < tokens.length; token++) {
            setRow(input, token, tokens[token]);
        }
        long handle = ep.dispatch(input, MemorySegment.ofArray(ids), MemorySegment.ofArray(weights), tokens.length);

        Received received = ep.received(handle);
        Expert[] mine = new Expert[ep.localExperts()];
        Arrays.setAll(mine, local -> Expert.number(ep.firstExpert(ep.rank()) + local));
        if (ep.config().mode() == EpMode.LOW_LATENCY) {
            runByExpert(mine, received);
        } else {
            runByRow(mine, received);
            System.out.println("Rank " + ep.rank() + ": tokens for each expert "
                    + IntStream.range(0, mine.length)
                            .mapToObj(received.counts()::expertTokens)
                            .toList()
                    + ", from each rank "
                    + IntStream.range(0, ep.size())
                            .mapToObj(received.counts()::rowsFrom)
                            .toList());
        }

        float[] output = new float[tokens.length * HIDDEN];
        ep.combine(handle, received.combineBuffer(), MemorySegment.ofArray(output));
        return output;
    }

    /** Low latency: each expert has rows of its own, and combine applies the weights. */
    static void runByExpert(Expert[] experts, Received received) {
        for (int local = 0; local < experts.length; local++) {
            int first = received.firstRow(local);
            for (int row = first; row < first + received.counts().expertTokens(local); row++) {
                setRow(received.combineBuffer(), row, experts[local].apply(row(received.rows(), row)));
            }
        }
    }

    /** Throughput: a row may be for several of this rank's experts, whose results are weighted and added here. */
    static void runByRow(Expert[] experts, Received received) {
        for (int row = 0; row < received.counts().receivedRows(); row++) {
            float[] sum = new float[HIDDEN];
            for (int k = 0; k < TOP_K; k++) {
                int local = received.localExpert(row, k);
                if (local >= 0) {
                    add(sum, 0, received.weight(row, k), experts[local].apply(row(received.rows(), row)));
                }
            }
            setRow(received.combineBuffer(), row, sum);
        }
    }

    static void route(float[][] router, float[][] tokens, int[] ids, float[] weights) {
        for (int token = 0; token < tokens.length; token++) {
            float[] scores = times(router, tokens[token]);
            int[] best = IntStream.range(0, scores.length)
                    .boxed()
                    .sorted(Comparator.comparingDouble(expert -> -scores[expert]))
                    .limit(TOP_K)
                    .mapToInt(Integer::intValue)
                    .toArray();
            double total = Arrays.stream(best)
                    .mapToDouble(expert -> Math.exp(scores[expert]))
                    .sum();
            for (int k = 0; k < TOP_K; k++) {
                ids[token * TOP_K + k] = best[k];
                weights[token * TOP_K + k] = (float) (Math.exp(scores[best[k]]) / total);
            }
        }
    }

    static float[] inOneProcess(int experts, float[][] tokens, int[] ids, float[] weights) {
        Expert[] all = IntStream.range(0, experts).mapToObj(Expert::number).toArray(Expert[]::new);
        float[] output = new float[tokens.length * HIDDEN];
        for (int choice = 0; choice < ids.length; choice++) {
            int token = choice / TOP_K;
            add(output, token * HIDDEN, weights[choice], all[ids[choice]].apply(tokens[token]));
        }
        return output;
    }

    static float[] times(float[][] matrix, float[] vector) {
        float[] product = new float[matrix.length];
        for (int i = 0; i < matrix.length; i++) {
            for (int j = 0; j < vector.length; j++) {
                product[i] += matrix[i][j] * vector[j];
            }
        }
        return product;
    }

    static void add(float[] sum, int offset, float weight, float[] term) {
        for (int i = 0; i < term.length; i++) {
            sum[offset + i] += weight * term[i];
        }
    }

    static float[][] random(int rows, int columns, long seed) {
        Random random = new Random(seed);
        float[][] matrix = new float[rows][columns];
        for (float[] row : matrix) {
            for (int i = 0; i < columns; i++) {
                row[i] = (float) random.nextGaussian(0, 0.15);
            }
        }
        return matrix;
    }

    static float[] row(MemorySegment rows, long row) {
        return rows.asSlice(row * HIDDEN * Float.BYTES, HIDDEN * Float.BYTES).toArray(JAVA_FLOAT);
    }

    static void setRow(MemorySegment rows, long row, float[] values) {
        MemorySegment.copy(values, 0, rows, JAVA_FLOAT, row * HIDDEN * Float.BYTES, HIDDEN);
    }
}
