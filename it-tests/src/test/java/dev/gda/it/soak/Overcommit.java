package dev.gda.it.soak;

import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.gda.api.GdaException;
import dev.gda.api.SharedMemory;
import dev.gda.api.os.HostMemory;
import dev.gda.gin.Gin;
import dev.gda.gin.Window;
import dev.gda.shmem.Shmem;
import java.lang.foreign.MemorySegment;
import java.util.function.LongFunction;
import java.util.stream.IntStream;

/** Asks for more memory than the host has, in each way. Nothing that is granted is touched. */
final class Overcommit {
    private Overcommit() {}

    static void run(Plan plan) {
        long free = HostMemory.available();
        long total = HostMemory.total();
        refused(SharedMemory::allocate, total + 1);
        RankRunner.run(plan, (shmem, gin) -> {
            for (long bytes : new long[] {total + 1, 1L << 50, Long.MAX_VALUE}) {
                refusedByBoth(shmem, gin, bytes);
            }
            // Each rank's share fits, but not those of the first host together.
            long share = free / neighbours(shmem);
            refusedByBoth(shmem, gin, share * 3 / 2);
            if (!plan.topology().pins()) {
                // What has been promised and not yet touched counts too, whichever library promised it.
                try (Window _ = gin.allocate(share * 6 / 10)) {
                    refusedByBoth(shmem, gin, share * 8 / 10);
                }
                MemorySegment block = shmem.malloc(share * 6 / 10);
                refusedByBoth(shmem, gin, share * 8 / 10);
                shmem.free(block);
            }
            new Traffic(plan, shmem, gin).run(1);
        });
    }

    private static long neighbours(Shmem shmem) {
        return IntStream.range(0, shmem.nPes())
                .filter(pe -> shmem.job().host(pe).equals(shmem.job().host(0)))
                .count();
    }

    private static void refusedByBoth(Shmem shmem, Gin gin, long bytes) {
        refused(shmem::malloc, bytes);
        refused(gin::allocate, bytes);
    }

    private static void refused(LongFunction<?> allocate, long bytes) {
        assertThatThrownBy(() -> allocate.apply(bytes), "asking for %d bytes", bytes)
                .isExactlyInstanceOf(GdaException.class)
                .hasMessageContaining(Long.toString(bytes));
    }
}
