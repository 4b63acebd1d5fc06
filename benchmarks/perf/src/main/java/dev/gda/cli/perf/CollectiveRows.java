package dev.gda.cli.perf;

import static dev.gda.cli.perf.timing.Bench.KIB;
import static dev.gda.cli.perf.timing.Bench.MIB;
import static dev.gda.cli.perf.timing.Bench.verify;
import static java.lang.foreign.ValueLayout.JAVA_FLOAT;
import static java.lang.foreign.ValueLayout.JAVA_LONG;

import dev.gda.cli.perf.timing.Bench;
import dev.gda.cli.perf.timing.Participants;
import dev.gda.cli.perf.timing.Unit;
import dev.gda.cli.perf.timing.Workload;
import dev.gda.shmem.DataType;
import dev.gda.shmem.ReduceOp;
import dev.gda.shmem.Shmem;
import dev.gda.shmem.Team;
import java.lang.foreign.MemorySegment;
import java.util.List;

/** The collective rows of {@code benchmarks/peers/peer.h}, over all ranks. */
final class CollectiveRows implements Family {
    private static final String SWEEP = "allreduce_sweep";

    // The library turns to vectors once a rank has combined 1 GiB, and a rank combines at least half of each buffer.
    private static final long BYTES_UNTIL_VECTORS = 2200 * MIB;

    @Override
    public String name() {
        return "collectives";
    }

    @Override
    public List<String> tests() {
        return List.of("barrier", "allreduce", "alltoall", SWEEP);
    }

    @Override
    public List<String> usualTests() {
        return tests().stream().filter(test -> !test.equals(SWEEP)).toList();
    }

    @Override
    public void run(List<String> wanted) {
        Shmem.run(shmem -> new Rank(shmem, wanted).measure());
    }

    private static final class Rank {
        private final Shmem shmem;
        private final Team world;
        private final int me;
        private final int size;
        private final Bench bench;
        private final MemorySegment source;
        private final MemorySegment dest;

        Rank(Shmem shmem, List<String> wanted) {
            this.shmem = shmem;
            world = shmem.world();
            me = shmem.myPe();
            size = shmem.nPes();
            long bytes = Math.max(Bench.LARGEST_IN_SWEEP, size * MIB);
            source = shmem.malloc(bytes, Bench.PAGE);
            dest = shmem.malloc(bytes, Bench.PAGE);
            bench = new Bench(Participants.of(shmem), wanted);
        }

        void measure() {
            bench.measure(new Workload("barrier", () -> {}, this::barriers, _ -> {}), 0, 1, Unit.NS);
            if (bench.wants("allreduce") || bench.wants(SWEEP)) {
                bench.exercise(allReduces("allreduce", 64 * KIB), BYTES_UNTIL_VECTORS / (64 * KIB));
            }
            for (long bytes : new long[] {8, 64 * KIB, 4 * MIB}) {
                measureAllReduce("allreduce", bytes);
            }
            for (long bytes : new long[] {64 * KIB, MIB}) {
                measureAllToAll(bytes);
            }
            Bench.sweep().forEach(bytes -> measureAllReduce(SWEEP, bytes));
        }

        private void measureAllReduce(String name, long bytes) {
            bench.measure(allReduces(name, bytes), bytes, 1, Unit.NS);
        }

        private Workload allReduces(String name, long bytes) {
            MemorySegment from = source.asSlice(0, bytes);
            MemorySegment to = dest.asSlice(0, bytes);
            return new Workload(name, () -> fillReals(from), n -> allReduce(n, to, from), _ -> checkSums(to));
        }

        private void measureAllToAll(long bytes) {
            MemorySegment from = source.asSlice(0, size * bytes);
            MemorySegment to = dest.asSlice(0, size * bytes);
            Workload test = new Workload(
                    "alltoall", () -> fillWords(from), n -> allToAll(n, to, from), _ -> checkBlocks(bytes / 8));
            bench.measure(test, bytes, 1, Unit.NS);
        }

        private void barriers(long count) {
            for (long i = 0; i < count; i++) {
                shmem.barrierAll();
            }
        }

        private void allReduce(long count, MemorySegment to, MemorySegment from) {
            for (long i = 0; i < count; i++) {
                world.allReduce(to, from, DataType.FLOAT, ReduceOp.SUM);
            }
        }

        private void allToAll(long count, MemorySegment to, MemorySegment from) {
            for (long i = 0; i < count; i++) {
                world.allToAll(to, from);
            }
        }

        /** Whole numbers, so that a sum is exact in any order. */
        private long real(int rank, long index) {
            return (index + bench.seed()) % 1024 + rank;
        }

        private void fillReals(MemorySegment reals) {
            for (long i = 0; i < reals.byteSize() / Float.BYTES; i++) {
                reals.setAtIndex(JAVA_FLOAT, i, (float) real(me, i));
            }
        }

        private void checkSums(MemorySegment sums) {
            for (long i = 0; i < sums.byteSize() / Float.BYTES; i++) {
                long expected = size * real(0, i) + size * (size - 1L) / 2;
                verify(Float.floatToIntBits(sums.getAtIndex(JAVA_FLOAT, i)), Float.floatToIntBits((float) expected));
            }
        }

        private void fillWords(MemorySegment words) {
            for (long i = 0; i < words.byteSize() / Long.BYTES; i++) {
                words.setAtIndex(JAVA_LONG, i, bench.word(me, i));
            }
        }

        private void checkBlocks(long words) {
            for (int rank = 0; rank < size; rank++) {
                for (long i = 0; i < words; i++) {
                    verify(dest.getAtIndex(JAVA_LONG, rank * words + i), bench.word(rank, me * words + i));
                }
            }
        }
    }
}
