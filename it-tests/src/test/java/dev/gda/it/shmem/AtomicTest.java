package dev.gda.it.shmem;

import static dev.gda.it.shmem.AtomicModel.apply;
import static dev.gda.it.shmem.Data.next;
import static java.lang.foreign.ValueLayout.JAVA_INT;
import static java.lang.foreign.ValueLayout.JAVA_LONG;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.gda.shmem.AtomicOp;
import dev.gda.shmem.Compare;
import dev.gda.shmem.Shmem;
import dev.gda.testing.Eventually;
import java.lang.foreign.MemorySegment;
import java.util.List;
import java.util.Queue;
import java.util.SplittableRandom;
import java.util.concurrent.ConcurrentLinkedQueue;
import java.util.stream.LongStream;
import org.junit.jupiter.api.Test;

class AtomicTest {
    @Test
    void theShortFormsAddAndSwap() {
        Shmem.launch(1, shmem -> {
            MemorySegment words = shmem.malloc(16);
            shmem.atomicAddInt(words, 8, 5, 0);
            assertThat(shmem.atomicFetchAddInt(words, 8, -7, 0)).isEqualTo(5);
            assertThat(shmem.atomicSwapInt(words, 8, 9, 0)).isEqualTo(-2);
            assertThat(shmem.atomicSwapLong(words, 0, 3, 0)).isZero();
            assertThat(shmem.atomicSwapLong(words, 0, 4, 0)).isEqualTo(3);
            assertThat(words.toArray(JAVA_LONG)).containsExactly(4, 9);
        });
    }

    @Setup.Everywhere
    void everyFormFollowsASerialModelAndKeepsTheNeighbouringWord(Setup setup) {
        setup.launch(2, shmem -> {
            MemorySegment words = shmem.malloc(16);
            MemorySegment result = MemorySegment.ofArray(new long[1]);
            SplittableRandom random = new SplittableRandom(shmem.myPe());
            int pe = next(shmem);
            long wide = 0;
            int[] narrow = new int[2];
            for (int step = 0; step < 120; step++) {
                AtomicOp op = AtomicOp.values()[random.nextInt(AtomicOp.values().length)];
                long value = random.nextLong();
                int half = random.nextInt(2);
                long at = 8 + 4L * half;
                boolean swaps = step % 5 >= 3;
                boolean matches = random.nextBoolean();
                long expected = matches ? wide : ~wide;
                int expectedInt = matches ? narrow[half] : ~narrow[half];
                long old = wide;
                int oldInt = narrow[half];
                switch (step % 5) {
                    case 0 -> {
                        shmem.atomicUpdateLong(words, 0, op, value, pe);
                        shmem.atomicUpdateInt(words, at, op, (int) value, pe);
                        shmem.quiet();
                    }
                    case 1 -> {
                        old = shmem.atomicFetchUpdateLong(words, 0, op, value, pe);
                        oldInt = shmem.atomicFetchUpdateInt(words, at, op, (int) value, pe);
                    }
                    case 3 -> {
                        old = shmem.atomicCompareSwapLong(words, 0, expected, value, pe);
                        oldInt = shmem.atomicCompareSwapInt(words, at, expectedInt, (int) value, pe);
                    }
                    default -> {
                        MemorySegment resultInt = MemorySegment.ofArray(new int[] {-1, -1});
                        if (swaps) {
                            shmem.atomicCompareSwapLongNbi(result, 0, words, 0, expected, value, pe);
                            shmem.atomicCompareSwapIntNbi(resultInt, 0, words, at, expectedInt, (int) value, pe);
                        } else {
                            shmem.atomicFetchUpdateLongNbi(result, 0, words, 0, op, value, pe);
                            shmem.atomicFetchUpdateIntNbi(resultInt, 0, words, at, op, (int) value, pe);
                        }
                        shmem.quiet();
                        old = result.get(JAVA_LONG, 0);
                        oldInt = resultInt.get(JAVA_INT, 0);
                        assertThat(resultInt.get(JAVA_INT, 4)).isEqualTo(-1);
                    }
                }
                assertThat(old).as("step %d", step).isEqualTo(wide);
                assertThat(oldInt).as("step %d", step).isEqualTo(narrow[half]);
                if (!swaps || matches) {
                    wide = swaps ? value : apply(op, wide, value);
                    narrow[half] = (int) (swaps ? value : apply(op, narrow[half], (int) value));
                }
                assertThat(shmem.atomicFetchLong(words, 0, pe)).isEqualTo(wide);
                assertThat(shmem.atomicFetchInt(words, 8, pe)).isEqualTo(narrow[0]);
                assertThat(shmem.atomicFetchInt(words, 12, pe)).isEqualTo(narrow[1]);
            }
        });
    }

