package dev.gda.cli.perf;

import static dev.gda.cli.perf.timing.Bench.KIB;
import static dev.gda.cli.perf.timing.Bench.MIB;
import static dev.gda.cli.perf.timing.Bench.verify;
import static java.lang.foreign.ValueLayout.JAVA_LONG;

import dev.gda.cli.perf.timing.Bench;
import dev.gda.cli.perf.timing.Participants;
import dev.gda.cli.perf.timing.Unit;
import dev.gda.cli.perf.timing.Workload;
import dev.gda.shmem.Compare;
import dev.gda.shmem.Shmem;
import java.lang.foreign.MemorySegment;
import java.lang.invoke.VarHandle;
import java.util.Arrays;
import java.util.List;
import java.util.function.LongConsumer;
import java.util.stream.IntStream;

/**
 * The one-sided rows of {@code benchmarks/peers/shmem_peer.c}, which defines their work. They run after {@link Mixing}.
 *
 * <p>C calls into a library, so its compiler can neither merge nor drop an operation. Here the library is inlined,
 * and two things take the call's place: {@link #keepApart} between operations on the same address, and offsets that
 * come from an array, so that the JIT cannot know that neighbouring puts are adjacent.
 */
final class PointToPoint implements Family {
    private static final int WINDOW = 64;
    private static final String SWEEP = "put_sweep";

    @Override
    public String name() {
        return "shmem";
    }

    @Override
    public List<String> tests() {
        return List.of("put_lat", "get_lat", "put_rate", "put_scatter", "put_bw", "fadd_lat", SWEEP);
    }

    @Override
    public List<String> usualTests() {
        return tests().stream().filter(test -> !test.equals(SWEEP)).toList();
    }

    @Override
    public void run(List<String> wanted) {
        Shmem.run(shmem -> new Rank(shmem, wanted).measure());
    }

    /** Emits no instruction on x86, but the JIT moves no memory access across it. */
    private static void keepApart() {
        VarHandle.acquireFence();
    }

    private record Put(MemorySegment dest, MemorySegment source, int pe) {}

    private static final class Rank {
        private final Shmem shmem;
        private final int me;
        private final Bench bench;
        private final MemorySegment source;
        private final MemorySegment dest;
        private final Put[] puts = new Put[WINDOW];
        private final int[] offsets = IntStream.range(0, WINDOW).map(k -> 8 * k).toArray();

        Rank(Shmem shmem, List<String> wanted) {
            this.shmem = shmem;
            me = shmem.myPe();
            source = shmem.malloc(16 * MIB, Bench.PAGE);
            dest = shmem.malloc(16 * MIB, Bench.PAGE);
            Arrays.setAll(puts, k -> new Put(dest.asSlice(8L * k, 8), source.asSlice(8L * k, 8), 1));
            bench = new Bench(Participants.of(shmem), wanted);
        }

        void measure() {
            Mixing.run(shmem);
            bench.measure(
                    new Workload("put_lat", this::zero, this::putLatency, n -> checkWord(me < 2, n)), 8, 2, Unit.NS);
            bench.measure(new Workload("get_lat", () -> fill(WINDOW), this::getLatency, _ -> {}), 8, 1, Unit.NS);
            measurePutRate("put_rate", count -> putRate(shmem, dest, source, count));
            measurePutRate("put_scatter", this::putScatter);
            for (long bytes : new long[] {4 * KIB, 64 * KIB, MIB, 16 * MIB}) {
                measurePutBandwidth("put_bw", bytes);
            }
            bench.measure(
                    new Workload("fadd_lat", this::zero, this::fetchAdd, n -> checkWord(me == 1, n)), 8, 1, Unit.NS);
            Bench.sweep().forEach(bytes -> measurePutBandwidth(SWEEP, bytes));
        }

        private void measurePutRate(String name, LongConsumer run) {
            Workload test = new Workload(name, () -> fill(WINDOW), run, _ -> checkCopy(WINDOW));
            bench.measure(test, 8, WINDOW, Unit.MOPS);
        }

        private void measurePutBandwidth(String name, long bytes) {
            int window = bytes <= 4 * KIB ? WINDOW : bytes <= 64 * KIB ? 16 : 1;
            Workload test = new Workload(
                    name, () -> fill(bytes / 8), n -> putBandwidth(n, bytes, window), _ -> checkCopy(bytes / 8));
            bench.measure(test, bytes, (double) bytes * window, Unit.GBS);
        }

        private void putLatency(long count) {
            for (long i = 1; me < 2 && i <= count; i++) {
                if (me == 0) {
                    shmem.putLong(dest, 0, i, 1);
                }
                shmem.waitUntilLong(dest, 0, Compare.EQ, i);
                if (me == 1) {
                    shmem.putLong(dest, 0, i, 0);
                }
            }
        }

        private void getLatency(long count) {
            long expected = bench.word(1, 0);
            for (long i = 0; me == 0 && i < count; i++) {
                verify(shmem.getLong(source, 0, 1), expected);
                keepApart();
            }
        }

        /** With the segments in variables, the JIT can lift the checks out of the loop. */
        private void putRate(Shmem shmem, MemorySegment dest, MemorySegment source, long count) {
            for (long i = 0; me == 0 && i < count; i++) {
                for (int offset : offsets) {
                    shmem.putNbi(dest, offset, source, offset, 8, 1);
                }
                shmem.quiet();
                keepApart();
            }
        }

        /** Each put has a PE and segments of its own, so it makes all its checks. */
        private void putScatter(long count) {
            for (long i = 0; me == 0 && i < count; i++) {
                for (Put put : puts) {
                    shmem.putNbi(put.dest, 0, put.source, 0, 8, put.pe);
                }
                shmem.quiet();
                keepApart();
            }
        }

        private void putBandwidth(long count, long bytes, int window) {
            for (long i = 0; me == 0 && i < count; i++) {
                for (int k = 0; k < window; k++) {
                    shmem.putNbi(dest, 0, source, 0, bytes, 1);
                    keepApart();
                }
                shmem.quiet();
            }
        }

        private void fetchAdd(long count) {
            for (long i = 0; me == 0 && i < count; i++) {
                verify(shmem.atomicFetchAddLong(dest, 0, 1, 1), i);
            }
        }

        private void zero() {
            dest.set(JAVA_LONG, 0, 0);
        }

        private void fill(long words) {
            for (long i = 0; i < words; i++) {
                source.setAtIndex(JAVA_LONG, i, bench.word(me, i));
            }
        }

        private void checkWord(boolean written, long count) {
            verify(dest.get(JAVA_LONG, 0), written ? count : 0);
        }

        private void checkCopy(long words) {
            for (long i = 0; me == 1 && i < words; i++) {
                verify(dest.getAtIndex(JAVA_LONG, i), bench.word(0, i));
            }
        }
    }
}
