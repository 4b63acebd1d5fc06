package dev.gda.it.soak;

import static org.assertj.core.api.Assertions.assertThat;

import dev.gda.api.GdaException;
import dev.gda.api.Settings;
import dev.gda.job.Rendezvous;
import dev.gda.testing.ChildJvm;
import dev.gda.testing.Resources;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.SplittableRandom;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.concurrent.locks.LockSupport;
import java.util.function.Consumer;
import java.util.regex.Pattern;

/** Trials in which the ranks are processes, which are sent a signal at a random moment. */
final class Signals {
    private static final String AT = "at ";
    private static final String GAVE_UP = AT + "the end\n";
    private static final String ENDED = "ended ";

    /** In each job a rank reports that it joins, sets up, works and closes. */
    private static final int STAGES = 4;

    private static final int JOBS = 2;
    private static final int LONGEST_DELAY_MILLIS = 400 * Plan.SLOWNESS;
    private static final int KILLED_STATUS = 128 + 9;

    private final Plan plan;
    private final SplittableRandom random;
    private final List<ChildJvm> ranks = new ArrayList<>();
    private final int victim;
    private Rendezvous rendezvous;

    private Signals(Plan plan) {
        this.plan = plan;
        this.random = plan.random("signals");
        this.victim = random.nextInt(plan.ranks());
    }

    /** The others must say which rank died. They have no limit to fall back on. */
    static void kill(Plan plan) {
        List<String> patient = List.of("-Dgda.liveness=off", "-Dgda.startup=off");
        new Signals(plan).run(patient, Integer.MAX_VALUE, trial -> {
            trial.victim().kill();
            assertThat(trial.victim().awaitExit())
                    .as("the status of a rank that nothing else had ended")
                    .isEqualTo(KILLED_STATUS);
            trial.rendezvous.rankEnded(trial.victim);
            for (ChildJvm survivor : trial.others()) {
                assertThat(trial.endOf(survivor))
                        .startsWith("PeerFailedException")
                        .containsIgnoringCase("rank " + trial.victim);
            }
        });
    }

    /** A stop within the liveness limit must go unnoticed. */
    static void pause(Plan plan) {
        new Signals(plan).run(List.of(), JOBS, trial -> {
            trial.victim().signal("STOP");
            trial.delay(3 * LONGEST_DELAY_MILLIS);
            trial.victim().signal("CONT");
            trial.ranks.forEach(rank -> assertThat(trial.endOf(rank)).isEqualTo("well"));
        });
    }

    /** A stop of the whole job, past the limits on liveness and deadlock, must go unnoticed too. */
    static void suspend(Plan plan) {
        int seconds = 4 * Plan.SLOWNESS;
        new Signals(plan).run(List.of("-Dgda.liveness=" + seconds), JOBS, trial -> {
            trial.ranks.forEach(rank -> rank.signal("STOP"));
            LockSupport.parkNanos(Duration.ofSeconds(seconds + 2).toNanos());
            trial.ranks.forEach(rank -> rank.signal("CONT"));
            trial.ranks.forEach(rank -> assertThat(trial.endOf(rank)).isEqualTo("well"));
        });
    }

    /** A stop past the limit must end the others, who say which rank it was, and the rank itself once it wakes. */
    static void freeze(Plan plan) {
        List<String> ends = new ArrayList<>();
        // On a busy host short limits also catch ranks that nobody stopped, which proves nothing; so they grow.
        for (int stretch : new int[] {1, 3, 6}) {
            int seconds = stretch * Plan.SLOWNESS;
            List<String> limits = List.of("-Dgda.liveness=" + 2 * seconds, "-Dgda.startup=" + 5 * seconds);
            AtomicBoolean named = new AtomicBoolean();
            new Signals(plan).run(limits, Integer.MAX_VALUE, trial -> named.set(trial.stopUntilTheOthersEnd(ends)));
            if (named.get()) {
                return;
            }
            System.out.printf("%nThat proved nothing, with %s:%n%s%n", limits, String.join("\n", ends));
            ends.clear();
        }
        throw new AssertionError("The stop was never what ended the others");
    }

