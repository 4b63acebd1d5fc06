package dev.gda.cli.perf;

import dev.gda.shmem.Shmem;
import java.lang.foreign.MemorySegment;
import java.util.function.LongUnaryOperator;

/**
 * What the timing method needs from the ranks of a test.
 *
 * @param fromRank0 collective; gives every rank the value that rank 0 passed
 */
record Ranks(int rank, int size, Runnable barrier, LongUnaryOperator fromRank0) {
    static final Ranks ALONE = new Ranks(0, 1, () -> {}, value -> value);

    /** Collective. */
    static Ranks of(Shmem shmem) {
        MemorySegment word = shmem.malloc(Long.BYTES);
        return new Ranks(shmem.myPe(), shmem.nPes(), shmem::barrierAll, value -> {
            shmem.putLong(word, 0, value, shmem.myPe());
            shmem.barrierAll();
            long first = shmem.getLong(word, 0, 0);
            shmem.barrierAll();
            return first;
        });
    }
}
