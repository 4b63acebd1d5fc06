package dev.gda.cli.perf.timing;

import dev.gda.shmem.Shmem;
import java.lang.foreign.MemorySegment;
import java.util.function.LongUnaryOperator;

/**
 * What the timing method needs from the ranks of a test.
 *
 * @param fromRank0 collective; gives every rank the value that rank 0 passed
 */
public record Participants(int rank, int size, Runnable barrier, LongUnaryOperator fromRank0) {
    public static final Participants ALONE = new Participants(0, 1, () -> {}, value -> value);

    /** Collective. */
    public static Participants of(Shmem shmem) {
        MemorySegment word = shmem.malloc(Long.BYTES);
        return new Participants(shmem.myPe(), shmem.nPes(), shmem::barrierAll, value -> {
            shmem.putLong(word, 0, value, shmem.myPe());
            shmem.barrierAll();
            long first = shmem.getLong(word, 0, 0);
            shmem.barrierAll();
            return first;
        });
    }
}
