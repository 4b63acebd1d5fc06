package dev.gda.it.sim;

import static java.lang.foreign.ValueLayout.JAVA_LONG;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.gda.api.GdaException;
import dev.gda.api.Settings;
import dev.gda.api.Status;
import dev.gda.shmem.Compare;
import dev.gda.shmem.Shmem;
import dev.gda.shmem.SignalOp;
import dev.gda.sim.Simulation;
import dev.gda.sim.Simulation.Family;
import dev.gda.testing.FullMatrixOnly;
import java.lang.foreign.MemorySegment;
import java.util.stream.LongStream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.EnumSource;

/** A user's program on thread ranks, as docs/simulation.md shows it. */
@FullMatrixOnly
class TestKitTest {
    private static final int ROUNDS = 20;
    private static final int WORDS = 3000;

    @ParameterizedTest
    @EnumSource
    void aCorrectProgramPassesOnNicsThatReorder(Family family) {
        Shmem.launch(3, SimContract.unruly(family).settings(), TestKitTest::passBlocksRound);
    }

    @ParameterizedTest
    @EnumSource
    void andOnIsolatedRails(Family family) {
        Settings settings =
                Simulation.of(family).nics(2).isolatedRails().reorder().seed(7).settings();
        Shmem.launch(4, settings, TestKitTest::passBlocksRound);
    }

    @Test
    void anInjectedFaultEndsTheJobWithItsCause() {
        Settings faulty = Simulation.of(Family.MLX5)
                .failAfter(20, Status.RETRIES_EXCEEDED)
                .settings();
        assertThatThrownBy(() -> Shmem.launch(2, faulty, TestKitTest::passBlocksRound))
                .isInstanceOf(GdaException.class)
                .hasStackTraceContaining("injected after 20 requests");
    }

    private static void passBlocksRound(Shmem shmem) {
        int next = (shmem.myPe() + 1) % shmem.nPes();
        int previous = (shmem.myPe() + shmem.nPes() - 1) % shmem.nPes();
        MemorySegment inbox = shmem.malloc(WORDS * Long.BYTES);
        MemorySegment words = shmem.malloc(2 * Long.BYTES);
        for (int round = 1; round <= ROUNDS; round++) {
            MemorySegment block = MemorySegment.ofArray(block(shmem.myPe(), round));
            shmem.putSignal(inbox, 0, block, 0, block.byteSize(), words, 0, 1, SignalOp.ADD, next);
            shmem.waitUntilLong(words, 0, Compare.GE, round);
            assertThat(inbox.toArray(JAVA_LONG)).isEqualTo(block(previous, round));
            shmem.atomicAddLong(words, 8, 1, 0);
            shmem.barrierAll();
        }
        assertThat(shmem.getLong(words, 8, 0)).isEqualTo((long) ROUNDS * shmem.nPes());
        shmem.barrierAll();
    }

    private static long[] block(int pe, int round) {
        return LongStream.range(0, WORDS).map(i -> i << 32 | round << 8 | pe).toArray();
    }
}
