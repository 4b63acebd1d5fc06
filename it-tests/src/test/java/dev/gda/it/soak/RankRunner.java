package dev.gda.it.soak;

import dev.gda.api.Settings;
import dev.gda.gin.Gin;
import dev.gda.job.Job;
import dev.gda.job.Rendezvous;
import dev.gda.shmem.Shmem;
import java.util.HashMap;
import java.util.Map;
import java.util.function.BiConsumer;
import java.util.function.Consumer;

/** Starts ranks, each with both libraries open on one job. */
final class RankRunner {
    private RankRunner() {}

    /** Runs the ranks as threads, and throws if any fails. */
    static void run(Plan plan, BiConsumer<Shmem, Gin> rank) {
        run(plan, rank, _ -> {}).finish();
    }

    /** Runs the ranks as threads, with {@code meanwhile} on this one, and returns when they have ended. */
    static Workers run(Plan plan, BiConsumer<Shmem, Gin> rank, Consumer<Workers> meanwhile) {
        Workers ranks = new Workers(_ -> {});
        try (Rendezvous rendezvous = Rendezvous.open(plan.ranks(), Settings.defaults())) {
            for (int number = 0; number < plan.ranks(); number++) {
                int me = number;
                Map<String, String> variables = new HashMap<>(System.getenv());
                variables.putAll(variables(plan, rendezvous, me));
                ranks.start("rank-" + me, () -> {
                    try {
                        runRank(Settings.builder().environment(variables).build(), rank);
                    } finally {
                        rendezvous.rankEnded(me);
                    }
                });
            }
            meanwhile.accept(ranks);
            ranks.join();
        }
        return ranks;
    }

    static Map<String, String> variables(Plan plan, Rendezvous rendezvous, int rank) {
        Map<String, String> variables = plan.topology().variables(rank, plan.seed());
        variables.putAll(rendezvous.environment(rank));
        return variables;
    }

    /** One rank's life, from joining to closing. */
    static void runRank(Settings settings, BiConsumer<Shmem, Gin> rank) {
        Shmem.run(Job.join(settings), shmem -> {
            try (Gin gin = Gin.open(shmem.job().world())) {
                try {
                    rank.accept(shmem, gin);
                } catch (RuntimeException | Error e) {
                    shmem.job().abort(e.toString());
                    throw e;
                }
            }
        });
    }
}