    @Setup.Everywhere
    void noUpdateIsLostBetweenTheOwnerItsNeighbourAndOtherHosts(Setup setup) {
        int each = 100;
        Queue<Long> tickets = new ConcurrentLinkedQueue<>();
        setup.launch(4, shmem -> {
            MemorySegment words = shmem.malloc(16);
            MemorySegment later = MemorySegment.ofArray(new long[each]);
            for (int i = 0; i < each; i++) {
                tickets.add(shmem.atomicFetchAddLong(words, 0, 1, 1));
                shmem.atomicFetchUpdateLongNbi(later, 8L * i, words, 0, AtomicOp.ADD, 1, 1);
                // A carry out of one half must not reach the other.
                shmem.atomicUpdateInt(words, 8 + 4L * (shmem.myPe() % 2), AtomicOp.ADD, -1, 1);
            }
            shmem.barrierAll();
            LongStream.of(later.toArray(JAVA_LONG)).forEach(tickets::add);
            assertThat(shmem.atomicFetchInt(words, 8, 1)).isEqualTo(-2 * each);
            assertThat(shmem.atomicFetchInt(words, 12, 1)).isEqualTo(-2 * each);
        });
        assertThat(tickets.stream().sorted())
                .containsExactlyElementsOf(LongStream.range(0, 8 * each).boxed().toList());
    }

    @Setup.Everywhere
    void aLockGuardsAGetAndAPutAcrossTheTicketsWrap(Setup setup) {
        setup.launch(4, shmem -> {
            MemorySegment words = shmem.malloc(16);
            words.set(JAVA_LONG, 0, 0xfffffff0_fffffff0L);
            shmem.barrierAll();
            for (int i = 0; i < 10; i++) {
                if (i % 2 == 0 || !shmem.tryLock(words, 0)) {
                    shmem.lock(words, 0);
                }
                shmem.putLong(words, 8, shmem.getLong(words, 8, 3) + 1, 3);
                shmem.unlock(words, 0);
            }
            shmem.barrierAll();
            assertThat(shmem.getLong(words, 8, 3)).isEqualTo(40);
        });
    }

    @Setup.OnEachPath
    void aLockServesWaitersInOrderOfArrival(Setup setup) {
        List<Integer> arrivals = List.of(0, 3, 1, 2);
        Queue<Integer> served = new ConcurrentLinkedQueue<>();
        setup.launch(4, shmem -> {
            MemorySegment lock = shmem.malloc(8);
            int place = arrivals.indexOf(shmem.myPe());
            Eventually.await("earlier arrivals", () -> shmem.atomicFetchLong(lock, 0, 0) >>> 32 == place);
            assertThat(shmem.tryLock(lock, 0)).isEqualTo(place == 0);
            if (place == 0) {
                shmem.waitUntilLong(lock, 0, Compare.EQ, 4L << 32);
            } else {
                shmem.lock(lock, 0);
            }
            served.add(shmem.myPe());
            shmem.unlock(lock, 0);
        });
        assertThat(served).containsExactlyElementsOf(arrivals);
    }

    @Test
    void misusingALockThrowsAndLeavesItUsable() {
        Setup.SHM.launch(1, shmem -> {
            MemorySegment lock = shmem.malloc(8);
            assertThatThrownBy(() -> shmem.unlock(lock, 0)).hasMessageContaining("does not hold");
            shmem.lock(lock, 0);
            assertThatThrownBy(() -> shmem.lock(lock, 0)).hasMessageContaining("not re-entrant");
            shmem.unlock(lock, 0);
            assertThat(shmem.tryLock(lock, 0)).isTrue();
        });
    }
}
