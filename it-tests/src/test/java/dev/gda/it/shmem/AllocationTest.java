package dev.gda.it.shmem;

import static org.assertj.core.api.Assertions.assertThat;

import dev.gda.shmem.AtomicOp;
import dev.gda.shmem.Compare;
import dev.gda.shmem.DataType;
import dev.gda.shmem.ReduceOp;
import dev.gda.shmem.Shmem;
import dev.gda.shmem.SignalOp;
import dev.gda.testing.Allocations;
import dev.gda.testing.Eventually;
import java.lang.foreign.MemorySegment;

class AllocationTest {
    @Setup.OnEachPath
    void theDataPathAllocatesNothing(Setup setup) {
        setup.unchecked().launch(2, shmem -> {
            MemorySegment block = shmem.malloc(8192);
            MemorySegment array = Data.zeros(4096);
            int pe = Data.next(shmem);
            assertNoneOnAnyPe(shmem, () -> {
                shmem.put(block, 64, array, 0, 4096, pe);
                shmem.putNbi(block, 64, block, 4096, 8, pe);
                shmem.fence();
                shmem.putLong(block, 0, 1, pe);
                shmem.putSignal(block, 64, array, 0, 100, block, 8, 1, SignalOp.ADD, pe);
                shmem.get(array, 0, block, 0, 1000, pe);
                shmem.getNbi(array, 0, block, 0, 1000, pe);
                shmem.getLong(block, 0, pe);
                shmem.atomicFetchAddLong(block, 16, 1, pe);
                shmem.atomicUpdateInt(block, 24, AtomicOp.XOR, 1, pe);
                shmem.waitUntilSignal(block, 8, Compare.GE, 1);
                shmem.barrierAll();
            });
        });
    }

    @Setup.OnEachPath
    void collectivesAllocateNothing(Setup setup) {
        setup.unchecked().launch(2, shmem -> {
            MemorySegment dest = shmem.malloc(8192);
            MemorySegment source = shmem.malloc(8192);
            MemorySegment part = source.asSlice(0, 4096);
            assertNoneOnAnyPe(shmem, () -> {
                shmem.world().allReduce(dest, source, DataType.FLOAT, ReduceOp.SUM);
                shmem.world().allToAll(dest, source);
                shmem.world().allGather(dest, part);
                shmem.world().broadcast(dest, source, 1);
            });
        });
    }

    /** Repeats, while the JIT warms up, until all PEs get through twenty rounds with no allocation. */
    private static void assertNoneOnAnyPe(Shmem shmem, Runnable round) {
        long[] worst = new long[1];
        MemorySegment agreed = MemorySegment.ofArray(worst);
        long start = System.nanoTime();
        do {
            assertThat(System.nanoTime() - start)
                    .as("twenty rounds still allocate %d bytes", worst[0])
                    .isLessThan(Eventually.PATIENCE.toNanos());
            worst[0] = Allocations.bytesDuring(() -> {
                for (int i = 0; i < 20; i++) {
                    round.run();
                }
            });
            shmem.world().allReduce(agreed, agreed, DataType.LONG, ReduceOp.MAX);
        } while (worst[0] > 0);
    }
}
