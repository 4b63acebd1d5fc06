package dev.gda.it.shmem;

import static dev.gda.it.shmem.Reports.strict;
import static java.lang.foreign.ValueLayout.JAVA_DOUBLE;
import static java.lang.foreign.ValueLayout.JAVA_LONG;
import static org.assertj.core.api.Assertions.assertThat;

import dev.gda.shmem.AtomicOp;
import dev.gda.shmem.Compare;
import dev.gda.shmem.Context;
import dev.gda.shmem.DataType;
import dev.gda.shmem.PendingCollective;
import dev.gda.shmem.ReduceOp;
import dev.gda.shmem.Shmem;
import dev.gda.shmem.SignalOp;
import dev.gda.testing.Eventually;
import dev.gda.testing.FullMatrixOnly;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.util.Arrays;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.function.BiConsumer;
import java.util.function.BooleanSupplier;
import java.util.function.Consumer;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.Timeout;

/** Under the check, each classic mistake gives the wrong value every time, and its corrected form the right one. */
class CheckLateDataTest {
    private static final long DATA = 0;
    private static final long FLAG = 8;
    private static final long OTHER = 16;
    private static final long VALUE = 42;

    @Setup.Everywhere
    void dataIsStaleUnlessTheRightCallCameBetween(Setup setup) {
        strict(setup).launch(2, shmem -> {
            Consumer<MemorySegment> awaitFlag = block -> shmem.waitUntilLong(block, FLAG, Compare.EQ, 1);
            Consumer<MemorySegment> sync = _ -> shmem.world().sync();
            try (Context own = shmem.createContext()) {
                tryBoth(shmem, "a missing fence", awaitFlag, (block, right) -> {
                    shmem.putLong(block, DATA, VALUE, 1);
                    when(right, shmem::fence);
                    shmem.putLong(block, FLAG, 1, 1);
                });
                tryBoth(shmem, "a quiet that comes too late", awaitFlag, (block, right) -> {
                    shmem.putLong(block, DATA, VALUE, 1);
                    when(right, shmem::quiet);
                    shmem.atomicUpdateLong(block, FLAG, AtomicOp.SET, 1, 1);
                    shmem.quiet();
                });
                tryBoth(shmem, "a fence across contexts", awaitFlag, (block, right) -> {
                    own.putLong(block, DATA, VALUE, 1);
                    when(right, own::quiet);
                    own.fence();
                    shmem.fence();
                    shmem.putLong(block, FLAG, 1, 1);
                });
                tryBoth(shmem, "a signal taken for an earlier put's", awaitFlag, (block, right) -> {
                    shmem.putLong(block, DATA, VALUE, 1);
                    when(right, shmem::fence);
                    shmem.putSignal(block, OTHER, Data.zeros(8), 0, 8, block, FLAG, 1, SignalOp.ADD, 1);
                });
                tryBoth(shmem, "a sync used as a barrier", sync, (block, right) -> {
                    shmem.putLong(block, DATA, VALUE, 1);
                    when(right, shmem::quiet);
                    shmem.world().sync();
                });
                tryBoth(shmem, "an own context left unquieted", _ -> shmem.barrierAll(), (block, right) -> {
                    own.atomicAddLong(block, DATA, VALUE, 1);
                    when(right, own::quiet);
                    shmem.barrierAll();
                });
            }
        });
    }

    @Setup.OnEachPath
    void aMissingBarrierShowsEvenIfEveryPeHasQuieted(Setup setup) {
        AtomicInteger stale = new AtomicInteger();
        strict(setup).launch(3, shmem -> {
            MemorySegment block = shmem.malloc(8);
            shmem.putLong(block, DATA, VALUE, Data.next(shmem));
            shmem.quiet();
            Thread.sleep(20);
            stale.addAndGet(block.get(JAVA_LONG, DATA) == VALUE ? 0 : 1);
            shmem.barrierAll();
            assertThat(block.get(JAVA_LONG, DATA)).isEqualTo(VALUE);
        });
        assertThat(stale).hasPositiveValue();
    }

