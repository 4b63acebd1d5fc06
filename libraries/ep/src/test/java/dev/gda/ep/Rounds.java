package dev.gda.ep;

import static org.junit.jupiter.api.Assertions.assertEquals;

import java.lang.foreign.MemorySegment;
import java.util.Set;
import java.util.SplittableRandom;

/** One rank's side of checked rounds. All ranks draw the same calls from the seed, and each its own way to make them. */
final class Rounds {
    static final int MOST_LAYERS = 3;

    private final Layer layer;
    private final EpConfig config;
    private final int rank;
    private final int[] hostOfRank;
    private final SplittableRandom shared;
    private final SplittableRandom own;

    Rounds(Layer layer, EpConfig config, int rank, int[] hostOfRank, long seed) {
        this.layer = layer;
        this.config = config;
        this.rank = rank;
        this.hostOfRank = hostOfRank;
        shared = new SplittableRandom(seed);
        own = new SplittableRandom(seed + 1 + rank);
    }

    static EpConfig randomConfig(EpMode mode, int ranks, long seed) {
        SplittableRandom random = new SplittableRandom(seed);
        int[] hiddens = {1, 7, 16, 33, 128, 129, 256, 391, 2080};
        int hidden = hiddens[random.nextInt(hiddens.length)];
        EpConfig.Builder builder = EpConfig.builder(mode)
                .experts(random.nextBoolean() ? ranks * random.nextInt(1, 6) : random.nextInt(1, 5 * ranks))
                .topK(random.nextInt(10) == 0 ? EpConfig.MAX_TOP_K : random.nextInt(1, 9))
                .hidden(hidden)
                .maxTokens(random.nextInt(1, hidden > 200 ? 6 : hidden > 40 ? 40 : 100))
                .tokenType(random.nextBoolean() ? TokenType.BF16 : TokenType.values()[random.nextInt(3)])
                .longIds(random.nextBoolean())
                .expertAlignment(random.nextBoolean() ? 1 : random.nextInt(2, 17))
                .packedByExpert(random.nextInt(3) == 0)
                .sumWithinHost(random.nextBoolean());
        int rows = random.nextInt(6);
        if (rows < 2) {
            builder.fp8Dispatch(true)
                    .fp8Format(Fp8Format.values()[random.nextInt(2)])
                    .scaleType(ScaleType.values()[random.nextInt(3)])
                    .columnMajorScales(random.nextBoolean());
        } else if (rows == 2) {
            int scaleBytes = random.nextInt(10) * (random.nextBoolean() ? 1 : 4);
            builder.opaqueRows(Math.ceilDiv(hidden, 2), scaleBytes)
                    .columnMajorScales(scaleBytes > 0 && scaleBytes % 4 == 0 && random.nextBoolean());
        }
        return builder.build();
    }

    /** Plain rounds, replays, two handles interleaved, and backward passes, back to back. */
    void run(int steps) {
        for (int step = 0; step < steps; step++) {
            switch (shared.nextInt(4)) {
                case 0 -> plain(next());
                case 1 -> replayed();
                case 2 -> interleaved();
                default -> trained(shared.nextInt(1, MOST_LAYERS + 1));
            }
        }
    }

    /** A forward pass through some layers, and a backward pass along their kept routings. */
    void trained(int layers) {
        Reference[] rounds = new Reference[layers];
        Object[] routings = new Object[layers];
        for (int i = 0; i < layers; i++) {
            rounds[i] = next();
            routings[i] = layer.keep(plain(rounds[i]));
        }
        for (int i = layers - 1; i >= 0; i--) {
            Reference back = rounds[i].rerolled(shared.nextLong());
            long handle = layer.replayKept(routings[i], back.batches().get(rank), quantised());
            float[] gradients = back.weightGradients(layer.received(handle), rank);
            finish(back, handle);
            back.checkWeightGradients(layer.combineWeightGradients(handle, gradients), rank, hostOfRank);
        }
    }

    Reference next() {
        return Reference.random(
                config,
                hostOfRank.length,
                shared.nextLong(),
                Set.copyOf(layer.ep().maskedRanks()));
    }

    long plain(Reference round) {
        long handle = layer.dispatch(round.batches().get(rank), quantised(), false);
        finish(round, handle);
        return handle;
    }

    void finish(Reference round, long handle) {
        combine(round, handle, false).checkCombined(layer.output(handle), rank, hostOfRank);
    }

    private void replayed() {
        Reference first = next();
        long handle = plain(first);
        if (shared.nextBoolean()) {
            plain(next());
        }
        Reference again = first.rerolled(shared.nextLong());
        layer.replay(handle, again.batches().get(rank), quantised());
        finish(again, handle);
    }

    private void interleaved() {
        boolean halves = config.mode() == EpMode.LOW_LATENCY;
        Reference[] rounds = {next(), next()};
        long[] handles = new long[2];
        for (int i = 0; i < 2; i++) {
            handles[i] = layer.dispatch(rounds[i].batches().get(rank), quantised(), halves);
        }
        int first = shared.nextInt(2);
        for (int i : new int[] {first, 1 - first}) {
            if (halves) {
                layer.receive(handles[i]);
            }
            rounds[i] = combine(rounds[i], handles[i], true);
        }
        first = shared.nextInt(2);
        for (int i : new int[] {first, 1 - first}) {
            layer.receive(handles[i]);
            rounds[i].checkCombined(layer.output(handles[i]), rank, hostOfRank);
        }
    }

    /** Returns the round with the weights that apply. */
    private Reference combine(Reference round, long handle, boolean half) {
        Received received = layer.received(handle);
        round.checkReceived(received, rank);
        assertEquals(round.networkRows(rank, hostOfRank), received.counts().networkRows());
        boolean tokenRows = !config.fp8Dispatch() && !config.opaqueRows();
        Layer.Results where = Layer.Results.values()[own.nextInt(tokenRows ? 3 : 2)];
        Reference weighted =
                config.rowsByExpert() && shared.nextBoolean() ? round.reweighted(shared.nextLong()) : round;
        MemorySegment weights = weighted == round
                ? null
                : MemorySegment.ofArray(weighted.batches().get(rank).weights().clone());
        layer.combine(handle, where, results -> round.runExperts(received, rank, results), weights, half);
        return weighted;
    }

    private boolean quantised() {
        return config.opaqueRows() || (config.fp8Dispatch() && own.nextBoolean());
    }
}
