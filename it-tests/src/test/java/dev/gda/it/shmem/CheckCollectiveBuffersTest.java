package dev.gda.it.shmem;

import static dev.gda.it.shmem.Reports.quotedLines;
import static dev.gda.it.shmem.Reports.strict;
import static org.assertj.core.api.Assertions.assertThat;

import dev.gda.shmem.PendingCollective;
import dev.gda.shmem.ReduceOp;
import dev.gda.shmem.SymmetricLongs;
import dev.gda.shmem.Team;
import dev.gda.testing.FullMatrixOnly;
import java.lang.foreign.MemorySegment;
import java.util.List;
import java.util.function.BiConsumer;
import org.junit.jupiter.api.Test;

/** The check on the collectives that use only parts of their buffers, or use them after the call. */
@FullMatrixOnly
class CheckCollectiveBuffersTest {
    private static final Setup STRICT = strict(Setup.SHM);

    @Test
    void aPutRacesWithTheUsedPartsOfABufferAndNoOthers() {
        long[] parts = {8, 8};
        List<BiConsumer<Team, MemorySegment>> usingWordZeroButNotThree = List.of(
                (team, block) -> team.collect(block, Data.zeros(8)),
                (team, block) -> team.allToAll(block, new long[2], Data.zeros(16), parts),
                (team, block) -> team.allToAll(Data.zeros(16), new long[2], block, parts),
                (team, block) -> team.allToAllStrided(block, 32, Data.zeros(16), 8, 8, 1),
                (team, block) -> team.allToAllStrided(Data.zeros(16), 8, block, 32, 8, 1));
        for (var collective : usingWordZeroButNotThree) {
            putAndCall(3, collective);
            assertThat(Reports.of(() -> putAndCall(0, collective)))
                    .contains("rank 0: SymmetricLongs.set", "rank 1: Team.", "bytes 0 to 7");
        }
    }

    @Test
    void theSourceOfANonBlockingReductionMustStayAsItIs() {
        for (int sourceIndex : new int[] {0, 1}) {
            String report = Reports.of(() -> STRICT.launch(2, shmem -> {
                SymmetricLongs words = shmem.mallocLongs(2);
                MemorySegment sum = words.segment(0, 1);
                MemorySegment source = words.segment(sourceIndex, 1);
                PendingCollective call = shmem.world().allReduceAsync(sum, source, words.type(), ReduceOp.SUM);
                words.set(sourceIndex, 5);
                call.await();
            }));
            assertThat(report).contains("Team.allReduceAsync", "byte 0 changed", "Missing: await()");
            assertThat(quotedLines(report)).hasSize(2).endsWith("call.await();");
        }
    }

    private static void putAndCall(int index, BiConsumer<Team, MemorySegment> collective) {
        STRICT.launch(2, shmem -> {
            SymmetricLongs words = shmem.mallocLongs(8);
            if (shmem.myPe() == 0) {
                words.set(1, index, 7);
            }
            collective.accept(shmem.world(), words.segment());
            shmem.barrierAll();
        });
    }
}
