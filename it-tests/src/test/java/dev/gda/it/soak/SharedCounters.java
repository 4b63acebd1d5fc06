package dev.gda.it.soak;

import static dev.gda.it.soak.Checks.same;

import dev.gda.shmem.AtomicOp;
import dev.gda.shmem.Context;
import dev.gda.shmem.DataType;
import dev.gda.shmem.ReduceOp;
import dev.gda.shmem.Shmem;
import java.lang.foreign.MemorySegment;
import java.util.Arrays;
import java.util.SplittableRandom;
import java.util.concurrent.atomic.AtomicLongArray;

/** Words on one PE that all threads of all PEs change, and this PE's tally of what they must come to. */
final class SharedCounters {
    // Indices in the tally, and of the 64-bit words.
    private static final int TICKETS = 0;
    private static final int SUM = 1;
    private static final int INT_SUM = 2;
    private static final int LOCKED_COUNT = 3;
    private static final int TICKET_SUM = 4;
    private static final int WORDS = 5;

    private final Shmem shmem;
    private final int home;
    private final MemorySegment words;
    private final MemorySegment lock;
    private final AtomicLongArray tally = new AtomicLongArray(WORDS);

    /** Collective. */
    SharedCounters(Shmem shmem, int home) {
        this.shmem = shmem;
        this.home = home;
        words = shmem.malloc(WORDS * Long.BYTES);
        lock = shmem.malloc(Long.BYTES);
    }

    void touch(Context context, SplittableRandom random) {
        int value = random.nextInt();
        switch (random.nextInt(10)) {
            case 0, 1, 2, 3 -> {
                tally.addAndGet(TICKET_SUM, context.atomicFetchAddLong(words, offset(TICKETS), 1, home));
                tally.incrementAndGet(TICKETS);
            }
            case 4, 5, 6 -> {
                context.atomicAddLong(words, offset(SUM), value, home);
                tally.addAndGet(SUM, value);
            }
            case 7, 8 -> {
                context.atomicUpdateInt(words, offset(INT_SUM), AtomicOp.ADD, value, home);
                tally.addAndGet(INT_SUM, value);
            }
            default -> {
                shmem.lock(lock, 0);
                shmem.putLong(words, offset(LOCKED_COUNT), shmem.getLong(words, offset(LOCKED_COUNT), home) + 1, home);
                shmem.unlock(lock, 0);
                tally.incrementAndGet(LOCKED_COUNT);
            }
        }
    }

    /** Collective, while nobody touches. */
    void check() {
        long[] totals = new long[WORDS];
        Arrays.setAll(totals, tally::get);
        MemorySegment all = MemorySegment.ofArray(totals);
        shmem.world().allReduce(all, all, DataType.LONG, ReduceOp.SUM);
        long tickets = totals[TICKETS];
        same(shmem.getLong(words, offset(TICKETS), home), tickets, "the ticket counter");
        same(totals[TICKET_SUM], tickets * (tickets - 1) / 2, "the sum of the tickets drawn");
        same(shmem.getLong(words, offset(SUM), home), totals[SUM], "a counters sum");
        int wrapped = (int) totals[INT_SUM];
        same(shmem.getInt(words, offset(INT_SUM), home), wrapped, "a contested 32-bit sum");
        same(shmem.getLong(words, offset(LOCKED_COUNT), home), totals[LOCKED_COUNT], "a count under a lock");
    }

    private static long offset(int word) {
        return (long) word * Long.BYTES;
    }
}
