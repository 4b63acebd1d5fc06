package dev.gda.cli.perf;

import static dev.gda.cli.perf.timing.Bench.verify;

import dev.gda.cli.perf.timing.Bench;
import dev.gda.cli.perf.timing.Participants;
import dev.gda.cli.perf.timing.Unit;
import dev.gda.cli.perf.timing.Workload;
import dev.gda.shmem.Aggregator;
import dev.gda.shmem.Shmem;
import dev.gda.shmem.SymmetricLongs;
import java.util.List;

/** The rows of {@code benchmarks/peers/shmem_peer.c} that touch a spread table at random, here through aggregators. */
final class IrregularRows implements Family {
    private static final int TABLE = 100_000;
    private static final int ITEMS = 1 << 16;

    private record Increment(int index) {}

    private record Lookup(int slot, int index) {}

    private record Found(int slot, long value) {}

    @Override
    public String name() {
        return "irregular";
    }

    @Override
    public List<String> tests() {
        return List.of("histogram", "index_gather");
    }

    @Override
    public void run(List<String> wanted) {
        Shmem.run(shmem -> new Rank(shmem, wanted).measure());
    }

    private static final class Rank {
        private final int me;
        private final Bench bench;
        private final SymmetricLongs table;
        private final int[] owners = new int[ITEMS];
        private final int[] indices = new int[ITEMS];
        private final long[] hits = new long[TABLE];
        private final long[] gathered = new long[ITEMS];
        private final Aggregator<Increment> increments;
        private final Aggregator<Lookup> lookups;

        Rank(Shmem shmem, List<String> wanted) {
            me = shmem.myPe();
            bench = new Bench(Participants.of(shmem), wanted);
            table = shmem.mallocLongs(TABLE);
            increments = shmem.aggregator(Increment.class, item -> table.add(item.index, 1));
            lookups = shmem.aggregator(
                    Lookup.class,
                    Found.class,
                    item -> new Found(item.slot, table.get(item.index)),
                    found -> gathered[found.slot] = found.value);
            long state = 1;
            for (int pe = 0; pe < shmem.nPes(); pe++) {
                for (int i = 0; i < ITEMS; i++) {
                    state = state * 6364136223846793005L + 1442695040888963407L;
                    long place = (state >>> 24) % ((long) shmem.nPes() * TABLE);
                    if (pe == me) {
                        owners[i] = (int) (place / TABLE);
                        indices[i] = (int) (place % TABLE);
                    }
                    hits[(int) (place % TABLE)] += place / TABLE == me ? 1 : 0;
                }
            }
        }

        void measure() {
            bench.measure(
                    new Workload("histogram", () -> table.fill(0), this::histogram, this::checkCounts),
                    Long.BYTES,
                    ITEMS,
                    Unit.MOPS);
            bench.measure(
                    new Workload("index_gather", this::fillTable, this::gather, _ -> checkGathered()),
                    Long.BYTES,
                    ITEMS,
                    Unit.MOPS);
        }

        private void histogram(long count) {
            for (long round = 0; round < count; round++) {
                for (int i = 0; i < ITEMS; i++) {
                    increments.push(owners[i], new Increment(indices[i]));
                }
                increments.finish();
            }
        }

        private void gather(long count) {
            for (long round = 0; round < count; round++) {
                for (int i = 0; i < ITEMS; i++) {
                    lookups.push(owners[i], new Lookup(i, indices[i]));
                }
                lookups.finish();
            }
        }

        private void fillTable() {
            for (int i = 0; i < TABLE; i++) {
                table.set(i, bench.word(me, i));
            }
        }

        private void checkCounts(long count) {
            for (int i = 0; i < TABLE; i++) {
                verify(table.get(i), count * hits[i]);
            }
        }

        private void checkGathered() {
            for (int i = 0; i < ITEMS; i++) {
                verify(gathered[i], bench.word(owners[i], indices[i]));
            }
        }
    }
}
