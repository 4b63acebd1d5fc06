package dev.gda.ep.layout;

import dev.gda.ep.EpConfig;
import dev.gda.ep.EpMode;
import dev.gda.ep.Fp8;
import java.util.Objects;
import java.util.stream.IntStream;

/**
 * Where everything lies in a rank's window, which is alike on all ranks, on the CPU and on the GPU. The window has
 * {@link #SLOTS} slots, and the offsets here count from a slot's start.
 *
 * <p>A <b>bucket</b> is what gets at most one copy of a token: a rank, or in low-latency mode an expert.
 */
public final class WindowLayout {
    // A manifest is what a source tells every rank. Each call sends the header; a dispatch sends the rest too.
    /** 8 bytes: how many calls the sender has begun, this one included. */
    public static final long CALL = 0;
    /** 8 bytes: the call that dispatched the handle. */
    public static final long ROUND = 8;
    /** 8 bytes: of a combine, where in the slot the sender's results lie. */
    public static final long RESULTS_AT = 16;
    /** 4 bytes: the code of a {@code CallKind}. */
    public static final long KIND = 24;
    /** 4 bytes: how many tokens the sender has. */
    public static final long TOKENS = 28;
    /** Then 4 bytes for each bucket, which count its rows, and a choice for each of the tokens' ids. */
    public static final long HEADER_BYTES = 32;

    // Indices of a choice's 4-byte words.
    /** The chosen expert, or -1. */
    public static final int CHOICE_EXPERT = 0;
    /** The token's place among the sender's rows in that expert's bucket. */
    public static final int CHOICE_INDEX = 1;

    public static final int CHOICE_WEIGHT = 2;
    public static final int CHOICE_WORDS = 3;

    // Indices of the counts' 4-byte words. After these come the local experts' counts, the same aligned, and then a
    // table
    // with a line for each source and one more: how many rows of each bucket came from lower ranks.
    public static final int COUNT_TOKENS = 0;
    public static final int COUNT_RECEIVED = 1;
    public static final int COUNT_LOST_TOKENS = 2;
    public static final int COUNT_NETWORK_ROWS = 3;
    public static final int COUNT_EXPERTS = 4;

    /** How many dispatches can be live at once. */
    public static final int SLOTS = 2;

    private static final long ALIGNMENT = 256;

    public final EpConfig config;
    public final boolean lowLatency;
    public final int idBytes;
    public final int ranks;
    public final int localExperts;
    public final int buckets;
    public final int localBuckets;
    public final int rowsPerBucket;
    public final int rowCapacity;

    /** How many ids, and weights, can come with the rows. */
    public final long receivedChoices;

    /** The bytes of a token, and of a result. */
    public final long tokenBytes;

    /** The bytes of a dispatched row, and of its scales. */
    public final long rowBytes;

    public final long scaleBytes;
    public final long manifestBytes;

    /** Where a manifest's choices start. */
    public final long choices;

    public final long rows;
    public final long scales;
    public final long results;
    public final long stagingRows;
    public final long stagingScales;

    /** Where results come back to from ranks that are not mapped, ordered by bucket. */
    public final long returns;

    public final long manifests;
    public final long ids;
    public final long weights;
    public final long sources;
    public final long lost;

    /** Starts with the words from {@link #COUNT_TOKENS} on. */
    public final long counts;

    public final long countBytes;

    public final long slotBytes;
    private final int[] rankOfExpert;
    private long end;

    public WindowLayout(EpConfig config, int ranks, int stagingBuffers, boolean allMapped) {
        this.config = config;
        this.ranks = ranks;
        lowLatency = config.mode() == EpMode.LOW_LATENCY;
        idBytes = config.longIds() ? Long.BYTES : Integer.BYTES;
        localExperts = config.experts() / ranks;
        localBuckets = lowLatency ? localExperts : 1;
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
        receivedChoices = lowLatency ? 0 : (long) rowCapacity * config.topK();

        rows = take(rowCapacity * rowBytes);
        scales = take(rowCapacity * scaleBytes);
        results = take(rowCapacity * tokenBytes);
        stagingRows = take(stagingBuffers * tokens * rowBytes);
        stagingScales = take(stagingBuffers * tokens * scaleBytes);
        returns = take(allMapped ? 0 : tokens * Math.min(config.topK(), buckets) * tokenBytes);
        manifests = take(ranks * manifestBytes);
        ids = take(receivedChoices * idBytes);
        weights = take(receivedChoices * Float.BYTES);
        sources = take(rowCapacity * 2L * Integer.BYTES);
        lost = take(tokens * Integer.BYTES);
        countBytes = (COUNT_EXPERTS + 2L * localExperts + (ranks + 1L) * buckets) * Integer.BYTES;
        counts = take(countBytes);
        slotBytes = end;
    }

    /** Throws unless that many ranks can share this layer. */
    public static void requireFits(EpConfig config, int ranks) {
        if (config.experts() % ranks != 0) {
            throw new IllegalArgumentException(config.experts() + " experts cannot be shared evenly by " + ranks
                    + " ranks. Round the number up to a multiple; experts that no token chooses do no harm.");
        }
        long rows = rowsPerBucket(config, ranks) * (config.mode() == EpMode.LOW_LATENCY ? config.experts() / ranks : 1);
        if (rows > Integer.MAX_VALUE) {
            throw new IllegalArgumentException("A rank would need room for " + rows + " rows, and can number only "
                    + Integer.MAX_VALUE + ". Lower maxTokens.");
        }
    }

    private static long aligned(long bytes) {
        return (bytes + ALIGNMENT - 1) & -ALIGNMENT;
    }

    public long bytes() {
        return SLOTS * slotBytes;
    }

    /** Returns the rank of an expert, or -1 for none. */
    public int rankOf(int expert) {
        return rankOfExpert[expert + 1];
    }

    public int bucketOf(int expert) {
        return lowLatency ? expert : rankOf(expert);
    }

    public int ownerOf(int bucket) {
        return bucket / localBuckets;
    }

    /** Returns the number of a bucket's first row among its owner's rows. */
    public int firstRow(int bucket) {
        return localBuckets == 1 ? 0 : bucket % localBuckets * rowsPerBucket;
    }

    public int firstRowOfExpert(int localExpert) {
        if (!lowLatency) {
            throw new IllegalStateException("Experts have rows of their own only in LOW_LATENCY mode");
        }
        return firstRow(Objects.checkIndex(localExpert, localExperts));
    }

    /** Returns whether results that start at this offset lie where the other ranks can reach them. */
    public boolean holdsResultsAt(long offset) {
        return offset == results || (offset == rows && !config.fp8Dispatch());
    }

    /** Returns the number of a token's row among all staging buffers' rows. */
    public long stagingRow(int staging, int token) {
        return (long) staging * config.maxTokens() + token;
    }

    private static long rowsPerBucket(EpConfig config, int ranks) {
        int multiple = config.mode() == EpMode.LOW_LATENCY ? config.expertAlignment() : 1;
        return Math.ceilDiv((long) ranks * config.maxTokens(), multiple) * multiple;
    }

    private long take(long bytes) {
        long start = end;
        end = aligned(start + bytes);
        return start;
    }
}
