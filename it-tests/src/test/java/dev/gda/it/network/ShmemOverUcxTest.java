package dev.gda.it.network;

import static org.assertj.core.api.Assertions.assertThat;

import com.sun.management.ThreadMXBean;
import dev.gda.api.Settings;
import dev.gda.shmem.Compare;
import dev.gda.shmem.DataType;
import dev.gda.shmem.ReduceOp;
import dev.gda.shmem.Shmem;
import dev.gda.shmem.SignalOp;
import dev.gda.testing.Eventually;
import dev.gda.testing.Ucx;
import java.lang.foreign.MemorySegment;
import java.lang.management.ManagementFactory;
import java.util.Arrays;
import java.util.concurrent.atomic.AtomicBoolean;
import org.junit.jupiter.api.Test;

class ShmemOverUcxTest {
    private static final ThreadMXBean THREADS = (ThreadMXBean) ManagementFactory.getThreadMXBean();
    private static final int ROUNDS = 50;

    @Test
    void neitherCallersNorProgressThreadsAllocate() {
        Ucx.require();
        AtomicBoolean sawNone = new AtomicBoolean();
        Settings settings =
                Settings.builder().provider("ucx").set("devices", "lo").build();
        Shmem.launch(2, settings, shmem -> {
            MemorySegment block = shmem.malloc(1 << 20);
            MemorySegment words = shmem.malloc(64);
            MemorySegment array = MemorySegment.ofArray(new long[5000]);
            long[] threads = Thread.getAllStackTraces().keySet().stream()
                    .filter(thread -> thread.getName().matches("gda-(ucx-.*|rank-1)"))
                    .mapToLong(Thread::threadId)
                    .toArray();
            assertThat(threads).hasSizeGreaterThanOrEqualTo(3);
            long start = System.nanoTime();
            while (!sawNone.get()) {
                long others = shmem.myPe() == 0 ? allocatedBy(threads) : 0;
                long own = THREADS.getCurrentThreadAllocatedBytes();
                for (int round = 0; round < ROUNDS; round++) {
                    everyOperation(shmem, block, words, array);
                }
                own = THREADS.getCurrentThreadAllocatedBytes() - own;
                if (shmem.myPe() == 0) {
                    long bytes = own + allocatedBy(threads) - others;
                    sawNone.set(bytes == 0);
                    assertThat(System.nanoTime() - start)
                            .as("time until a run allocates nothing; the last took %d bytes", bytes)
                            .isLessThan(Eventually.PATIENCE.toNanos());
                }
                shmem.barrierAll();
            }
        });
    }

    private static long allocatedBy(long[] threads) {
        return Arrays.stream(THREADS.getThreadAllocatedBytes(threads)).sum();
    }

    private static void everyOperation(Shmem shmem, MemorySegment block, MemorySegment words, MemorySegment array) {
        int peer = 1 - shmem.myPe();
        long signals = shmem.readSignal(words, 0);
        shmem.barrierAll();
        shmem.putNbi(block, 0, block, 512 << 10, 300 << 10, peer);
        shmem.put(block, array, peer);
        shmem.getNbi(array, 0, block, 0, 1000, peer);
        shmem.putLong(words, 8, shmem.getLong(words, 16, peer), peer);
        shmem.fence();
        shmem.atomicCompareSwapLong(words, 24, shmem.atomicFetchAddLong(words, 24, 1, peer), 0, peer);
        shmem.putSignal(block, 0, block, 512 << 10, 64, words, 0, 1, SignalOp.ADD, peer);
        shmem.waitUntilSignal(words, 0, Compare.GT, signals);
        shmem.quiet();
        shmem.world().allReduce(array, array, DataType.LONG, ReduceOp.SUM);
    }
}
