package dev.gda.it.shmem;

import static java.lang.foreign.ValueLayout.JAVA_FLOAT;
import static java.lang.foreign.ValueLayout.JAVA_INT;
import static org.assertj.core.api.Assertions.assertThat;

import dev.gda.shmem.DataType;
import dev.gda.shmem.ReduceOp;
import dev.gda.shmem.Team;
import dev.gda.testing.Eventually;
import dev.gda.testing.FullMatrixOnly;
import dev.gda.testing.Matrix;
import java.lang.foreign.MemorySegment;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Set;
import java.util.SplittableRandom;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.stream.LongStream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.MethodSource;
import org.junit.jupiter.params.provider.ValueSource;

/** {@code -Dgda.test.seed=N} draws other calls. */
class CollectiveTest {
    private static final long SEED = Long.getLong("gda.test.seed", 1);

    static List<Integer> sizes() {
        return Matrix.pick(List.of(1, 3), List.of(1, 2, 3, 4, 5, 6, 7, 8, 9));
    }

    @ParameterizedTest
    @MethodSource("sizes")
    void matchSerialReferencesOnSharedMemory(int pes) {
        onRandomTeams(Setup.SHM, pes, 60, 400_000);
    }

    @ParameterizedTest
    @ValueSource(ints = {3, 6, 9})
    @FullMatrixOnly
    void matchSerialReferencesOnUnevenHosts(int pes) {
        int[] hosts = {0, 1, 0, 2, 2, 0, 3, 1, 0};
        onRandomTeams(Setup.MIXED.onHosts(pe -> hosts[pe]), pes, 30, 100_000);
    }

    @Setup.Everywhere
    void matchSerialReferences(Setup setup) {
        onRandomTeams(setup, 5, 20, 50_000);
    }

    /** They swap in pairs, and their slots share doorbells. */
    @Setup.Everywhere
    void matchSerialReferencesAmongEight(Setup setup) {
        setup.launch(8, shmem -> new RandomCollectives(shmem, SEED, 200_000).runLargest(shmem.world(), SEED));
    }

    /** Among 10 PEs a slot holds 16 KiB, and a header 32 bytes. In turn, these parts also run over the end of the ring. */
    @Setup.OnEachPath
    void partsThatEndNearTheEndOfASlotArriveWhole(Setup setup) {
        long[] parts = LongStream.of(2, 3, 4, 5)
                .flatMap(slots -> LongStream.of(-1, 0, 32, 33).map(over -> (slots << 14) + over))
                .toArray();
        setup.launch(10, shmem -> new RandomCollectives(shmem, SEED, 1 << 20).runAllToAlls(shmem.world(), SEED, parts));
    }

    /** PE 0 meets PE 1 first, and PE 2 after that. */
    @Setup.OnEachPath
    void aLateMemberDoesNotHoldUpTheOthersPartsOfAnAllToAll(Setup setup) {
        int part = 20_000;
        byte[][] dests = new byte[4][4 * part];
        setup.launch(4, shmem -> {
            if (shmem.myPe() == 1) {
                Eventually.await("the part of PE 0 on PE 2", () -> dests[2][0] == 1);
            }
            MemorySegment source = Data.zeros(4 * part).fill((byte) (1 + shmem.myPe()));
            shmem.world().allToAll(MemorySegment.ofArray(dests[shmem.myPe()]), source);
        });
    }

    @Setup.Everywhere
    @FullMatrixOnly
    void matchSerialReferencesWhenLong(Setup setup) {
        setup.launch(3, shmem -> new RandomCollectives(shmem, SEED, 1_700_003).runLargest(shmem.world(), SEED));
    }

    /** So many members leave each only small slots. */
    @Test
    @FullMatrixOnly
    void matchSerialReferencesInALargeTeam() {
        Setup.SHM.launch(19, shmem -> {
            RandomCollectives collectives = new RandomCollectives(shmem, SEED, 300_000);
            collectives.run(shmem.world(), SEED, 20);
            collectives.runLargest(shmem.world(), SEED);
        });
    }

    @Test
    @FullMatrixOnly
    void everyOperationWorksOnEveryType() {
        Setup.SHM.launch(3, shmem -> new RandomCollectives(shmem, SEED, 1000).runAllTypes(shmem.world(), SEED));
    }

