package dev.gda.ep;

import static org.junit.jupiter.api.Assertions.assertEquals;

import java.util.Set;
import java.util.SplittableRandom;

/** One rank's side of checked rounds. All ranks draw the same calls from the seed, and each its own way to make them. */
final class Rounds {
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
        return EpConfig.builder(mode)
                .experts(ranks * random.nextInt(1, 6))
                .topK(random.nextInt(10) == 0 ? EpConfig.MAX_TOP_K : random.nextInt(1, 9))
                .hidden(hidden)
                .maxTokens(random.nextInt(1, hidden > 200 ? 6 : 40))
                .tokenType(random.nextBoolean() ? TokenType.BF16 : TokenType.values()[random.nextInt(3)])
                .fp8Dispatch(random.nextInt(3) == 0)
                .longIds(random.nextBoolean())
                .expertAlignment(random.nextBoolean() ? 1 : random.nextInt(2, 17))
                .build();
    }

    /** Plain rounds, replays, and two handles interleaved, back to back. */
    void run(int steps) {
        for (int step = 0; step < steps; step++) {
            switch (shared.nextInt(3)) {
                case 0 -> plain(next());
                case 1 -> replayed();
                default -> interleaved();
            }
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
        combine(round, handle, false);
        round.checkCombined(layer.output(handle), rank);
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
            combine(rounds[i], handles[i], true);
        }
        first = shared.nextInt(2);
        for (int i : new int[] {first, 1 - first}) {
            layer.receive(handles[i]);
            rounds[i].checkCombined(layer.output(handles[i]), rank);
        }
    }

    private void combine(Reference round, long handle, boolean half) {
        Received received = layer.received(handle);
        round.checkReceived(received, rank);
        assertEquals(round.networkRows(rank, hostOfRank), received.counts().networkRows());
        Layer.Results where = Layer.Results.values()[own.nextInt(config.fp8Dispatch() ? 2 : 3)];
        layer.combine(handle, where, results -> round.runExperts(received, rank, results), half);
    }

    private boolean quantised() {
        return config.fp8Dispatch() && own.nextBoolean();
    }
}
