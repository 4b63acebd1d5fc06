package dev.gda.ep.layout;

import dev.gda.ep.EpConfig;
import dev.gda.ep.EpMode;

/**
 * Where everything lies in a rank's window, which starts alike on all ranks, on the CPU and on the GPU. It has {@link
 * #SLOTS} slots, and the offsets here count from a slot's start. The buffers of the rank's {@link Links} follow.
 *
 * <p>A <b>bucket</b> is what gets at most one row of a token: a rank, or if rows go by expert, an expert.
 */
public final class WindowLayout {
    // Indices of the counts' 4-byte words. After these come the local experts' counts, the same aligned, each bucket's
    // first row, and a line for each source and one more: how many rows of each bucket came from lower ranks.
    public static final int COUNT_TOKENS = 0;
    public static final int COUNT_RECEIVED = 1;
    public static final int COUNT_LOST_TOKENS = 2;
    public static final int COUNT_NETWORK_ROWS = 3;
    /** Two words. */
    public static final int COUNT_NETWORK_BYTES = 4;

    public static final int COUNT_REQUESTS = 6;
    public static final int COUNT_EXPERTS = 8;

    /** How many dispatches can be live at once. */
    public static final int SLOTS = 2;

    private static final long ALIGNMENT = 256;

    /** Of packed rows and their scales, and of columns of scales: what a GPU moves in one access. */
    private static final int QUAD = 16;

    public final EpConfig config;
    public final ExpertOwners owners;
    public final Chunks chunks;
    public final ManifestLayout manifest;
    public final boolean byExpert;
    public final int idBytes;
    public final int ranks;
    public final int buckets;

    /** The most experts that a rank has. */
    public final int mostExperts;

    /** The rows of an expert's fixed slots, or 0 where there are none. */
    public final int fixedRows;

    public final int rowCapacity;

    /** How many ids, and weights, can come with the rows. */
    public final long receivedChoices;

    /** How many rows can come with a weight of their own. */
    public final long expertRows;

    /** The bytes of a token, and of a result. */
    public final long tokenBytes;

    /** The bytes of a dispatched row, and of its scales. */
    public final long rowBytes;

    public final long scaleBytes;

    /** On a link: where a row's scales follow it, and the bytes of both. */
    public final long packedScales;

    public final long packedBytes;

    /** The words from one column of scales to the next, or 0 if they are row-major. */
    public final long scaleStride;

    public final long allScaleBytes;
    public final long manifestBytes;

    public final long rows;
    public final long scales;
    public final long results;

    /** This rank's own tokens, if they are quantised or wait for a receive half. */
    public final long stagedRows;

    public final long stagedScales;

    /** The weights' gradients on their way back: {@code topK} floats for each row. */
    public final long gradients;

    public final long manifests;
    public final long ids;
    public final long weights;
    public final long rowWeights;

    /** For each of an expert's rows, a mask of the token's choices that name the expert. */
    public final long rowChoices;

    public final long sources;
    public final long lost;

    /** Starts with the words from {@link #COUNT_TOKENS} on. */
    public final long counts;

    public final long countBytes;

    public final long slotBytes;
    private long end;

