package dev.gda.cli.perf.timing;

import dev.gda.shmem.Shmem;
import java.lang.foreign.MemorySegment;
import java.util.function.LongUnaryOperator;

/**
 * What the timing method needs from the ranks of a test.
 *
 * @param greatest collective; gives every rank the greatest of the values that they passed
 */
public record Participants(int rank, int size, Runnable barrier, LongUnaryOperator greatest) {
    public static final Participants ALONE = new Participants(0, 1, () -> {}, value -> value);

    /** Collective. */
    public static Participants of(Shmem shmem) {
        MemorySegment word = shmem.malloc(Long.BYTES);
        return new Participants(shmem.myPe(), shmem.nPes(), shmem::barrierAll, value -> {
            shmem.putLong(word, 0, value, shmem.myPe());
            shmem.barrierAll();
            // No allreduce: that would warm the code under test, with another type and size.
            long greatest = value;
            for (int pe = 0; pe < shmem.nPes(); pe++) {
                greatest = Math.max(greatest, shmem.getLong(word, 0, pe));
            }
            shmem.barrierAll();
            return greatest;
        });
    }

    /** Collective. The value must not be negative. */
    long fromRank0(long value) {
        return greatest.applyAsLong(rank == 0 ? value : 0);
    }

    /** Collective. */
    boolean onAny(boolean condition) {
        return greatest.applyAsLong(condition ? 1 : 0) == 1;
    }
}