    @ParameterizedTest
    @ValueSource(ints = {3, 100, 100_000})
    @FullMatrixOnly
    void everyPeGetsTheSameBitsOnEveryRun(int count) {
        for (Setup setup : new Setup[] {Setup.SHM, Setup.MIXED}) {
            Set<String> results = ConcurrentHashMap.newKeySet();
            for (int run = 0; run < 2; run++) {
                setup.launch(7, shmem -> {
                    SplittableRandom random = new SplittableRandom(shmem.myPe());
                    MemorySegment numbers = shmem.malloc(4L * count);
                    for (int i = 0; i < count; i++) {
                        numbers.setAtIndex(JAVA_FLOAT, i, (float) (random.nextGaussian() * Math.exp(i % 9)));
                    }
                    numbers.set(JAVA_FLOAT, 0, Float.intBitsToFloat(0x7fc00001 + shmem.myPe()));
                    Thread.sleep(new SplittableRandom().nextInt(3));
                    shmem.world().allReduce(numbers, numbers, DataType.FLOAT, ReduceOp.SUM);
                    results.add(Integer.toHexString(Arrays.hashCode(numbers.toArray(JAVA_INT))));
                });
            }
            assertThat(results).hasSize(1);
        }
    }

    /** Members that map each other have algorithms of their own. Odd PEs bring arrays, and the last works in place. */
    @ParameterizedTest
    @ValueSource(ints = {3, 4, 6, 8, 9, 16})
    void theBitsOfASumDoNotDependOnWhetherMembersMapEachOther(int pes) {
        Set<List<Integer>> results = ConcurrentHashMap.newKeySet();
        for (Setup setup : List.of(Setup.SHM, Setup.SHM.proxied())) {
            setup.launch(pes, shmem -> {
                SplittableRandom random = new SplittableRandom(shmem.myPe());
                List<Integer> hashes = new ArrayList<>();
                for (int count : new int[] {5, 4099, 16_384, 70_001}) {
                    float[] numbers = new float[count];
                    for (int i = 0; i < count; i++) {
                        numbers[i] = (float) random.nextDouble(-1, 1) * (1 << random.nextInt(12));
                    }
                    MemorySegment array = MemorySegment.ofArray(numbers);
                    MemorySegment symmetric = shmem.malloc(4L * count).copyFrom(array);
                    MemorySegment source = shmem.myPe() % 2 == 0 ? symmetric : array;
                    MemorySegment dest = shmem.myPe() == pes - 1 ? source : MemorySegment.ofArray(new float[count]);
                    shmem.world().allReduce(dest, source, DataType.FLOAT, ReduceOp.SUM);
                    hashes.add(Arrays.hashCode(dest.toArray(JAVA_INT)));
                }
                results.add(hashes);
            });
        }
        assertThat(results).hasSize(1);
    }

    @Test
    @FullMatrixOnly
    void eightPesOnFewCoresStayInStepForTenThousandBarriers() {
        AtomicInteger arrivals = new AtomicInteger();
        Setup.SHM.launch(8, shmem -> {
            for (int round = 1; round <= 10_000; round++) {
                arrivals.incrementAndGet();
                shmem.barrierAll();
                int seen = arrivals.get();
                if (seen < 8 * round || seen >= 8 * (round + 1)) {
                    throw new AssertionError(seen + " arrivals after barrier " + round);
                }
            }
        });
    }

    private static void onRandomTeams(Setup setup, int pes, int calls, long largest) {
        long seed = SEED * 100 + pes;
        setup.launch(pes, shmem -> {
            RandomCollectives collectives = new RandomCollectives(shmem, seed, largest);
            SplittableRandom shapes = new SplittableRandom(seed);
            collectives.run(shmem.world(), shapes.nextLong(), calls);
            collectives.run(shmem.shared(), shapes.nextLong(), calls / 4);
            try (Team.Grid grid = shmem.world().split2d(1 + shapes.nextInt(pes))) {
                collectives.run(grid.row(), shapes.nextLong(), calls / 4);
                collectives.run(grid.column(), shapes.nextLong(), calls / 4);
            }
            int stride = 1 + shapes.nextInt(2);
            try (Team down = shmem.world().splitStrided(pes - 1, -stride, Math.ceilDiv(pes, stride))) {
                if (down != null) {
                    collectives.run(down, shapes.nextLong(), calls / 2);
                }
            }
        });
    }
}