    @Test
    void aWaitForTooFewSignalsGetsNoMorePayloadsThanThat() {
        strict(Setup.SHM).launch(4, shmem -> {
            MemorySegment parts = shmem.malloc(32);
            MemorySegment count = shmem.malloc(8);
            MemorySegment one = MemorySegment.ofArray(new long[] {1});
            shmem.putSignal(parts, 8L * shmem.myPe(), one, 0, 8, count, 0, 1, SignalOp.ADD, 0);
            shmem.world().sync();
            for (int awaited = 3; awaited <= 4 && shmem.myPe() == 0; awaited++) {
                shmem.waitUntilSignal(count, 0, Compare.GE, awaited);
                assertThat(Arrays.stream(parts.toArray(JAVA_LONG)).sum()).isEqualTo(awaited);
            }
        });
    }

    @Setup.OnEachPath
    void theResultOfAnUnfinishedOperationIsPoisoned(Setup setup) {
        strict(setup).launch(2, shmem -> {
            MemorySegment block = shmem.malloc(16);
            block.set(JAVA_DOUBLE, 0, 1.5);
            MemorySegment symmetric = shmem.malloc(8);
            try (Arena arena = Arena.ofConfined()) {
                for (var dest :
                        new MemorySegment[] {MemorySegment.ofArray(new long[1]), arena.allocate(8), symmetric}) {
                    shmem.getNbi(dest, 0, block, 0, 8, Data.next(shmem));
                    shmem.fence();
                    assertThat(dest.get(JAVA_DOUBLE, 0)).isNaN();
                    shmem.quiet();
                    assertThat(dest.get(JAVA_DOUBLE, 0)).isEqualTo(1.5);
                }
            }
            long[] old = {0};
            shmem.atomicFetchUpdateLongNbi(MemorySegment.ofArray(old), 0, block, 8, AtomicOp.ADD, 1, Data.next(shmem));
            assertThat(old[0]).isEqualTo(0x7ffbadad7ffbadadL);
            shmem.quiet();
            assertThat(old[0]).isZero();

            double[] sum = {1};
            MemorySegment both = MemorySegment.ofArray(sum);
            PendingCollective pending = shmem.world().allReduceAsync(both, both, DataType.DOUBLE, ReduceOp.SUM);
            shmem.world().sync();
            assertThat(sum[0]).isNaN();
            pending.await();
            assertThat(sum[0]).isEqualTo(2);
        });
    }

    @Test
    @FullMatrixOnly
    void programsThatPollInAnyWayGoOn() {
        strict(Setup.SHM).launch(2, shmem -> {
            pingPong(shmem, 5, (flag, round) -> () -> shmem.testLong(flag, 0, Compare.EQ, round));
            pingPong(shmem, 5, (flag, round) -> () -> !shmem.testLong(flag, 0, Compare.LT, round));
            pingPong(shmem, 5, (flag, round) -> () -> shmem.readSignal(flag, 0) == round);
            pingPong(shmem, 5, (flag, round) -> shmem.waitSet(flag, DataType.LONG, Compare.EQ, round)::testAll);
            pingPong(shmem, 5, (flag, round) -> () -> shmem.atomicFetchLong(flag, 0, shmem.myPe()) == round);
            pingPong(shmem, 5, (flag, round) -> () -> shmem.getLong(flag, 0, shmem.myPe()) == round);
        });
    }

    /** Held for the whole time in each round, this would take three minutes. */
    @Test
    @Timeout(90)
    @FullMatrixOnly
    void pollingWithPlainLoadsSoonRunsFreely() {
        Setup.SHM.checked().with("check.hold", "400ms").launch(2, shmem -> {
            pingPong(
                    shmem,
                    300,
                    (flag, round) -> () -> (long) JAVA_LONG.varHandle().getAcquire(flag, 0L) == round);
        });
    }

