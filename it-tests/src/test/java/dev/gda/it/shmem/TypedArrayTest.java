package dev.gda.it.shmem;

import static dev.gda.it.shmem.Data.next;
import static dev.gda.it.shmem.Data.previous;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.gda.shmem.AtomicOp;
import dev.gda.shmem.Compare;
import dev.gda.shmem.Context;
import dev.gda.shmem.ReduceOp;
import dev.gda.shmem.SymmetricDoubles;
import dev.gda.shmem.SymmetricFloats;
import dev.gda.shmem.SymmetricInts;
import dev.gda.shmem.SymmetricLongs;
import dev.gda.shmem.Team;
import java.util.List;
import java.util.function.LongConsumer;
import org.junit.jupiter.api.Test;

class TypedArrayTest {
    @Setup.OnEachPath
    void elementsOfEachTypeGoWhereTheirIndexSays(Setup setup) {
        setup.launch(2, shmem -> {
            int pe = next(shmem);
            SymmetricInts ints = shmem.mallocInts(6);
            SymmetricLongs longs = shmem.mallocLongs(6);
            SymmetricFloats floats = shmem.mallocFloats(6);
            SymmetricDoubles doubles = shmem.mallocDoubles(6);
            ints.set(pe, 1, -1);
            longs.set(pe, 1, -1);
            floats.set(pe, 1, -1);
            doubles.set(pe, 1, -1);
            ints.put(pe, 2, new int[] {2, 3});
            longs.put(pe, 2, new long[] {2, 3});
            floats.put(pe, 2, new float[] {2, 3});
            doubles.put(pe, 2, new double[] {2, 3});
            ints.putNbi(pe, 5, new int[] {7, 8, 9}, 1, 1);
            longs.putNbi(pe, 5, new long[] {7, 8, 9}, 1, 1);
            floats.putNbi(pe, 5, new float[] {7, 8, 9}, 1, 1);
            doubles.putNbi(pe, 5, new double[] {7, 8, 9}, 1, 1);
            shmem.barrierAll();
            assertThat(ints.toArray()).containsExactly(0, -1, 2, 3, 0, 8);
            assertThat(longs.toArray()).containsExactly(0, -1, 2, 3, 0, 8);
            assertThat(floats.toArray()).containsExactly(0, -1, 2, 3, 0, 8);
            assertThat(doubles.toArray()).containsExactly(0, -1, 2, 3, 0, 8);
            assertThat(List.of(ints.get(pe, 3), longs.get(pe, 3), floats.get(pe, 3), doubles.get(pe, 3)))
                    .isEqualTo(List.of(3, 3L, 3f, 3d));

            int[] someInts = new int[2];
            long[] someLongs = new long[3];
            float[] someFloats = new float[3];
            double[] someDoubles = new double[2];
            ints.get(pe, 1, someInts);
            longs.get(pe, 2, someLongs, 1, 2);
            floats.getNbi(pe, 2, someFloats, 1, 2);
            doubles.slice(1, 3).get(pe, 1, someDoubles);
            shmem.quiet();
            assertThat(someInts).containsExactly(-1, 2);
            assertThat(someLongs).containsExactly(0, 2, 3);
            assertThat(someFloats).containsExactly(0, 2, 3);
            assertThat(someDoubles).containsExactly(2, 3);
        });
    }

