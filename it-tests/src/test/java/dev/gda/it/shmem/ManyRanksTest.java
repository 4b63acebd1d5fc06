package dev.gda.it.shmem;

import static java.lang.foreign.ValueLayout.JAVA_INT;
import static org.assertj.core.api.Assertions.assertThat;

import dev.gda.shmem.Team;
import dev.gda.testing.FullMatrixOnly;
import dev.gda.testing.Matrix;
import dev.gda.testing.Resources;
import java.lang.foreign.MemorySegment;
import java.util.Arrays;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.Timeout;

/** What a job takes from its host grows with the ranks, and not with their pairs or teams. */
class ManyRanksTest {
    /** Too long to be forwarded, so every pair talks. */
    private static final int INTS_PER_PAIR = 128;

    @Test
    void teamsShareTheirMappingsAndTakeNoLinkOrThread() {
        int pes = 6;
        int teams = 60;
        Setup.SHM.launch(pes, shmem -> {
            shmem.barrierAll();
            Resources before = Resources.now();
            shmem.barrierAll();
            for (int team = 0; team < teams; team++) {
                Team strided = shmem.world().splitStrided(0, 1 + team % 3, Math.ceilDiv(pes, 1 + team % 3));
                if (strided != null) {
                    checkAllToAll(strided);
                }
            }
            shmem.barrierAll();
            Resources after = Resources.now();
            // Each PE's scratch memory has doubled five times at most, and each slab is mapped twice.
            assertThat(after.descriptors().size() - before.descriptors().size()).isLessThanOrEqualTo(5 * pes);
            assertThat(after.mappings().size() - before.mappings().size()).isLessThanOrEqualTo(10 * pes);
            assertThat(after.threads())
                    .hasSizeLessThanOrEqualTo(before.threads().size());
            shmem.barrierAll();
        });
    }

    @Test
    @FullMatrixOnly
    @Timeout(600)
    void overAHundredThreadsFinishAnAllToAll() {
        Setup.SHM.launch(Matrix.EXHAUSTIVE ? 256 : 130, shmem -> checkAllToAll(shmem.world()));
    }

    private static void checkAllToAll(Team team) {
        int[] parts = new int[team.nPes() * INTS_PER_PAIR];
        Arrays.fill(parts, team.myPe());
        MemorySegment both = MemorySegment.ofArray(parts);
        team.allToAll(both, both);
        for (int pe = 0; pe < team.nPes(); pe++) {
            assertThat(both.getAtIndex(JAVA_INT, (long) pe * INTS_PER_PAIR)).isEqualTo(pe);
        }
    }
}
