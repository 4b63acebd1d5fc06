package dev.gda.shmem.collective;

import dev.gda.shmem.reduce.Reducer;
import java.lang.foreign.MemorySegment;

/** Trades sizes before the data of a collective whose parts are unequal, so that all can refuse before any writes. */
final class SizeExchange {
    /** Up to here every member is told all sizes, which saves the round in which they agree that all have room. */
    private static final int MOST_WITH_ALL_SIZES = 16;

    /** Where each member's part starts in this member's dest, and then the end. */
    final long[] destStarts;

    private final Gather gather;
    private final AllToAll allToAll;
    private final Reduction reduction;
    private final int size;
    private final int me;
    private final long[] starts;
    private final long[] mine;
    private final long[] all;
    private final MemorySegment mineBytes;
    private final MemorySegment allBytes;
    private final MemorySegment onePair;
    private final MemorySegment allPairs;

    SizeExchange(Gather gather, AllToAll allToAll, Reduction reduction, RankRing members) {
        this.gather = gather;
        this.allToAll = allToAll;
        this.reduction = reduction;
        this.size = members.size;
        this.me = members.me;
        this.destStarts = new long[size + 1];
        this.starts = new long[size + 1];
        this.mine = new long[size <= MOST_WITH_ALL_SIZES ? size + 1 : size];
        this.all = new long[size * (size <= MOST_WITH_ALL_SIZES ? size + 1 : 2)];
        this.mineBytes = MemorySegment.ofArray(mine);
        this.allBytes = MemorySegment.ofArray(all);
        this.onePair = mineBytes.asSlice(0, 2 * Long.BYTES);
        this.allPairs = allBytes.asSlice(0, 2L * size * Long.BYTES);
    }

    /** Fills {@link #destStarts} from all members' {@code bytes}, and returns the least of their {@code room}. */
    long forGather(long bytes, long room) {
        mine[0] = bytes;
        mine[1] = room;
        gather.allGatherEqual(allPairs, onePair, starts);
        long least = room;
        for (int rank = 0; rank < size; rank++) {
            destStarts[rank + 1] = destStarts[rank] + all[2 * rank];
            least = Math.min(least, all[2 * rank + 1]);
        }
        return least;
    }

    /** Fills {@code received} and {@link #destStarts}, and returns the most bytes that any member has no room for. */
    long forAllToAll(long[] sent, long[] received, long room, Reducer greatestLong) {
        System.arraycopy(sent, 0, mine, 0, size);
        if (size > MOST_WITH_ALL_SIZES) {
            allToAll.allToAll(mineBytes, mineBytes, Long.BYTES);
            takeSizes(mine, 0, 1, received);
            mine[0] = destStarts[size] - room;
            reduction.allReduce(onePair, onePair, greatestLong);
            return mine[0];
        }
        mine[size] = room;
        gather.allGatherEqual(allBytes, mineBytes, starts);
        takeSizes(all, me, mine.length, received);
        long lacking = 0;
        for (int receiver = 0; receiver < size; receiver++) {
            long over = -all[receiver * mine.length + size];
            for (int sender = 0; sender < size; sender++) {
                over += all[sender * mine.length + receiver];
            }
            lacking = Math.max(lacking, over);
        }
        return lacking;
    }

    private void takeSizes(long[] sizes, int first, int stride, long[] received) {
        for (int rank = 0; rank < size; rank++) {
            received[rank] = sizes[first + rank * stride];
            destStarts[rank + 1] = destStarts[rank] + received[rank];
        }
    }
}