    @Test
    void slicesContextsWaitsAndCollectivesWorkByElement() {
        Setup.SHM.launch(3, shmem -> {
            int me = shmem.myPe();
            SymmetricLongs table = shmem.mallocLongs(6);
            SymmetricInts flags = shmem.mallocInts(2);
            table.slice(0, 2).fill(me);
            table.add(1, 10);
            table.put(next(shmem), 2, table.slice(0, 2));
            shmem.barrierAll();
            table.get(next(shmem), 1, table.slice(4, 1));
            try (Team reversed = shmem.world().split(0, -me);
                    Context context = reversed.createContext()) {
                table.on(context).atomicAdd(me, 5, me + 1);
                flags.on(context).atomicAdd(me, 1, me + 1);
            }
            assertThat(table.waitUntil(5, Compare.NE, 0)).isEqualTo(3 - me);
            assertThat(flags.waitUntil(1, Compare.NE, 0)).isEqualTo(3 - me);
            int left = previous(shmem);
            assertThat(table.toArray()).containsExactly(me, me + 10, left, left + 10, next(shmem) + 10, 3 - me);

            shmem.world().allReduce(table.segment(0, 2), table.segment(0, 2), table.type(), ReduceOp.SUM);
            assertThat(table.toArray()).startsWith(3, 33, left);
            // The first use finds the mapping, and later ones take a shorter way, in a slice too.
            SymmetricLongs tail = table.slice(4, 2);
            SymmetricInts last = flags.slice(1, 1);
            for (int i = 1; i <= 3; i++) {
                tail.set(me, 0, i);
                shmem.quiet();
                assertThat(tail.get(me, 0)).isEqualTo(i).isEqualTo(table.get(4));
                assertThat(tail.atomicFetchAdd(me, 1, 1)).isEqualTo(2 - me + i);
                assertThat(last.atomicFetchAdd(me, 0, 1)).isEqualTo(2 - me + i);
            }
            shmem.free(table.segment());
            assertThatThrownBy(() -> tail.get(me, 0)).isInstanceOf(IllegalStateException.class);
            assertThatThrownBy(() -> tail.set(me, 0, 1)).isInstanceOf(IllegalStateException.class);
            assertThatThrownBy(() -> tail.atomicAdd(me, 0, 1)).isInstanceOf(IllegalStateException.class);
            assertThatThrownBy(() -> table.get(0)).isInstanceOf(IllegalStateException.class);
            assertThatThrownBy(() -> table.set(0, 0, 1)).isInstanceOf(IllegalStateException.class);
        });
    }

    /** All PEs update the same few elements. The numbers are such that any order gives the same sum. */
    @Setup.Everywhere
    void racingAtomicsOfEachTypeGiveTheSerialResult(Setup setup) {
        int steps = 20;
        setup.launch(3, shmem -> {
            SymmetricInts ints = shmem.mallocInts(3);
            SymmetricLongs longs = shmem.mallocLongs(3);
            SymmetricFloats floats = shmem.mallocFloats(3);
            SymmetricDoubles doubles = shmem.mallocDoubles(3);
            List<AtomicOp> ops = List.of(AtomicOp.ADD, AtomicOp.MIN, AtomicOp.MAX);
            for (int step = 0; step < steps; step++) {
                int value = 3 * step + shmem.myPe() - 20;
                for (int i = 0; i < ops.size(); i++) {
                    ints.atomicUpdate(1, i, ops.get(i), value);
                    longs.atomicUpdate(1, i, ops.get(i), (long) value << 32);
                    floats.atomicUpdate(1, i, ops.get(i), value / 4f);
                    doubles.atomicUpdate(1, i, ops.get(i), value / 8d);
                }
            }
            shmem.barrierAll();
            int[] serial = {60 * 59 / 2 - 60 * 20, -20, 39};
            for (int i = 0; i < serial.length; i++) {
                assertThat(ints.atomicFetch(1, i)).isEqualTo(serial[i]);
                assertThat(longs.atomicFetch(1, i)).isEqualTo((long) serial[i] << 32);
                assertThat(floats.atomicFetch(1, i)).isEqualTo(serial[i] / 4f);
                assertThat(doubles.atomicFetch(1, i)).isEqualTo(serial[i] / 8d);
            }
        });
    }

