package dev.gda.shmem;

import static java.lang.foreign.ValueLayout.JAVA_FLOAT;
import static org.assertj.core.api.Assertions.assertThat;

import java.lang.foreign.MemorySegment;
import org.junit.jupiter.api.Test;

class SmokeTest {
    @Test
    void fourPesPassAValueRoundAndSumIt() {
        Shmem.launch(4, shmem -> {
            MemorySegment words = shmem.malloc(64);
            shmem.putLong(words, 0, 42 + shmem.myPe(), (shmem.myPe() + 1) % 4);
            assertThat(shmem.waitUntilLong(words, 0, Compare.NE, 0)).isEqualTo(42 + (shmem.myPe() + 3) % 4);
            MemorySegment ones = shmem.malloc(1 << 20);
            ones.setAtIndex(JAVA_FLOAT, 1000, 1);
            shmem.world().allReduce(ones, ones, DataType.FLOAT, ReduceOp.SUM);
            assertThat(ones.getAtIndex(JAVA_FLOAT, 1000)).isEqualTo(4);
            shmem.free(ones);
        });
    }
}
