import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import dev.gda.api.GdaException;
import dev.gda.api.Status;
import dev.gda.shmem.Shmem;
import dev.gda.sim.Simulation;
import java.lang.foreign.MemorySegment;
import org.junit.jupiter.api.Test;

class CounterTest {
    private final Simulation nics = Simulation.of(Simulation.Family.IONIC).nics(2).isolatedRails().reorder().seed(7);

    @Test
    void everyAddCounts() {
        Shmem.launch(4, nics.settings(), CounterTest::count);
    }

    @Test
    void aFaultEndsTheJob() {
        var faulty = nics.failOneIn(50, Status.RETRIES_EXCEEDED).settings();
        var failure = assertThrows(GdaException.class, () -> Shmem.launch(4, faulty, CounterTest::count));
        assertTrue(failure.getMessage().contains("RETRIES_EXCEEDED"), failure::toString);
    }

    private static void count(Shmem shmem) {
        MemorySegment counter = shmem.malloc(Long.BYTES);
        for (int i = 0; i < 100; i++) {
            shmem.atomicAddLong(counter, 0, 1, 0);
        }
        shmem.barrierAll();
        assertEquals(400, shmem.getLong(counter, 0, 0));
    }
}
