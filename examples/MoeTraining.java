import static java.lang.foreign.ValueLayout.JAVA_FLOAT;

import dev.gda.ep.EpConfig;
import dev.gda.ep.EpMode;
import dev.gda.ep.ExpertParallel;
import dev.gda.ep.Received;
import dev.gda.ep.Routing;
import dev.gda.ep.TokenType;
import dev.gda.job.Job;
import java.lang.foreign.MemorySegment;
import java.util.Arrays;
import java.util.Random;

/**
 * A forward and a backward pass through three mixture-of-experts layers, with rows packed by expert. Expert e of a layer
 * computes tanh(gain[e] * x), and the loss is half the sum of the squared outputs. Each rank checks the gradients of its
 * tokens, its weights and its experts against finite differences of the whole model in one process.
 *
 * <pre>./gda run -n 3 examples/MoeTraining.java</pre>
 */
public class MoeTraining {
    static final int LAYERS = 3;
    static final int EXPERTS = 7; // they need not divide by the ranks
    static final int TOP_K = 2;
    static final int HIDDEN = 8;
    static final int TOKENS = 6;

    // Any rank can make all ranks' data, which only the check relies on.
    final Random random = new Random(1);
    final float[][] gains = matrix(LAYERS, EXPERTS);
    final float[][] tokens;
    final float[][][] weights;
    final int[][][] ids;

    MoeTraining(int ranks) {
        tokens = matrix(ranks, TOKENS * HIDDEN);
        weights = new float[ranks][][];
        Arrays.setAll(weights, _ -> matrix(LAYERS, TOKENS * TOP_K));
        ids = new int[ranks][LAYERS][];
        for (int[][] ofRank : ids) {
            Arrays.setAll(ofRank, _ -> random.ints(TOKENS * TOP_K, 0, EXPERTS).toArray());
        }
    }

    public static void main(String[] args) {
        EpConfig config = EpConfig.builder(EpMode.THROUGHPUT)
                .experts(EXPERTS)
                .topK(TOP_K)
                .hidden(HIDDEN)
                .maxTokens(TOKENS)
                .tokenType(TokenType.FLOAT)
                .packedByExpert(true)
                .build();
        try (Job job = Job.join();
                ExpertParallel ep = ExpertParallel.open(job.world(), config)) {
            new MoeTraining(job.size()).step(ep);
            System.out.println("Rank " + job.rank() + ": gradients equal the one-process result");
        }
    }

    void step(ExpertParallel ep) {
        int me = ep.rank();
        int first = ep.firstExpert(me);
        Routing[] routings = new Routing[LAYERS];
        float[][] inputs = new float[LAYERS][];
        MemorySegment x = MemorySegment.ofArray(tokens[me].clone());

        for (int layer = 0; layer < LAYERS; layer++) {
            long handle = ep.dispatch(
                    x, MemorySegment.ofArray(ids[me][layer]), MemorySegment.ofArray(weights[me][layer]), TOKENS);
            routings[layer] = ep.newRouting();
            ep.keep(handle, routings[layer]);
            Received got = ep.received(handle);
            inputs[layer] = got.rows().toArray(JAVA_FLOAT);
            for (int local = 0; local < ep.localExperts(); local++) {
                int end = got.firstRow(local) + got.counts().expertTokens(local);
                for (int i = got.firstRow(local) * HIDDEN; i < end * HIDDEN; i++) {
                    got.combineBuffer().setAtIndex(JAVA_FLOAT, i, (float)
                            Math.tanh(gains[layer][first + local] * inputs[layer][i]));
                }
            }
            ep.combine(handle, got.combineBuffer(), x);
        }

        // With this loss the output is its own gradient. Each row of it comes to where its token's row was.
        for (int layer = LAYERS - 1; layer >= 0; layer--) {
            long handle = ep.replay(routings[layer], x);
            Received got = ep.received(handle);
            float[] ofRowWeights = new float[got.counts().receivedRows()];
            for (int local = 0; local < ep.localExperts(); local++) {
                float gain = gains[layer][first + local];
                float ofGain = 0;
                int end = got.firstRow(local) + got.counts().expertTokens(local);
                for (int i = got.firstRow(local) * HIDDEN; i < end * HIDDEN; i++) {
                    float ofResult = got.rows().getAtIndex(JAVA_FLOAT, i);
                    float result = (float) Math.tanh(gain * inputs[layer][i]);
                    float ofProduct = ofResult * (1 - result * result);
                    ofRowWeights[i / HIDDEN] += ofResult * result;
                    ofGain += got.rowWeight(i / HIDDEN) * ofProduct * inputs[layer][i];
                    got.combineBuffer().setAtIndex(JAVA_FLOAT, i, ofProduct * gain); // combine applies the weight
                }
                check("a gain", ofGain, gains[layer], first + local);
            }
            ep.combine(handle, got.combineBuffer(), x);
            float[] ofWeights = new float[TOKENS * TOP_K];
            ep.combineWeightGradients(handle, MemorySegment.ofArray(ofRowWeights), MemorySegment.ofArray(ofWeights));
            for (int i = 0; i < ofWeights.length; i++) {
                check("a weight", ofWeights[i], weights[me][layer], i);
            }
        }
        for (int i = 0; i < TOKENS * HIDDEN; i++) {
            check("a token", x.getAtIndex(JAVA_FLOAT, i), tokens[me], i);
        }
    }

    /** Compares a gradient with how the loss changes when that one number is nudged. */
    void check(String of, float gradient, float[] values, int index) {
        float value = values[index];
        float above = values[index] = value + 1e-4f;
        double rise = lossInOneProcess();
        float below = values[index] = value - 1e-4f;
        double expected = (rise - lossInOneProcess()) / (above - below);
        values[index] = value;
        if (!(Math.abs(gradient - expected) < 1e-4 * (1 + Math.abs(expected)))) {
            throw new AssertionError("The gradient of " + of + " is " + gradient + ", not " + expected);
        }
    }

    double lossInOneProcess() {
        double loss = 0;
        for (int rank = 0; rank < tokens.length; rank++) {
            for (int i = 0; i < TOKENS * HIDDEN; i++) {
                double x = tokens[rank][i];
                for (int layer = 0; layer < LAYERS; layer++) {
                    double sum = 0;
                    for (int choice = i / HIDDEN * TOP_K; choice < (i / HIDDEN + 1) * TOP_K; choice++) {
                        sum += weights[rank][layer][choice] * Math.tanh(gains[layer][ids[rank][layer][choice]] * x);
                    }
                    x = sum;
                }
                loss += x * x / 2;
            }
        }
        return loss;
    }

    float[][] matrix(int rows, int columns) {
        float[][] matrix = new float[rows][columns];
        for (float[] row : matrix) {
            for (int i = 0; i < columns; i++) {
                row[i] = random.nextFloat(0.3f, 1.2f);
            }
        }
        return matrix;
    }
}