    /** Returns whether all went well until the stop, and a survivor then named the victim. */
    private boolean stopUntilTheOthersEnd(List<String> allEnds) {
        victim().signal("STOP");
        boolean wasWell = ranks.stream().noneMatch(rank -> rank.output().contains(GAVE_UP));
        List<String> ends = others().stream().map(this::endOf).toList();
        victim().signal("CONT");
        endOf(victim());
        allEnds.addAll(ends);
        return wasWell
                && ends.stream().anyMatch(Pattern.compile("(?i)rank " + victim).asPredicate());
    }

    private void run(List<String> limits, int jobs, Consumer<Signals> harm) {
        try (Rendezvous opened = Rendezvous.open(plan.ranks(), Settings.defaults())) {
            rendezvous = opened;
            for (int rank = 0; rank < plan.ranks(); rank++) {
                Map<String, String> variables = RankRunner.variables(plan, rendezvous, rank);
                List<String> flags = new ArrayList<>(limits);
                flags.add("-Xmx512m");
                String[] arguments = {plan.topology().toString(), Long.toString(plan.seed()), Integer.toString(jobs)};
                ranks.add(ChildJvm.start(flags, variables, Rank.class.getName(), arguments));
            }
            // A rank that has given up reports the remaining stages at once.
            for (int stage = random.nextInt(JOBS * STAGES + 1); stage > 0; stage--) {
                victim().expect(AT);
            }
            delay(LONGEST_DELAY_MILLIS);
            harm.accept(this);
        } catch (AssertionError e) {
            ranks.forEach(rank -> rank.signal("QUIT")); // for a thread dump
            LockSupport.parkNanos(Duration.ofSeconds(2).toNanos());
            StringBuilder report = new StringBuilder("The signal went to rank " + victim + ".");
            ranks.forEach(rank -> report.append("\nRank " + ranks.indexOf(rank) + " printed:\n" + rank.output()));
            throw new AssertionError(report.toString(), e);
        } finally {
            ranks.forEach(ChildJvm::close);
        }
    }

    private ChildJvm victim() {
        return ranks.get(victim);
    }

    private List<ChildJvm> others() {
        return ranks.stream().filter(rank -> rank != victim()).toList();
    }

    private String endOf(ChildJvm rank) {
        String how = rank.expect(ENDED);
        rank.awaitSuccess();
        return how;
    }

    private void delay(int mostMillis) {
        LockSupport.parkNanos(
                Duration.ofMillis(Plan.anyMagnitude(random, mostMillis)).toNanos());
    }

    /** Runs one job after another. A wrong byte, an undocumented exception or a leak ends it with status 1. */
    static final class Rank {
        public static void main(String[] arguments) {
            Plan plan = new Plan(Topology.parse(arguments[0]), Long.parseLong(arguments[1]), 1);
            Resources afterFirstJob = null;
            String how = "well";
            try {
                for (int left = Integer.parseInt(arguments[2]); left > 0; left--) {
                    runJob(plan);
                    afterFirstJob = afterFirstJob == null ? Resources.now() : afterFirstJob;
                }
            } catch (GdaException e) {
                e.printStackTrace();
                how = e.getClass().getSimpleName() + ": " + e.getMessage();
                System.out.print(GAVE_UP.repeat(JOBS * STAGES));
            }
            if (afterFirstJob != null) {
                afterFirstJob.assertRestored();
            }
            Checks.nothingOfTheLibraryIsLeft();
            System.out.println(ENDED + how);
        }

        private static void runJob(Plan plan) {
            System.out.println(AT + "joining");
            RankRunner.runRank(Settings.defaults(), (shmem, gin) -> {
                System.out.println(AT + "setting up");
                Traffic traffic = new Traffic(plan, shmem, gin);
                System.out.println(AT + "work");
                traffic.run(1);
                System.out.println(AT + "closing");
            });
        }
    }
}
