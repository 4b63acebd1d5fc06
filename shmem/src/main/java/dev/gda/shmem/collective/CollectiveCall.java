package dev.gda.shmem.collective;

import dev.gda.shmem.DataType;
import dev.gda.shmem.ReduceOp;

/**
 * A collective call in two words, which every message carries so that members can tell if they disagree. The first holds
 * the kind, a detail (the root, the type and the operation) and a running number; the second is the size.
 */
@SuppressWarnings("EnumOrdinal") // all PEs run the same release
public final class CollectiveCall {
    /** What was called. */
    public enum Kind {
        SYNC("barrierAll or sync"),
        MALLOC("malloc"),
        REALLOC("realloc"),
        FREE("free"),
        CLOSE("close"),
        DESTROY("Team.close"),
        SPLIT_STRIDED("splitStrided"),
        SPLIT_2D("split2d"),
        SPLIT("split"),
        SYNC_ASYNC("barrierAllAsync or syncAsync"),
        AGGREGATOR("aggregator"),
        FINISH("finish"),
        BROADCAST("broadcast"),
        ALL_GATHER("allGather"),
        COLLECT("collect"),
        ALL_TO_ALL("allToAll"),
        ALL_TO_ALL_UNEQUAL("allToAll with unequal sizes"),
        ALL_TO_ALL_STRIDED("allToAllStrided"),
        ALL_REDUCE("allReduce"),
        ALL_REDUCE_ASYNC("allReduceAsync"),
        WITH_LOCATION("allReduceWithLocation"),
        REDUCE("reduce"),
        REDUCE_SCATTER("reduceScatter"),
        INCLUSIVE_SCAN("inclusiveScan"),
        EXCLUSIVE_SCAN("exclusiveScan");

        final String text;

        Kind(String text) {
            this.text = text;
        }
    }

    private static final Kind[] KINDS = Kind.values();
    private static final int KIND_BITS = 8;
    private static final int OP_BITS = 4;
    private static final int TYPE_BITS = 4;

    private CollectiveCall() {}

    static long word(int number, Kind kind, int detail) {
        return (long) number << Integer.SIZE | Integer.toUnsignedLong(detail << KIND_BITS) | kind.ordinal();
    }

    static int number(long word) {
        return (int) (word >>> Integer.SIZE);
    }

    private static Kind kind(long word) {
        return KINDS[(int) word & ((1 << KIND_BITS) - 1)];
    }

    static int detail(DataType type, ReduceOp op, int root) {
        return (root << TYPE_BITS | type.ordinal()) << OP_BITS | op.ordinal();
    }

    static String describe(long word, long size) {
        Kind kind = kind(word);
        int detail = (int) word >>> KIND_BITS;
        return kind.text
                + switch (kind) {
                    case BROADCAST -> " of " + size + " bytes from root " + detail;
                    case ALL_GATHER, ALL_TO_ALL -> " of " + size + " bytes";
                    case ALL_TO_ALL_STRIDED -> " of " + size + " elements of " + detail + " bytes";
                    case ALL_REDUCE, ALL_REDUCE_ASYNC, WITH_LOCATION, REDUCE_SCATTER, INCLUSIVE_SCAN, EXCLUSIVE_SCAN ->
                        describeReduction(detail, size);
                    case REDUCE -> describeReduction(detail, size) + " to root " + (detail >> (OP_BITS + TYPE_BITS));
                    case FINISH -> " of aggregator number " + size;
                    case SPLIT_STRIDED, SPLIT_2D -> " with arguments that add up to " + size;
                    default -> "";
                };
    }

    private static String describeReduction(int detail, long size) {
        return " (" + ReduceOp.values()[detail & ((1 << OP_BITS) - 1)] + ") of " + size + " bytes of "
                + DataType.values()[(detail >> OP_BITS) & ((1 << TYPE_BITS) - 1)];
    }
}
