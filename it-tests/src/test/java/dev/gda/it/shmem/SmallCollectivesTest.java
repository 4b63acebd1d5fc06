package dev.gda.it.shmem;

import static dev.gda.it.shmem.Data.next;
import static dev.gda.it.shmem.Data.previous;
import static dev.gda.it.shmem.Data.zeros;
import static dev.gda.shmem.DataType.INT;
import static dev.gda.shmem.DataType.LONG;
import static dev.gda.shmem.ReduceOp.MAX;
import static dev.gda.shmem.ReduceOp.MIN;
import static dev.gda.shmem.ReduceOp.SUM;
import static java.lang.foreign.ValueLayout.JAVA_LONG;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatIllegalArgumentException;

import dev.gda.shmem.Compare;
import dev.gda.shmem.DataType;
import dev.gda.shmem.LocatedDouble;
import dev.gda.shmem.LocatedLong;
import dev.gda.shmem.PendingCollective;
import dev.gda.shmem.ReduceOp;
import dev.gda.shmem.SymmetricLongs;
import dev.gda.shmem.Team;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.util.Map;
import org.assertj.core.api.ThrowableAssert.ThrowingCallable;
import org.junit.jupiter.api.Test;

/** Scalars, the split by colour, and the non-blocking calls. {@link RandomCollectives} has the forms on segments. */
class SmallCollectivesTest {
    @Setup.Everywhere
    void scalarsAndColoursGiveTheSerialResults(Setup setup) {
        setup.launch(5, shmem -> {
            Team world = shmem.world();
            int me = shmem.myPe();
            assertThat(world.allReduce((1L << 40) + me, SUM)).isEqualTo((5L << 40) + 10);
            assertThat(world.allReduce(me - 3, MIN)).isEqualTo(-3);
            assertThat(world.allReduce(me + 0.5, ReduceOp.PROD)).isEqualTo(0.5 * 1.5 * 2.5 * 3.5 * 4.5);
            assertThat(world.allReduce(-1.5f - me, MAX)).isEqualTo(-1.5f);

            long[] longs = {7, Long.MIN_VALUE, 9, 9, Long.MIN_VALUE};
            assertThat(world.allReduceWithLocation(longs[me], me, MAX)).isEqualTo(new LocatedLong(9, 2));
            assertThat(world.allReduceWithLocation(longs[me], -me, MIN)).isEqualTo(new LocatedLong(Long.MIN_VALUE, -4));
            double[] zeros = {0.0, -0.0, 0.0, -0.0, 0.0};
            assertThat(world.allReduceWithLocation(zeros[me], me, MIN)).isEqualTo(new LocatedDouble(-0.0, 1));
            double[] odd = {Double.NEGATIVE_INFINITY, 1, Double.POSITIVE_INFINITY, Double.NaN, 2};
            assertThat(world.allReduceWithLocation(odd[me], me, MIN)).isEqualTo(new LocatedDouble(Double.NaN, 3));
            assertThat(world.allReduceWithLocation(odd[me], me, MAX)).isEqualTo(new LocatedDouble(Double.NaN, 3));

            int[] colours = {70, 3, 70, Team.NOT_A_MEMBER, 70};
            int[] keys = {Integer.MAX_VALUE, 0, -2, 0, -2};
            try (Team team = world.split(colours[me], keys[me])) {
                assertThat(team == null).isEqualTo(me == 3);
                if (team != null) {
                    int[] members = new int[team.nPes()];
                    team.allGather(MemorySegment.ofArray(members), MemorySegment.ofArray(new int[] {me}));
                    assertThat(members).isEqualTo(me == 1 ? new int[] {1} : new int[] {2, 4, 0});
                }
            }
        });
    }

    /** PE 1 starts only after PE 0 has, and PE 0 makes no further call until PE 1 has the result. */
    @Setup.Everywhere
    void nonBlockingCallsReturnAtOnceAndGoOnByThemselves(Setup setup) {
        setup.launch(2, shmem -> {
            SymmetricLongs words = shmem.mallocLongs(3);
            long[] sum = {shmem.myPe() + 10};
            MemorySegment sums = MemorySegment.ofArray(sum);
            if (shmem.myPe() == 1) {
                words.waitUntil(0, Compare.EQ, 1);
            }
            words.set(next(shmem), 2, 100 + shmem.myPe());
            PendingCollective barrier = shmem.barrierAllAsync();
            PendingCollective reduction = shmem.world().allReduceAsync(sums, sums, LONG, SUM);
            if (shmem.myPe() == 0) {
                assertThat(barrier.test() || reduction.test()).isFalse();
                words.atomicAdd(1, 0, 1);
                words.waitUntil(1, Compare.EQ, 1);
            }
            while (!barrier.test()) {
                Thread.yield();
            }
            assertThat(words.get(2)).isEqualTo(100 + previous(shmem));
            reduction.await();
            assertThat(sum).containsExactly(21);
            assertThat(reduction.test()).isTrue();
            if (shmem.myPe() == 1) {
                words.atomicAdd(0, 1, 1);
            }
        });
    }

    @Setup.OnEachPath
    void blockingAndNonBlockingCallsKeepTheirOrderWithConfinedBuffersToo(Setup setup) {
        setup.launch(3, shmem -> {
            try (Arena arena = Arena.ofConfined()) {
                for (long round = 0; round < 50; round++) {
                    MemorySegment first = arena.allocateFrom(JAVA_LONG, round);
                    long[] second = {shmem.myPe()};
                    PendingCollective one = shmem.world().allReduceAsync(first, first, LONG, SUM);
                    assertThat(shmem.world().allReduce(round, SUM)).isEqualTo(3 * round);
                    MemorySegment both = MemorySegment.ofArray(second);
                    shmem.world().allReduceAsync(both, both, LONG, MAX).await();
                    one.await();
                    assertThat(first.get(JAVA_LONG, 0)).isEqualTo(3 * round);
                    assertThat(second).containsExactly(2);
                }
            }
        });
    }

    @Test
    void badArgumentsAreRefusedAtOnceAndTheTeamGoesOn() {
        Setup.SHM.launch(2, shmem -> {
            Team world = shmem.world();
            MemorySegment both = zeros(16);
            Map<String, ThrowingCallable> calls = Map.of(
                    "no XOR of DOUBLE", () -> world.allReduce(1.0, ReduceOp.XOR),
                    "PE 2 is out of range", () -> world.reduce(zeros(8), zeros(8), INT, SUM, 2),
                    "needs a source of 16 bytes", () -> world.reduceScatter(zeros(8), zeros(8), INT, SUM),
                    "dest and source overlap", () -> world.reduceScatter(both.asSlice(4, 8), both, INT, SUM),
                    "no SUM of LONG with location", () -> world.allReduceWithLocation(1, 0, SUM),
                    "need as many locations", () -> world.allReduceWithLocation(zeros(8), zeros(8), INT, MIN),
                    "values and locations overlap", () -> world.allReduceWithLocation(both, both, LONG, MIN),
                    "not a whole number", () -> world.allReduceAsync(zeros(6), zeros(6), DataType.FLOAT, SUM),
                    "a colour is 0 or more", () -> world.split(-2, 0));
            calls.forEach((words, call) ->
                    assertThatIllegalArgumentException().isThrownBy(call).withMessageContaining(words));
            assertThat(world.allReduce(1, SUM)).isEqualTo(2);
        });
    }
}
