package dev.gda.it.shmem;

import static org.assertj.core.api.Assertions.assertThat;

import dev.gda.api.Settings;
import dev.gda.shmem.Aggregator;
import dev.gda.shmem.Compare;
import dev.gda.shmem.Shmem;
import dev.gda.testing.ChildJvm;
import dev.gda.testing.FullMatrixOnly;
import java.lang.foreign.MemorySegment;
import java.util.List;
import java.util.Map;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicLong;
import org.junit.jupiter.api.Test;

/** A PE that waits takes an aggregator's items only up to its share of the Java heap. */
class SetAsideLimitTest {
    private static final int PES = 2;

    @Test
    @FullMatrixOnly
    void thePusherWaitsAtTheLimitAndEachRoundHasTheWholeRoom() {
        try (ChildJvm child = ChildJvm.start(List.of("-Xmx48m"), Map.of(), SetAsideLimitTest.class.getName())) {
            child.awaitSuccess();
        }
    }

    static void main() {
        long room = Runtime.getRuntime().maxMemory() / 4 / PES / Long.BYTES;
        long items = 2 * room;
        AtomicLong pushed = new AtomicLong();
        Shmem.launch(PES, Settings.builder().provider("shm").build(), shmem -> {
            MemorySegment neverSet = shmem.malloc(Long.BYTES);
            long[] sum = new long[1];
            Aggregator<Long> aggregator = shmem.aggregator(Long.class, item -> sum[0] += item);
            for (int round = 0; round < 2; round++) {
                if (shmem.myPe() == 0) {
                    for (long i = 1; i <= items; i++) {
                        aggregator.push(1, i);
                        pushed.setRelease(round * items + i);
                    }
                } else {
                    while (pushed.get() - round * items < room * 0.9) {
                        assertThat(shmem.testLong(neverSet, 0, Compare.NE, 0)).isFalse();
                    }
                    long start = System.nanoTime();
                    while (System.nanoTime() - start < TimeUnit.MILLISECONDS.toNanos(200)) {
                        assertThat(shmem.testLong(neverSet, 0, Compare.NE, 0)).isFalse();
                    }
                    assertThat(pushed.get() - round * items).isLessThan((long) (room * 1.1));
                }
                aggregator.finish();
            }
            assertThat(sum[0]).isEqualTo(shmem.myPe() == 0 ? 0 : items * (items + 1));
        });
    }
}