    @Setup.OnEachPath
    void fetchingAtomicsReturnTheOldElement(Setup setup) {
        setup.launch(2, shmem -> {
            int pe = next(shmem);
            SymmetricInts ints = shmem.mallocInts(2);
            SymmetricLongs longs = shmem.mallocLongs(2);
            SymmetricFloats floats = shmem.mallocFloats(2);
            SymmetricDoubles doubles = shmem.mallocDoubles(2);
            assertThat(ints.atomicFetchAdd(pe, 1, -4)).isZero();
            assertThat(ints.atomicCompareSwap(pe, 1, -4, 5)).isEqualTo(-4);
            assertThat(longs.atomicFetchAdd(pe, 1, -4)).isZero();
            assertThat(longs.atomicCompareSwap(pe, 1, -4, 5)).isEqualTo(-4);
            assertThat(floats.atomicFetchUpdate(pe, 1, AtomicOp.SET, -0.1f)).isZero();
            assertThat(floats.atomicFetchAdd(pe, 1, 0.7f)).isEqualTo(-0.1f);
            assertThat(floats.atomicCompareSwap(pe, 1, -0.1f + 0.7f, 5)).isEqualTo(-0.1f + 0.7f);
            assertThat(doubles.atomicFetchUpdate(pe, 1, AtomicOp.MAX, Double.NaN))
                    .isZero();
            assertThat(doubles.atomicFetchAdd(pe, 1, 1)).isNaN();
            assertThat(doubles.atomicCompareSwap(pe, 0, 0, 5)).isZero();
            assertThatThrownBy(() -> doubles.atomicUpdate(pe, 0, AtomicOp.XOR, 1))
                    .hasMessageContaining("no atomic XOR of floating-point");
            shmem.barrierAll();
            assertThat(ints.toArray()).containsExactly(0, 5);
            assertThat(longs.toArray()).containsExactly(0, 5);
            assertThat(floats.toArray()).containsExactly(0, 5);
            assertThat(doubles.get(0)).isEqualTo(5);
        });
    }

    @Test
    void anIndexOutOfRangeNamesTheIndexAndTheLength() {
        Setup.SHM.launch(1, shmem -> {
            SymmetricInts ints = shmem.mallocInts(11);
            SymmetricLongs longs = shmem.mallocLongs(11);
            SymmetricFloats floats = shmem.mallocFloats(11);
            SymmetricDoubles doubles = shmem.mallocDoubles(11);
            List<LongConsumer> uses = List.of(
                    i -> ints.set(0, i, 1),
                    i -> ints.waitUntil(i, Compare.EQ, 0),
                    i -> longs.get(i),
                    i -> longs.atomicAdd(0, i, 1),
                    i -> longs.put(0, i, new long[] {1}),
                    i -> floats.get(0, i),
                    i -> floats.slice(i, 1),
                    i -> doubles.add(i, 1),
                    i -> doubles.get(0, i, new double[1]));
            // The last is element 0 once it is multiplied by the size.
            for (long index : new long[] {11, -1, 1L << 62}) {
                uses.forEach(use -> assertThatThrownBy(() -> use.accept(index))
                        .isInstanceOf(IndexOutOfBoundsException.class)
                        .hasMessageContainingAll(Long.toString(index), "length 11"));
            }
            assertThatThrownBy(() -> longs.put(0, 0, new long[] {1, 1, 1}, 2, 2))
                    .hasMessageContaining("[2, 2 + 2) out of bounds for length 3");
            assertThatThrownBy(() -> shmem.mallocLongs(-1)).hasMessageContaining("-1 elements");
            assertThatThrownBy(() -> shmem.mallocLongs(1L << 61)).isInstanceOf(IllegalArgumentException.class);
            assertThat(shmem.mallocFloats(0).toArray()).isEmpty();
            assertThat(longs.toArray()).containsOnly(0);
        });
    }

    @Test
    void pesThatAskForDifferentTypesOfOneSizeGetAnError() {
        Setup.SHM.launch(2, shmem -> {
            Runnable malloc = shmem.myPe() == 0 ? () -> shmem.mallocLongs(4) : () -> shmem.mallocDoubles(4);
            assertThatThrownBy(malloc::run).hasMessageContainingAll("mallocLongs(4)", "mallocDoubles(4)");
        });
    }
}
