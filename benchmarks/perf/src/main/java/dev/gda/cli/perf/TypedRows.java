package dev.gda.cli.perf;

import static dev.gda.cli.perf.timing.Bench.verify;

import dev.gda.cli.perf.timing.Bench;
import dev.gda.cli.perf.timing.Participants;
import dev.gda.cli.perf.timing.Unit;
import dev.gda.cli.perf.timing.Workload;
import dev.gda.shmem.Shmem;
import dev.gda.shmem.SymmetricLongs;
import java.lang.foreign.MemorySegment;
import java.util.List;
import java.util.function.LongConsumer;
import java.util.stream.IntStream;

/** What a typed array costs: PE 0 puts, gets or adds to 64 words of PE 1, by index and by byte offset. */
final class TypedRows implements Family {
    private static final int WINDOW = 64;

    @Override
    public String name() {
        return "typed";
    }

    @Override
    public List<String> tests() {
        return List.of("word_put", "typed_put", "word_get", "typed_get", "word_add", "typed_add");
    }

    @Override
    public void run(List<String> wanted) {
        Shmem.run(shmem -> new Rank(shmem, wanted).measure());
    }

    private static final class Rank {
        private final Shmem shmem;
        private final Bench bench;
        private final SymmetricLongs table;
        private final MemorySegment block;

        // From an array, so that the JIT cannot know that they are in range.
        private final int[] indices = IntStream.range(0, WINDOW).toArray();

        Rank(Shmem shmem, List<String> wanted) {
            this.shmem = shmem;
            bench = new Bench(Participants.of(shmem), wanted);
            table = shmem.mallocLongs(WINDOW);
            block = table.segment();
        }

        void measure() {
            Mixing.run(shmem);
            measure("word_put", this::wordPut, true);
            measure("typed_put", this::typedPut, true);
            measure("word_get", this::wordGet, false);
            measure("typed_get", this::typedGet, false);
            measure("word_add", this::wordAdd, true);
            measure("typed_add", this::typedAdd, true);
        }

        private void measure(String name, LongConsumer run, boolean writes) {
            Workload test = new Workload(
                    name, () -> table.fill(bench.seed()), count -> run.accept(shmem.myPe() == 0 ? count : 0), count -> {
                        for (int i = 0; shmem.myPe() == 1 && i < WINDOW; i++) {
                            verify(table.get(i), bench.seed() + (writes ? count : 0));
                        }
                    });
            bench.measure(test, Long.BYTES, WINDOW, Unit.MOPS);
        }

        private void wordPut(long count) {
            for (long value = bench.seed() + 1L; value <= bench.seed() + count; value++) {
                for (int i : indices) {
                    shmem.putLong(block, 8L * i, value, 1);
                }
                shmem.quiet();
            }
        }

        private void typedPut(long count) {
            for (long value = bench.seed() + 1L; value <= bench.seed() + count; value++) {
                for (int i : indices) {
                    table.set(1, i, value);
                }
                shmem.quiet();
            }
        }

        private void wordGet(long count) {
            for (long round = 0, expected = bench.seed(); round < count; round++) {
                for (int i : indices) {
                    verify(shmem.getLong(block, 8L * i, 1), expected);
                }
            }
        }

        private void typedGet(long count) {
            for (long round = 0, expected = bench.seed(); round < count; round++) {
                for (int i : indices) {
                    verify(table.get(1, i), expected);
                }
            }
        }

        private void wordAdd(long count) {
            for (long round = 0; round < count; round++) {
                for (int i : indices) {
                    shmem.atomicAddLong(block, 8L * i, 1, 1);
                }
                shmem.quiet();
            }
        }

        private void typedAdd(long count) {
            for (long round = 0; round < count; round++) {
                for (int i : indices) {
                    table.atomicAdd(1, i, 1);
                }
                shmem.quiet();
            }
        }
    }
}
