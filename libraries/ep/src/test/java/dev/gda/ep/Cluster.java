package dev.gda.ep;

import dev.gda.api.Settings;
import dev.gda.job.Group;
import dev.gda.job.Job;
import java.time.Duration;
import java.util.function.BiFunction;

/** Ranks as threads on pretended hosts, whose simulated NICs form isolated rails and reorder what they may. */
record Cluster(String provider, boolean proxy, String hosts) {
    static Cluster mapped(int ranks) {
        return new Cluster("shm", false, "a".repeat(ranks));
    }

    int ranks() {
        return hosts.length();
    }

    int[] hostOfRank() {
        return hosts.chars().toArray();
    }

    Settings settings(int rank) {
        return Settings.builder()
                .provider(provider)
                .proxy(proxy)
                .timeout(Duration.ofSeconds(60))
                .set("host", hosts.substring(rank, rank + 1))
                .set("ep.chunk", "256")
                .set("sim.nics", "2")
                .set("sim.isolated", "true")
                .set("sim.reorder", "true")
                .build();
    }

    void launch(Job.Task task) {
        Job.launch(ranks(), this::settings, task);
    }

    /** Checks random rounds on random layers of both modes. */
    void check(BiFunction<Group, EpConfig, Layer> open, long seed, int layers, int steps) {
        launch(job -> {
            for (int i = 0; i < layers; i++) {
                EpConfig config = Rounds.randomConfig(EpMode.values()[i % 2], ranks(), seed + i);
                try (Layer layer = open.apply(job.world(), config)) {
                    try {
                        new Rounds(layer, config, job.rank(), hostOfRank(), seed + i).run(steps);
                    } catch (AssertionError | RuntimeException e) {
                        AssertionError told =
                                new AssertionError(this + ", seed " + (seed + i) + ", " + config + ": " + e, e);
                        job.abort(told.getMessage());
                        throw told;
                    }
                }
            }
        });
    }
}
