package dev.gda.cli.perf.timing;

import com.sun.management.ThreadMXBean;
import dev.gda.cli.perf.row.Row;
import java.lang.management.CompilationMXBean;
import java.lang.management.ManagementFactory;
import java.util.Arrays;
import java.util.List;
import java.util.stream.LongStream;

/**
 * One rank's side of the timing method of {@code benchmarks/peers/peer.h}. A repeat is: prepare, barrier, n operations
 * timed on rank 0, barrier, check. n doubles until a repeat lasts 5 ms, and the result is the median of 7 more.
 * Before that, short repeats run until every rank's JIT has fallen quiet.
 */
public final class Bench {
    public static final long KIB = 1024;
    public static final long MIB = 1024 * KIB;
    public static final long PAGE = 4 * KIB;
    public static final long LARGEST_IN_SWEEP = 16 * MIB;

    private static final int REPEATS = 7;
    private static final long REPEAT_NANOS = 5_000_000;
    private static final long MOST_OPERATIONS = 1L << 28;

    private static final long WARM_REPEAT_NANOS = 20_000;
    // So much garbage from one operation is vector code that has not yet run often enough to be compiled.
    private static final long BOXING_BYTES = 16 * KIB;

    private static final long HARMLESS_JIT_MILLIS = 10;
    private static final int MOST_TRIES = 5;
    private static final int WARM_CALLS = 2000;
    private static final long QUIET_JIT_NANOS = 100_000_000;
    private static final long FEW_CALLS_NANOS = 300_000_000;
    private static final long LONGEST_WARM_UP_NANOS = 4_000_000_000L;
    // Ranks advance at the pace of the slowest, and each one's JIT holds it up in turn.
    private static final long MORE_FOR_EACH_RANK_NANOS = 500_000_000;
    private static final long LONGEST_EXERCISE_NANOS = 6_000_000_000L;

    // Over a network, code takes longer to run often enough to be compiled, so the JIT's pauses are longer too.
    private static final long NETWORK_BARRIER_NANOS = 3000;
    private static final int NETWORK_PATIENCE = 3;

    private final Participants ranks;
    private final List<String> wanted;
    private final ThreadMXBean threads = (ThreadMXBean) ManagementFactory.getThreadMXBean();
    private int seed;
    private long allocated;

    public Bench(Participants ranks, List<String> wanted) {
        this.ranks = ranks;
        this.wanted = wanted;
    }

    /** Returns the sizes of the tests that are plotted by message size. */
    public static LongStream sweep() {
        return LongStream.iterate(8, bytes -> bytes <= LARGEST_IN_SWEEP, bytes -> 8 * bytes);
    }

    public boolean wants(String test) {
        return wanted.contains(test);
    }

    /** Returns a number that all ranks share and that changes with every repeat, so that stale data fails a check. */
    public int seed() {
        return seed;
    }

    /** Returns what word {@code index} of a rank's source holds in this repeat. */
    public long word(int rank, long index) {
        return ((long) seed << 40) + ((long) rank << 32) + index;
    }

    public static void verify(long found, long expected) {
        if (found != expected) {
            throw new IllegalStateException("Wrong data: " + found + " where " + expected + " belongs");
        }
    }

    /**
     * Collective. If the test is wanted, measures it with this thread bound to a core, and prints its row on rank 0.
     * The warm-up is not bound, since a thread that the library starts would inherit that core.
     */
    public void measure(Workload test, long bytes, double work, Unit unit) {
        if (!wants(test.name())) {
            return;
        }
        if (ranks.rank() == 0) {
            Row.announce(test.name(), bytes);
        }
        warmUp(test);
        try (var _ = CoreBinding.bind(ranks.rank(), ranks.size())) {
            long count = 1;
            long median = REPEAT_NANOS;
            int tries = 0;
            boolean disturbed;
            // A pause can end the doubling early, even on every try; the repeats then show it.
            do {
                long compiled = JitThreads.millisWhenIdle();
                count = median < REPEAT_NANOS / 2 ? doubled(count, test) : count;
                while (repeat(test, count) < REPEAT_NANOS) {
                    count = doubled(count, test);
                }
                median = medianRepeat(test, count);
                // Long repeats can make more code hot, and the JIT then takes a core from a rank.
                disturbed = ranks.onAny(JitThreads.millisWhenIdle() - compiled > HARMLESS_JIT_MILLIS);
            } while (median < REPEAT_NANOS / 2 || (disturbed && ++tries < MOST_TRIES));
            if (ranks.rank() == 0) {
                new Row(
                                test.name(),
                                bytes,
                                unit.value(work, (double) median / count),
                                unit.label(),
                                (double) allocated / count)
                        .print();
            }
        }
    }

