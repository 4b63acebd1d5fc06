package dev.gda.it.soak;

import static org.assertj.core.api.Assertions.assertThat;

import dev.gda.api.GdaException;
import dev.gda.api.Settings;
import dev.gda.gin.Window;
import dev.gda.job.Rendezvous;
import dev.gda.shmem.Team;
import dev.gda.testing.ChildJvm;
import java.lang.foreign.MemorySegment;
import java.util.ArrayList;
import java.util.List;
import java.util.function.Supplier;

/** One rank's process runs out of descriptors. All ranks are refused with the cure, and what they were granted works. */
final class Ceilings {
    private static final String REFUSED = "refused: ";
    private static final int DESCRIPTORS = 300;

    private Ceilings() {}

    static void run(Plan plan) {
        int limited = plan.random("limited").nextInt(plan.ranks());
        List<ChildJvm> ranks = new ArrayList<>();
        try (Rendezvous rendezvous = Rendezvous.open(plan.ranks(), Settings.defaults())) {
            for (int rank = 0; rank < plan.ranks(); rank++) {
                String limit = rank == limited ? "ulimit -n " + DESCRIPTORS + "; " : "";
                ranks.add(ChildJvm.startUnder(
                        List.of("sh", "-c", limit + "exec \"$@\"", "sh"),
                        List.of(),
                        RankRunner.variables(plan, rendezvous, rank),
                        Ceilings.class.getName()));
            }
            ranks.forEach(rank -> assertThat(rank.expect(REFUSED)).contains("ulimit -n"));
            ranks.forEach(rank -> assertThat(rank.expect(REFUSED)).contains("ulimit -n"));
            ranks.forEach(ChildJvm::awaitSuccess);
        } finally {
            ranks.forEach(ChildJvm::close);
        }
    }

    public static void main(String[] arguments) {
        RankRunner.runRank(Settings.defaults(), (shmem, gin) -> {
            MemorySegment parts = MemorySegment.ofArray(new byte[1024 * shmem.nPes()]);
            Supplier<Team> split = () -> {
                Team team = shmem.world().splitStrided(0, 1, shmem.nPes());
                team.allToAll(parts, parts);
                return team;
            };
            split.get().close();
            List<Window> windows = untilRefused(() -> gin.allocate(1));
            List<Team> teams = untilRefused(split);
            windows.forEach(Window::close);
            teams.forEach(Team::close);
            split.get().close();
        });
    }

    private static <T> List<T> untilRefused(Supplier<T> make) {
        List<T> made = new ArrayList<>();
        try {
            while (made.size() < DESCRIPTORS) {
                made.add(make.get());
            }
            throw new AssertionError("Nothing was refused");
        } catch (GdaException e) {
            System.out.println(REFUSED + e.getMessage());
            return made;
        }
    }
}
