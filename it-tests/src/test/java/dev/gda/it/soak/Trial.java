package dev.gda.it.soak;

import dev.gda.testing.Eventually;
import dev.gda.testing.Resources;
import java.lang.management.ManagementFactory;
import java.time.Duration;
import java.util.Arrays;
import java.util.Locale;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import java.util.function.Consumer;
import java.util.stream.Collectors;

/** The ways in which the soak tries to break the library. Each must end, and leave nothing behind. */
enum Trial {
    TRAFFIC(Traffic::alone),
    BYSTANDER(Interruptions::ofABystander),
    INTERRUPT(Interruptions::ofARank),
    RACE(Races::run),
    JOBS(Churn::ofJobs),
    CHURN(Churn::withinAJob),
    OVERCOMMIT(Overcommit::run),
    KILL(Signals::kill),
    PAUSE(Signals::pause),
    FREEZE(Signals::freeze),
    SUSPEND(Signals::suspend),
    ARENA(MemoryFaults::closeArena),
    BUSY_FREE(MemoryFaults::freeDuringIo),
    LATE_PUT(MemoryFaults::latePuts),
    SHRINK(MemoryFaults::shrinkFile),
    NEIGHBOUR(MemoryFaults::neighbouringWords),
    LOST_POST(MemoryFaults::losePost),
    CEILING(Ceilings::run),
    MESSAGES(Messages::run);

    private static final Set<Topology> USED = ConcurrentHashMap.newKeySet();

    @SuppressWarnings("ImmutableEnumChecker")
    private final Consumer<Plan> body;

    Trial(Consumer<Plan> body) {
        this.body = body;
    }

    /** Throws an error that says how to repeat the trial. */
    void run(Plan plan) {
        Workers workers = new Workers(_ -> {});
        Thread thread = workers.start("trial", () -> {
            if (USED.add(plan.topology())) {
                RankRunner.run(plan, (_, _) -> {}); // loads libraries for good
            }
            Resources before = Resources.now();
            body.accept(plan);
            before.assertRestored();
        });
        // Longer than any one wait of the trial itself, which can say more.
        Duration limit = Eventually.PATIENCE.multipliedBy(3 + plan.effort()).dividedBy(2);
        try {
            if (!thread.join(limit)) {
                throw new AssertionError("It hangs:\n" + stacks());
            }
            workers.finish();
        } catch (InterruptedException | RuntimeException | AssertionError e) {
            throw new AssertionError(
                    "Failed: tools/soak --seed %d --effort %d --topology %s --trial %s --rounds 1"
                            .formatted(plan.seed(), plan.effort(), plan.topology(), this),
                    e);
        }
    }

    @Override
    public String toString() {
        return name().toLowerCase(Locale.ROOT);
    }

    private static String stacks() {
        return Arrays.stream(ManagementFactory.getThreadMXBean().dumpAllThreads(false, false))
                .map(thread -> thread.getThreadName() + ", " + thread.getThreadState()
                        + Arrays.stream(thread.getStackTrace())
                                .map(frame -> "\n\tat " + frame)
                                .collect(Collectors.joining()))
                .collect(Collectors.joining("\n"));
    }
}
