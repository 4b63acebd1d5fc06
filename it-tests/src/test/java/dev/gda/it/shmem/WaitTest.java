package dev.gda.it.shmem;

import static java.lang.foreign.ValueLayout.JAVA_INT;
import static java.lang.foreign.ValueLayout.JAVA_LONG;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.gda.api.GdaException;
import dev.gda.api.GdaTimeoutException;
import dev.gda.shmem.AtomicOp;
import dev.gda.shmem.Compare;
import dev.gda.shmem.DataType;
import dev.gda.shmem.WaitSet;
import java.lang.foreign.MemorySegment;
import java.time.Duration;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

class WaitTest {
    private static final Duration SHORT = Duration.ofMillis(20);

    @ParameterizedTest
    @CsvSource({
        "EQ, false, true, false", "NE, true, false, true", "LT, false, false, true",
        "LE, false, true, true", "GT, true, false, false", "GE, true, true, false"
    })
    void wordsCompareSigned(Compare compare, boolean withLess, boolean withEqual, boolean withMore) {
        Setup.SHM.launch(1, shmem -> {
            MemorySegment words = shmem.malloc(16).fill((byte) -1);
            boolean[] expected = {withLess, withEqual, withMore};
            for (int i = 0; i < 3; i++) {
                assertThat(shmem.testLong(words, 0, compare, i - 2)).isEqualTo(expected[i]);
                assertThat(shmem.testInt(words, 12, compare, i - 2)).isEqualTo(expected[i]);
            }
        });
    }

    @Test
    void signalsAndUnsignedSetsCompareUnsigned() {
        Setup.SHM.launch(1, shmem -> {
            MemorySegment words = shmem.malloc(8).fill((byte) -1);
            assertThat(shmem.waitUntilSignal(words, 0, Compare.GT, 1, SHORT)).isEqualTo(-1);
            assertThat(shmem.waitSet(words, DataType.UNSIGNED_SHORT, Compare.EQ, 65535)
                            .testAll())
                    .isTrue();
            assertThat(shmem.waitSet(words, DataType.SHORT, Compare.GT, 0).testAny())
                    .isEqualTo(WaitSet.NONE);
        });
    }

    @Test
    void aWaitThatTimesOutOrIsInterruptedSaysWhatItSawAndHarmsNothing() {
        Setup.SHM.launch(2, shmem -> {
            MemorySegment words = shmem.malloc(16);
            words.set(JAVA_LONG, 8, 41);
            assertThatThrownBy(() -> shmem.waitUntilLong(words, 8, Compare.GE, 42, SHORT))
                    .isInstanceOf(GdaTimeoutException.class)
                    .hasMessageContainingAll("offset 8", "PE " + shmem.myPe(), "GE 42", "41");
            assertThatThrownBy(
                            shmem.waitSet(words, DataType.LONG, Compare.GT, 0).timeout(SHORT)::waitAll)
                    .isInstanceOf(GdaTimeoutException.class);
            Thread.currentThread().interrupt();
            assertThatThrownBy(() -> shmem.waitUntilInt(words, 0, Compare.NE, 0))
                    .isInstanceOf(GdaException.class)
                    .hasMessageContaining("nterrupted");
            assertThat(Thread.interrupted()).isTrue();
            shmem.barrierAll();
        });
    }

    @Test
    void anEmptySetFollowsTheSpecification() {
        Setup.SHM.launch(1, shmem -> {
            WaitSet excluded =
                    shmem.waitSet(shmem.malloc(8), DataType.LONG, Compare.EQ, 1).exclude(0, true);
            for (WaitSet set : new WaitSet[] {excluded, shmem.waitSet(shmem.malloc(0), DataType.INT, Compare.EQ, 1)}) {
                set.waitAll();
                assertThat(set.testAll()).isTrue();
                assertThat(set.waitAny()).isEqualTo(WaitSet.NONE);
                assertThat(set.waitSome(new int[1])).isZero();
            }
        });
    }

    @Test
    void repeatedSearchesStarveNoReadyWord() {
        Setup.SHM.launch(1, shmem -> {
            MemorySegment words = shmem.malloc(20).copyFrom(MemorySegment.ofArray(new int[] {1, 0, 1, 7, 1}));
            WaitSet set = shmem.waitSet(words, DataType.INT, Compare.EQ, 1).value(3, 7);
            assertThat(IntStream.range(0, 5).map(_ -> set.waitAny())).containsExactly(0, 2, 3, 4, 0);
            int[] ready = new int[5];
            assertThat(set.exclude(2, true).testSome(ready)).isEqualTo(3);
            assertThat(ready).startsWith(0, 3, 4);
            assertThat(set.testAll()).isFalse();
            assertThat(set.exclude(1, true).testAll()).isTrue();
        });
    }

    @Setup.Everywhere
    void setsSeeWhatPeersWrite(Setup setup) {
        setup.launch(3, shmem -> {
            MemorySegment words = shmem.malloc(4L * shmem.nPes());
            WaitSet set = shmem.waitSet(words, DataType.INT, Compare.GE, 1);
            for (int pe = 0; pe < shmem.nPes(); pe++) {
                shmem.atomicUpdateInt(words, 4L * shmem.myPe(), AtomicOp.SET, 1, pe);
            }
            for (int left = shmem.nPes(); left > 0; left--) {
                int index = set.waitAny();
                assertThat(words.getAtIndex(JAVA_INT, index)).isPositive();
                set.exclude(index, true);
            }
            shmem.barrierAll();
            shmem.putInt(words, 0, 2, Data.next(shmem));
            while (!shmem.testInt(words, 0, Compare.EQ, 2)) {
                Thread.yield();
            }
        });
    }
}