    public WindowLayout(EpConfig config, int ranks, int hosts, Chunks chunks) {
        this.config = config;
        this.ranks = ranks;
        this.chunks = chunks;
        owners = new ExpertOwners(config.experts(), ranks);
        manifest = new ManifestLayout(config, ranks, hosts, chunks.count());
        byExpert = config.rowsByExpert();
        idBytes = config.longIds() ? Long.BYTES : Integer.BYTES;
        buckets = byExpert ? config.experts() : ranks;
        mostExperts = owners.count(0);
        rowCapacity = (int) rowCapacity(config, ranks);
        fixedRows = byExpert && !config.packedByExpert() ? rowCapacity / mostExperts : 0;
        receivedChoices = byExpert ? 0 : (long) rowCapacity * config.topK();
        expertRows = byExpert ? rowCapacity : 0;
        tokenBytes = (long) config.hidden() * config.tokenType().bytes();
        rowBytes = config.rowBytes();
        scaleBytes = config.scaleBytes();
        packedScales = roundUp(rowBytes, QUAD);
        packedBytes = scaleBytes == 0 ? rowBytes : roundUp(packedScales + scaleBytes, QUAD);
        long matrixRows = roundUp(fixedRows > 0 ? fixedRows : rowCapacity, QUAD / Integer.BYTES);
        scaleStride = config.columnMajorScales() ? matrixRows : 0;
        allScaleBytes = (scaleStride == 0 ? rowCapacity : matrixRows * (fixedRows > 0 ? mostExperts : 1)) * scaleBytes;
        manifestBytes = aligned(manifest.bytes);
        long tokens = config.maxTokens();
        long staged = config.fp8Dispatch() || config.mode() == EpMode.LOW_LATENCY ? tokens : 0;

        rows = take(rowCapacity * rowBytes);
        scales = take(allScaleBytes);
        results = take(rowCapacity * tokenBytes);
        stagedRows = take(staged * rowBytes);
        stagedScales = take(staged * scaleBytes);
        gradients = take(rowCapacity * gradientBytes());
        manifests = take(ranks * manifestBytes);
        ids = take(receivedChoices * idBytes);
        weights = take(receivedChoices * Float.BYTES);
        rowWeights = take(expertRows * Float.BYTES);
        rowChoices = take(expertRows * Integer.BYTES);
        sources = take(rowCapacity * 2L * Integer.BYTES);
        lost = take(tokens * Integer.BYTES);
        countBytes = (firstRowsIndex() + (ranks + 2L) * buckets) * Integer.BYTES;
        counts = take(countBytes);
        slotBytes = end;
    }

    /** Throws unless that many ranks can share this layer. */
    public static void requireFits(EpConfig config, int ranks) {
        long rows = rowCapacity(config, ranks);
        if (rows > Integer.MAX_VALUE) {
            throw new IllegalArgumentException("A rank would need room for " + rows + " rows, and can number only "
                    + Integer.MAX_VALUE + ". Lower maxTokens.");
        }
    }

    public static long aligned(long bytes) {
        return roundUp(bytes, ALIGNMENT);
    }

    /** Returns the bytes of one token's or row's gradients of the weights. */
    public long gradientBytes() {
        return (long) config.topK() * Float.BYTES;
    }

    /** Returns the level of the groups that are buckets. */
    public int bucketLevel() {
        return byExpert ? ManifestLayout.EXPERT_LEVEL : ManifestLayout.RANK_LEVEL;
    }

    /** Returns the first of a rank's buckets, which end where the next rank's start. */
    public int firstBucket(int rank) {
        return byExpert ? owners.first(rank) : rank;
    }

    /** Returns the index, among the counts, of the first bucket's first row. */
    public long firstRowsIndex() {
        return COUNT_EXPERTS + 2L * mostExperts;
    }

    public void requireRowsByExpert() {
        if (!byExpert) {
            throw new IllegalStateException(
                    "Experts have rows of their own only in LOW_LATENCY mode, or with packedByExpert");
        }
    }

    /** Returns whether results that start at this offset lie where the other ranks can reach them. */
    public boolean holdsResultsAt(long offset) {
        return offset == results || (offset == rows && rowBytes == tokenBytes);
    }

    /** Returns where a byte of a received row's scales lies among all. Fixed slots have a matrix for each expert. */
    public long scaleOffset(int row, long scaleByte) {
        if (scaleStride == 0) {
            return row * scaleBytes + scaleByte;
        }
        int matrix = fixedRows > 0 ? row / fixedRows : 0;
        long column = (matrix * scaleBytes + scaleByte) / Integer.BYTES;
        return (column * scaleStride + row - (long) matrix * fixedRows) * Integer.BYTES + scaleByte % Integer.BYTES;
    }

    private static long rowCapacity(EpConfig config, int ranks) {
        long tokens = (long) ranks * config.maxTokens();
        long experts = Math.ceilDiv(config.experts(), ranks);
        long fixed = experts * roundUp(tokens, config.expertAlignment());
        long packed = tokens * Math.min(config.topK(), experts) + experts * (config.expertAlignment() - 1);
        return config.packedByExpert() ? Math.min(packed, fixed) : config.rowsByExpert() ? fixed : tokens;
    }

    private static long roundUp(long value, long multiple) {
        return Math.ceilDiv(value, multiple) * multiple;
    }

    private long take(long bytes) {
        long start = end;
        end = aligned(start + bytes);
        return start;
    }
}