    /** Each PE's flag lands during the other's quiet or by the passing of time, and no call ever reads it. */
    @Test
    void flagsThatOnlyPlainLoadsReadOrderWhatFollows() {
        Setup.SHM.checked().with("check.hold", "50ms").launch(2, shmem -> {
            MemorySegment words = shmem.malloc(24);
            int peer = 1 - shmem.myPe();
            for (long step = 1; step <= 60; step++) {
                if (step % 2 == 1) {
                    shmem.putLong(words, DATA, step, peer);
                    shmem.quiet();
                } else {
                    assertThat(shmem.getLong(words, DATA, shmem.myPe())).isEqualTo(step - 1);
                }
                shmem.putLong(words, FLAG, step, peer);
                shmem.quiet();
                long awaited = step;
                spin(() -> (long) JAVA_LONG.varHandle().getAcquire(words, FLAG) >= awaited);
            }
        });
    }

    @Test
    void aSpinLockOfCompareSwapsIsReleasedByAnAtomicThatNobodyQuiets() {
        strict(Setup.SHM).launch(3, shmem -> {
            MemorySegment words = shmem.malloc(16);
            for (int i = 0; i < 10; i++) {
                Eventually.await("the lock", () -> shmem.atomicCompareSwapLong(words, FLAG, 0, 1, 0) == 0);
                shmem.putLong(words, DATA, shmem.getLong(words, DATA, 0) + 1, 0);
                shmem.fence();
                shmem.atomicUpdateLong(words, FLAG, AtomicOp.SET, 0, 0);
            }
            shmem.barrierAll();
            assertThat(shmem.getLong(words, DATA, 0)).isEqualTo(30);
        });
    }

    private interface Poll {
        BooleanSupplier of(MemorySegment flag, long round);
    }

    /** The two PEs take turns to write one word, with no order but that of their flags. */
    private static void pingPong(Shmem shmem, int rounds, Poll poll) {
        MemorySegment flag = shmem.malloc(8);
        MemorySegment data = shmem.malloc(8);
        int peer = 1 - shmem.myPe();
        for (long round = 1; round <= rounds; round++) {
            if (shmem.myPe() == 1) {
                spin(poll.of(flag, round));
                assertThat(data.get(JAVA_LONG, 0)).isEqualTo(round);
            }
            shmem.putLong(data, 0, round, peer);
            shmem.fence();
            shmem.atomicAddLong(flag, 0, 1, peer);
            if (shmem.myPe() == 0) {
                spin(poll.of(flag, round));
                assertThat(shmem.getLong(data, 0, peer)).isEqualTo(round);
            }
        }
    }

    private static void spin(BooleanSupplier done) {
        long start = System.nanoTime();
        while (!done.getAsBoolean()) {
            assertThat(System.nanoTime() - start).isLessThan(Eventually.PATIENCE.toNanos());
            Thread.yield();
        }
    }

    /** PE 0 sends, and PE 1 reads: once at once, and once so late that all would long have arrived. */
    private static void tryBoth(
            Shmem shmem, String mistake, Consumer<MemorySegment> receive, BiConsumer<MemorySegment, Boolean> send)
            throws InterruptedException {
        for (int delay : new int[] {0, 10}) {
            for (boolean right : new boolean[] {false, true}) {
                MemorySegment block = shmem.malloc(24);
                if (shmem.myPe() == 0) {
                    send.accept(block, right);
                } else {
                    Thread.sleep(delay);
                    receive.accept(block);
                    Thread.sleep(delay);
                    assertThat(block.get(JAVA_LONG, DATA)).as(mistake).isEqualTo(right ? VALUE : 0);
                }
                shmem.free(block);
            }
        }
    }

    private static void when(boolean right, Runnable call) {
        if (right) {
            call.run();
        }
    }
}
