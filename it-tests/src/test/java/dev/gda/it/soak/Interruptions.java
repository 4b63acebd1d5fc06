package dev.gda.it.soak;

import dev.gda.api.GdaException;
import dev.gda.gin.ContextOptions;
import dev.gda.gin.Gin;
import dev.gda.gin.GinContext;
import dev.gda.gin.Window;
import dev.gda.shmem.Compare;
import dev.gda.shmem.Context;
import dev.gda.shmem.DataType;
import dev.gda.shmem.Shmem;
import java.lang.foreign.MemorySegment;
import java.util.SplittableRandom;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.concurrent.locks.LockSupport;

/** Trials that interrupt threads at random moments. */
final class Interruptions {
    private static final int BYTES = 400 << 10;
    private static final int LONGEST_PAUSE_MICROS = 20_000 * Plan.SLOWNESS;

    private Interruptions() {}

    /** One more thread on each rank is interrupted again and again. It must notice, and nobody else may. */
    static void ofABystander(Plan plan) {
        RankRunner.run(plan, (shmem, gin) -> {
            Bystander bystander = new Bystander(shmem, gin, plan.random("bystander", shmem.myPe()));
            Traffic traffic = new Traffic(plan, shmem, gin);
            AtomicBoolean over = new AtomicBoolean();
            Workers workers = new Workers(failure -> shmem.job().abort(failure.toString()));
            Thread victim = workers.start("bystander", () -> bystander.workUntil(over));
            workers.start("interrupter", () -> {
                SplittableRandom random = plan.random("pauses", shmem.myPe());
                while (victim.isAlive()) {
                    pause(random);
                    victim.interrupt();
                }
            });
            workers.attempt(() -> traffic.run(plan.effort()));
            over.set(true);
            workers.finish();
            bystander.checkThatAllStillWorks();
        });
    }

    /** A rank's own thread is interrupted, from start-up to close. That may fail the job, but must end it cleanly. */
    static void ofARank(Plan plan) {
        SplittableRandom random = plan.random("interrupt");
        for (int left = 2 * plan.effort(); left > 0; left--) {
            // Before the libraries are open, before the traffic is set up, before it has run, or before closing.
            int phase = random.nextInt(4);
            int victim = random.nextInt(plan.ranks());
            AtomicInteger reached = new AtomicInteger();
            AtomicBoolean failedUnprovoked = new AtomicBoolean();
            Workers ranks = RankRunner.run(
                    plan,
                    (shmem, gin) -> {
                        reached.accumulateAndGet(1, Math::max);
                        Traffic traffic = new Traffic(plan, shmem, gin);
                        reached.accumulateAndGet(2, Math::max);
                        traffic.run(1);
                        reached.set(3);
                    },
                    workers -> {
                        while (reached.get() < phase && workers.isBusy()) {
                            LockSupport.parkNanos(100_000);
                        }
                        pause(random);
                        pause(random);
                        failedUnprovoked.set(workers.hasFailed());
                        workers.threads().get(victim).interrupt();
                    });
            Checks.allow(ranks.join(), failure -> !failedUnprovoked.get() && Checks.isReported(failure));
        }
    }

    static void pause(SplittableRandom random) {
        LockSupport.parkNanos(1000L
                * (random.nextBoolean()
                        ? random.nextInt(LONGEST_PAUSE_MICROS)
                        : Plan.anyMagnitude(random, LONGEST_PAUSE_MICROS)));
    }

    /** Does only what can be repeated, since an interrupted operation may or may not have happened. */
    private static final class Bystander {
        private final Shmem shmem;
        private final SplittableRandom random;
        private final MemorySegment block;
        private final MemorySegment never;
        private final GinContext context;
        private final Window window;
        private final MemorySegment data =
                MemorySegment.ofArray(new byte[BYTES]).fill((byte) 7);
        private final MemorySegment found = MemorySegment.ofArray(new byte[BYTES]);

        Bystander(Shmem shmem, Gin gin, SplittableRandom random) {
            this.shmem = shmem;
            this.random = random;
            block = shmem.malloc(BYTES).copyFrom(data);
            never = shmem.malloc(Long.BYTES);
            context = gin.createContext(ContextOptions.DEFAULT.withThreadSafe(true));
            window = gin.allocate(2 * BYTES);
        }

        void workUntil(AtomicBoolean over) {
            while (!over.get()) {
                try {
                    step(random.nextInt(8), random.nextInt(shmem.nPes()), Plan.anyMagnitude(random, BYTES));
                } catch (GdaException e) {
                    if (!Thread.interrupted() || !(e.getCause() instanceof InterruptedException)) {
                        throw e;
                    }
                }
            }
        }

        void checkThatAllStillWorks() {
            for (int peer = 0; peer < shmem.nPes(); peer++) {
                for (int kind = 0; kind < 5; kind++) {
                    step(kind, peer, BYTES);
                }
            }
        }

        private void step(int kind, int peer, int bytes) {
            switch (kind) {
                case 0 -> {
                    shmem.putNbi(block, 0, data, 0, bytes, peer);
                    shmem.quiet();
                }
                case 1 -> getAndCheck(shmem, peer, bytes);
                case 2 -> {
                    try (Context fresh = shmem.createContext()) {
                        getAndCheck(fresh, peer, bytes);
                    }
                }
                case 3 -> Checks.same(shmem.atomicFetchAddLong(never, 0, 0, peer), 0, "a word that never changes");
                case 4 -> {
                    context.put(peer, window, 0, window, BYTES, bytes);
                    context.quiet();
                }
                case 5 -> shmem.waitUntilLong(never, 0, Compare.NE, 0);
                case 6 -> shmem.waitSet(never, DataType.INT, Compare.NE, 0).waitAny();
                default -> context.waitSignal(0, 1);
            }
        }

        private void getAndCheck(Context through, int peer, int bytes) {
            through.get(found.fill((byte) 0), 0, block, 0, bytes, peer);
            Checks.same(found.asSlice(0, bytes), data.asSlice(0, bytes), "a get between interruptions");
        }
    }
}
