package dev.gda.it.soak;

import dev.gda.gin.ContextOptions;
import dev.gda.gin.Gin;
import dev.gda.gin.GinContext;
import dev.gda.it.shmem.RandomCollectives;
import dev.gda.shmem.Shmem;
import dev.gda.shmem.Team;
import java.lang.foreign.MemorySegment;
import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.List;
import java.util.SplittableRandom;

/**
 * One rank's share of the random operations. In each round the actors work on their threads, while the rank's own runs
 * collectives and makes and ends things. Then every slot is compared with its actor's model.
 */
final class Traffic {
    private static final int STEPS = 60;
    private static final int LARGEST_COLLECTIVE = 600 << 10;

    private final Shmem shmem;
    private final Gin gin;
    private final SplittableRandom agreed;
    private final SharedCounters counters;
    private final RandomCollectives collectives;
    private final List<Actor> actors = new ArrayList<>();
    private int round;

    /** Collective. */
    Traffic(Plan plan, Shmem shmem, Gin gin) {
        this.shmem = shmem;
        this.gin = gin;
        agreed = plan.random("traffic");
        counters = new SharedCounters(shmem, agreed.nextInt(shmem.nPes()));
        collectives = new RandomCollectives(shmem, plan.seed(), Plan.anyMagnitude(agreed, LARGEST_COLLECTIVE) + 1000);
        SplittableRandom own = plan.random("actors", shmem.myPe());
        ContextOptions options = ContextOptions.DEFAULT.withDepth(Plan.anyMagnitude(agreed, 256));
        GinContext shared = gin.createContext(options.withThreadSafe(true));
        for (int left = agreed.nextInt(1, 4); left > 0; left--) {
            actors.add(new ShmemActor(shmem, counters, own.split()));
        }
        for (int left = agreed.nextInt(1, 3); left > 0; left--) {
            GinContext context = agreed.nextBoolean() ? shared : gin.createContext(options);
            actors.add(new GinActor(gin, context, left, agreed.nextInt(3) == 0, own.split()));
        }
    }

    /** The trial in which nothing disturbs it. */
    static void alone(Plan plan) {
        RankRunner.run(plan, (shmem, gin) -> {
            new Traffic(plan, shmem, gin).run(2 * plan.effort());
            plan.topology().checkThatItCarried(shmem.job().counters());
        });
    }

    List<Actor> actors() {
        return actors;
    }

    /** Collective. */
    void run(int rounds) {
        for (int left = rounds; left > 0; left--) {
            int number = ++round;
            Workers workers = new Workers(failure -> shmem.job().abort(failure.toString()));
            actors.forEach(actor -> workers.start("actor", () -> actor.act(number, STEPS)));
            workers.attempt(this::workCollectively);
            workers.finish();
            checkSlots();
            counters.check();
            shmem.barrierAll();
        }
    }

    private void workCollectively() {
        MemorySegment block = shmem.malloc(Plan.anyMagnitude(agreed, 4 << 20));
        Checks.allZero(block, "a new block");
        block.fill((byte) 1);
        collectives.run(shmem.world(), agreed.nextLong(), 2);
        int size = agreed.nextInt(1, shmem.nPes() + 1);
        long seed = agreed.nextLong();
        try (Team team = shmem.world().splitStrided(shmem.nPes() - 1, -1, size)) {
            if (team != null) {
                collectives.run(team, seed, 2);
            }
        }
        gin.allocate(agreed.nextInt(1, 100_000)).close();
        shmem.free(block);
    }

    /** The models travel by the control connections, so that no fault of the data path can hide itself. */
    private void checkSlots() {
        ByteBuffer mine = ByteBuffer.allocate(actors.size() * shmem.nPes() * Long.BYTES);
        for (int rank = 0; rank < shmem.nPes(); rank++) {
            for (Actor actor : actors) {
                mine.putLong(actor.expectedOn(rank));
            }
        }
        List<byte[]> all = shmem.job().world().allGather(mine.array());
        for (int origin = 0; origin < all.size(); origin++) {
            ByteBuffer theirs = ByteBuffer.wrap(all.get(origin)).position(shmem.myPe() * actors.size() * Long.BYTES);
            for (Actor actor : actors) {
                Checks.same(
                        Actor.checksum(actor.slotOf(origin)),
                        theirs.getLong(),
                        "the checksum of what a " + actor.getClass().getSimpleName() + " of rank " + origin
                                + " wrote to rank " + shmem.myPe() + " by round " + round);
            }
        }
    }
}
