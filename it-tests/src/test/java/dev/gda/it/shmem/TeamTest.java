package dev.gda.it.shmem;

import static java.lang.foreign.ValueLayout.JAVA_INT;
import static org.assertj.core.api.Assertions.assertThat;

import dev.gda.shmem.Context;
import dev.gda.shmem.DataType;
import dev.gda.shmem.ReduceOp;
import dev.gda.shmem.Shmem;
import dev.gda.shmem.Team;
import dev.gda.testing.Resources;
import java.lang.foreign.MemorySegment;
import java.util.concurrent.CompletableFuture;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Test;

class TeamTest {
    @Test
    void stridedSplitsCountInTheParentAndNest() {
        Setup.SHM.launch(7, shmem -> {
            Team down = shmem.world().splitStrided(6, -2, 4);
            assertThat(down != null).isEqualTo(shmem.myPe() % 2 == 0);
            if (down == null) {
                return;
            }
            assertThat(members(shmem, down)).containsExactly(6, 4, 2, 0);
            assertThat(shmem.world().translatePe(2, down)).isEqualTo(2);
            assertThat(shmem.world().translatePe(3, down)).isEqualTo(Team.NOT_A_MEMBER);
            Team inner = down.splitStrided(1, 2, 2);
            down.close();
            if (inner != null) {
                assertThat(members(shmem, inner)).containsExactly(4, 0);
                Team alone = inner.splitStrided(1, 0, 1);
                assertThat(alone == null ? null : members(shmem, alone))
                        .isEqualTo(shmem.myPe() == 0 ? new int[] {0} : null);
            }
        });
    }

    @Test
    void aGridsLastRowMayBeShort() {
        int[][] rows = {{0, 1, 2}, {3, 4, 5}, {6}};
        int[][] columns = {{0, 3, 6}, {1, 4}, {2, 5}};
        Setup.SHM.launch(7, shmem -> {
            try (Team.Grid grid = shmem.world().split2d(3)) {
                assertThat(members(shmem, grid.row())).containsExactly(rows[shmem.myPe() / 3]);
                assertThat(members(shmem, grid.column())).containsExactly(columns[shmem.myPe() % 3]);
            }
            try (Team.Grid wide = shmem.world().split2d(100)) {
                assertThat(wide.row().nPes()).isEqualTo(7);
                assertThat(wide.column().nPes()).isEqualTo(1);
            }
        });
    }

    @Test
    void theSharedTeamIsTheHost() {
        Setup.MIXED.launch(
                5,
                shmem -> assertThat(members(shmem, shmem.shared()))
                        .containsExactly(shmem.myPe() % 2 == 0 ? new int[] {0, 2, 4} : new int[] {1, 3}));
    }

    @Setup.OnEachPath
    void aTeamsContextUsesItsNumbers(Setup setup) {
        setup.launch(3, shmem -> {
            MemorySegment word = shmem.malloc(4);
            try (Team reversed = shmem.world().splitStrided(2, -1, 3)) {
                Context context = reversed.createContext();
                context.putInt(word, 0, shmem.myPe(), shmem.myPe());
            }
            shmem.barrierAll();
            assertThat(word.get(JAVA_INT, 0)).isEqualTo(2 - shmem.myPe());
        });
    }

    @Setup.Everywhere
    void twoTeamsWorkAtOnceOnTwoThreads(Setup setup) {
        setup.launch(4, shmem -> {
            try (Team.Grid grid = shmem.world().split2d(2)) {
                var rows = CompletableFuture.runAsync(() -> count(grid.row()), Thread::startVirtualThread);
                count(grid.column());
                rows.get();
            }
        });
    }

    @Test
    void teamsOfTheSamePesSplitOnTwoThreadsAreNotMixedUp() {
        Setup.SHM.launch(2, shmem -> {
            Team first = shmem.world().splitStrided(0, 1, 2);
            Team second = shmem.world().splitStrided(0, 1, 2);
            var other = CompletableFuture.runAsync(() -> splitAndTell(first, 1), task -> new Thread(task).start());
            splitAndTell(second, 2);
            other.get();
        });
    }

    @Setup.OnEachPath
    void destroyingATeamGivesEverythingBack(Setup setup) {
        setup.launch(2, shmem -> {
            MemorySegment word = shmem.malloc(8);
            // All teams share one staging buffer, which otherwise comes with the first slow wait.
            shmem.world().allToAll(Data.zeros(8192), Data.zeros(8192));
            Resources before = null;
            for (int round = 0; round < 20; round++) {
                try (Team team = shmem.world().splitStrided(0, 1, 2)) {
                    assertThat(members(shmem, team)).containsExactly(0, 1);
                    team.createContext().getLong(word, 0, Data.next(shmem));
                }
                shmem.barrierAll();
                before = before == null ? Resources.now() : before;
                shmem.barrierAll();
            }
            before.assertRestored();
            shmem.barrierAll();
        });
    }

    private static void splitAndTell(Team parent, int name) {
        for (int round = 0; round < 60; round++) {
            try (Team child = parent.splitStrided(0, 1, 2)) {
                int[] names = new int[2];
                child.allGather(MemorySegment.ofArray(names), MemorySegment.ofArray(new int[] {name}));
                assertThat(names).containsOnly(name);
            }
        }
    }

    private static void count(Team team) {
        for (int round = 0; round < 30; round++) {
            int[] sum = {round};
            team.allReduce(MemorySegment.ofArray(sum), MemorySegment.ofArray(sum), DataType.INT, ReduceOp.SUM);
            assertThat(sum[0]).isEqualTo(round * team.nPes());
        }
    }

    /** Returns the members' world numbers, as they report them and as translation gives them. */
    private static int[] members(Shmem shmem, Team team) {
        int[] members = new int[team.nPes()];
        team.allGather(MemorySegment.ofArray(members), MemorySegment.ofArray(new int[] {shmem.myPe()}));
        assertThat(members[team.myPe()]).isEqualTo(shmem.myPe());
        assertThat(IntStream.range(0, team.nPes())
                        .map(pe -> team.translatePe(pe, shmem.world()))
                        .toArray())
                .isEqualTo(members);
        return members;
    }
}
