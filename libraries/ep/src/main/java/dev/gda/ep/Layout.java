package dev.gda.ep;

import java.util.Objects;
import java.util.stream.IntStream;

/**
 * Where everything lies in a rank's window, which is alike on all ranks, on the CPU and on the GPU. The window has
 * {@link Handles#SLOTS} slots, and the offsets here count from a slot's start.
 *
 * <p>A <b>bucket</b> is what gets at most one copy of a token: a rank, or in low-latency mode an expert.
 */
final class Layout {
    // A manifest is what a source tells every rank. Each call sends the header; a dispatch sends the rest too.
    /** 8 bytes: how many calls the sender has begun, this one included. */
    static final long CALL = 0;
    /** 8 bytes: the call that dispatched the handle. */
    static final long ROUND = 8;
    /** 8 bytes: of a combine, where in the slot the sender's results lie. */
    static final long RESULTS_AT = 16;
    /** 4 bytes: the code of a {@link Call}. */
    static final long KIND = 24;
    /** 4 bytes: how many tokens the sender has. */
    static final long TOKENS = 28;
    /** Then 4 bytes for each bucket, which count its rows, and a choice for each of the tokens' ids. */
    static final long HEADER_BYTES = 32;

    // Indices of a choice's 4-byte words.
    /** The chosen expert, or -1. */
    static final int CHOICE_EXPERT = 0;
    /** The token's place among the sender's rows in that expert's bucket. */
    static final int CHOICE_INDEX = 1;

    static final int CHOICE_WEIGHT = 2;
    static final int CHOICE_WORDS = 3;

    private static final long ALIGNMENT = 256;

    final EpConfig config;
    final int ranks;
    final int localExperts;
    final int buckets;
    final int localBuckets;
    final int rowsPerBucket;
    final int rowCapacity;

    /** How many ids, and weights, can come with the rows. */
    final long receivedChoices;

    /** The bytes of a token, and of a result. */
    final long tokenBytes;

    /** The bytes of a dispatched row, and of its scales. */
    final long rowBytes;

    final long scaleBytes;
    final long manifestBytes;

    /** Where a manifest's choices start. */
    final long choices;

    final long rows;
    final long scales;
    final long results;
    final long depotRows;
    final long depotScales;

    /** Where results come back to from ranks that are not mapped, ordered by bucket. */
    final long returns;

    final long manifests;
    final long ids;
    final long weights;
    final long sources;
    final long lost;

    /** See {@link TokenCounts}. */
    final long counts;

    final long slotBytes;
    private final int[] rankOfExpert;
    private long end;

    Layout(EpConfig config, int ranks, int depots, boolean allMapped) {
        this.config = config;
        this.ranks = ranks;
        localExperts = config.experts() / ranks;
        localBuckets = config.lowLatency() ? localExperts : 1;
        buckets = localBuckets * ranks;
        rankOfExpert = IntStream.range(-1, config.experts())
                .map(expert -> Math.floorDiv(expert, localExperts))
                .toArray();
        rowsPerBucket = (int) rowsPerBucket(config, ranks);
        rowCapacity = rowsPerBucket * localBuckets;
        tokenBytes = (long) config.hidden() * config.tokenType().bytes();
        rowBytes = config.fp8Dispatch() ? config.hidden() : tokenBytes;
        scaleBytes = config.fp8Dispatch() ? (long) Fp8.scalesPerRow(config.hidden()) * Float.BYTES : 0;
        long tokens = config.maxTokens();
        choices = HEADER_BYTES + (long) buckets * Integer.BYTES;
        manifestBytes = aligned(choices + tokens * config.topK() * CHOICE_WORDS * Integer.BYTES);
        receivedChoices = config.lowLatency() ? 0 : (long) rowCapacity * config.topK();

        rows = take(rowCapacity * rowBytes);
        scales = take(rowCapacity * scaleBytes);
        results = take(rowCapacity * tokenBytes);
        depotRows = take(depots * tokens * rowBytes);
        depotScales = take(depots * tokens * scaleBytes);
        returns = take(allMapped ? 0 : tokens * Math.min(config.topK(), buckets) * tokenBytes);
        manifests = take(ranks * manifestBytes);
        ids = take(receivedChoices * config.idBytes());
        weights = take(receivedChoices * Float.BYTES);
        sources = take(rowCapacity * 2L * Integer.BYTES);
        lost = take(tokens * Integer.BYTES);
        counts = take(TokenCounts.bytes(ranks, localExperts, buckets));
        slotBytes = end;
    }

    /** Throws unless that many ranks can share this layer. */
    static void requireFits(EpConfig config, int ranks) {
        if (config.experts() % ranks != 0) {
            throw new IllegalArgumentException(config.experts() + " experts cannot be shared evenly by " + ranks
                    + " ranks. Round the number up to a multiple; experts that no token chooses do no harm.");
        }
        long rows = rowsPerBucket(config, ranks) * (config.lowLatency() ? config.experts() / ranks : 1);
        if (rows > Integer.MAX_VALUE) {
            throw new IllegalArgumentException("A rank would need room for " + rows + " rows, and can number only "
                    + Integer.MAX_VALUE + ". Lower maxTokens.");
        }
    }

    private static long aligned(long bytes) {
        return (bytes + ALIGNMENT - 1) & -ALIGNMENT;
    }

    long bytes() {
        return Handles.SLOTS * slotBytes;
    }

    /** Returns the rank of an expert, or -1 for none. */
    int rankOf(int expert) {
        return rankOfExpert[expert + 1];
    }

    int bucketOf(int expert) {
        return config.lowLatency() ? expert : rankOf(expert);
    }

    int ownerOf(int bucket) {
        return bucket / localBuckets;
    }

    /** Returns the number of a bucket's first row among its owner's rows. */
    int firstRow(int bucket) {
        return localBuckets == 1 ? 0 : bucket % localBuckets * rowsPerBucket;
    }

    int firstRowOfExpert(int localExpert) {
        if (!config.lowLatency()) {
            throw new IllegalStateException("Experts have rows of their own only in LOW_LATENCY mode");
        }
        return firstRow(Objects.checkIndex(localExpert, localExperts));
    }

    /** Returns whether results that start at this offset lie where the other ranks can reach them. */
    boolean holdsResultsAt(long offset) {
        return offset == results || (offset == rows && !config.fp8Dispatch());
    }

    /** Returns the number of a token's row among all depots' rows. */
    long depotRow(int depot, int token) {
        return (long) depot * config.maxTokens() + token;
    }

    private static long rowsPerBucket(EpConfig config, int ranks) {
        int multiple = config.lowLatency() ? config.expertAlignment() : 1;
        return Math.ceilDiv((long) ranks * config.maxTokens(), multiple) * multiple;
    }

    private long take(long bytes) {
        long start = end;
        end = aligned(start + bytes);
        return start;
    }
}