    /** Collective. Runs so many operations, or for 6 s: for code that only volume brings into use. */
    public void exercise(Workload test, long operations) {
        long spent = 0;
        long count = 1;
        for (long done = 0; done < operations && spent < LONGEST_EXERCISE_NANOS; ) {
            long start = System.nanoTime();
            long nanos = repeat(test, count);
            done += count;
            count = nanos < REPEAT_NANOS ? doubled(count, test) : count;
            spent += ranks.fromRank0(System.nanoTime() - start);
        }
    }

    /** Many short calls make the JIT compile the test's method whole, and not only its loop in mid-flight. */
    private void warmUp(Workload test) {
        CompilationMXBean jit = ManagementFactory.getCompilationMXBean();
        long start = System.nanoTime();
        long lastCompiled = start;
        long lastLooked = start;
        long compiled = -1;
        long count = 1;
        long fastestBarrier = Long.MAX_VALUE;
        long longest = LONGEST_WARM_UP_NANOS + Math.max(0, ranks.size() - 2) * MORE_FOR_EACH_RANK_NANOS;
        boolean warm = false;
        for (int calls = 1; !warm; calls++) {
            long nanos = repeat(test, count);
            count = nanos < WARM_REPEAT_NANOS ? doubled(count, test) : count;
            if (System.nanoTime() - lastLooked > QUIET_JIT_NANOS / 4) {
                JitThreads.awaitIdle();
                lastLooked = System.nanoTime();
            }
            long now = System.nanoTime();
            if (jit != null && jit.getTotalCompilationTime() != compiled) {
                compiled = jit.getTotalCompilationTime();
                lastCompiled = now;
            }
            if (allocated > count * BOXING_BYTES) {
                lastCompiled = now;
            }
            int patience = fastestBarrier > NETWORK_BARRIER_NANOS ? NETWORK_PATIENCE : 1;
            boolean settled = now - lastCompiled > patience * QUIET_JIT_NANOS
                    && (calls > WARM_CALLS || now - start > patience * FEW_CALLS_NANOS);
            // One rank that still runs cold code sets the time of a collective.
            warm = !ranks.onAny(!settled && now - start < patience * longest);
            long before = System.nanoTime();
            ranks.barrier().run();
            fastestBarrier = Math.min(fastestBarrier, System.nanoTime() - before);
        }
    }

    private long medianRepeat(Workload test, long count) {
        long[] times = new long[REPEATS];
        long[] garbage = new long[REPEATS];
        for (int i = 0; i < REPEATS; i++) {
            times[i] = repeat(test, count);
            garbage[i] = allocated;
        }
        allocated = median(garbage);
        return median(times);
    }

    private long repeat(Workload test, long count) {
        seed++;
        test.prepare().run();
        long before = threads.getCurrentThreadAllocatedBytes();
        ranks.barrier().run();
        long start = System.nanoTime();
        test.run().accept(count);
        long nanos = System.nanoTime() - start;
        ranks.barrier().run();
        allocated = threads.getCurrentThreadAllocatedBytes() - before;
        test.check().accept(count);
        return ranks.fromRank0(nanos);
    }

    private static long median(long[] values) {
        Arrays.sort(values);
        return values[values.length / 2];
    }

    private static long doubled(long count, Workload test) {
        if (count >= MOST_OPERATIONS) {
            throw new IllegalStateException(
                    count + " operations of " + test.name() + " took next to no time: the JIT has removed them");
        }
        return 2 * count;
    }
}
