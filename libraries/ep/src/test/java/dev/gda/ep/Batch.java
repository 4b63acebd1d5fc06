package dev.gda.ep;

import static java.lang.foreign.ValueLayout.JAVA_BYTE;

import java.lang.foreign.MemorySegment;
import java.util.Arrays;
import java.util.SplittableRandom;
import java.util.function.IntBinaryOperator;

/** One rank's input to one dispatch. {@code rows} and {@code scales} are the tokens quantised, or opaque bytes. */
record Batch(
        EpConfig config,
        int count,
        MemorySegment tokens,
        MemorySegment rows,
        MemorySegment scales,
        long[] ids,
        float[] weights) {

    /** The routing is even, skewed, all to one expert or mostly none; ids may repeat within a token. */
    static Batch random(EpConfig config, long seed, int rank) {
        SplittableRandom shared = new SplittableRandom(seed);
        int shape = shared.nextInt(5);
        int favourite = shared.nextInt(config.experts());
        boolean allEmpty = shared.nextInt(12) == 0;
        SplittableRandom own = new SplittableRandom(seed * 31 + rank);
        int most = config.maxTokens();
        int count = allEmpty ? 0 : Math.clamp(own.nextInt(-most / 4 - 1, most + most / 2 + 1), 0, most);
        return of(config, own.nextLong(), count, (_, _) -> switch (shape) {
            case 0 -> favourite;
            case 1 -> (favourite + (int) (config.experts() * Math.pow(own.nextDouble(), 4))) % config.experts();
            case 2 -> own.nextInt(3) > 0 ? -1 : own.nextInt(config.experts());
            default -> own.nextInt(config.experts());
        });
    }

    static Batch of(EpConfig config, long seed, int count, IntBinaryOperator expertOfChoice) {
        SplittableRandom random = new SplittableRandom(seed);
        long[] ids = new long[count * config.topK()];
        float[] weights = new float[ids.length];
        for (int i = 0; i < ids.length; i++) {
            ids[i] = expertOfChoice.applyAsInt(i / config.topK(), i % config.topK());
            weights[i] = random.nextFloat(-1, 2);
        }
        return withTokens(config, count, ids, weights, random.nextLong());
    }

    /** Returns other tokens with the same routing. */
    Batch rerolled(long seed) {
        return withTokens(config, count, ids, weights, seed);
    }

    /** Returns the same with other weights. */
    Batch reweighted(long seed) {
        return new Batch(config, count, tokens, rows, scales, ids, of(config, seed, count, this::id).weights);
    }

    MemorySegment idMemory() {
        return config.longIds()
                ? MemorySegment.ofArray(ids)
                : MemorySegment.ofArray(
                        Arrays.stream(ids).mapToInt(id -> (int) id).toArray());
    }

    MemorySegment weightMemory() {
        return MemorySegment.ofArray(weights);
    }

    int id(int token, int k) {
        return (int) ids[token * config.topK() + k];
    }

    float weight(int token, int k) {
        return weights[token * config.topK() + k];
    }

    static MemorySegment bytes(long size) {
        return MemorySegment.ofArray(new byte[Math.toIntExact(size)]);
    }

    static byte[] row(MemorySegment rows, long row, long rowBytes) {
        return rows.asSlice(row * rowBytes, rowBytes).toArray(JAVA_BYTE);
    }

    private static Batch withTokens(EpConfig config, int count, long[] ids, float[] weights, long seed) {
        SplittableRandom random = new SplittableRandom(seed);
        long elements = (long) count * config.hidden();
        MemorySegment tokens = bytes(elements * config.tokenType().bytes());
        for (long i = 0; i < elements; i++) {
            config.tokenType().set(tokens, i, Math.scalb(random.nextFloat(-1, 1), random.nextInt(-10, 6)));
        }
        if (!config.fp8Dispatch() && !config.opaqueRows()) {
            return new Batch(config, count, tokens, tokens, bytes(0), ids, weights);
        }
        byte[] rows = new byte[count * config.rowBytes()];
        byte[] scales = new byte[count * config.scaleBytes()];
        random.nextBytes(rows);
        random.nextBytes(scales);
        Batch batch = new Batch(
                config, count, tokens, MemorySegment.ofArray(rows), MemorySegment.ofArray(scales), ids, weights);
        if (config.fp8Dispatch()) {
            Fp8.quantize(
                    batch.rows,
                    batch.scales,
                    tokens,
                    config.tokenType(),
                    config.hidden(),
                    count,
                    config.fp8Format(),
                    config.scaleType());
        }
        return batch;
    }
}
