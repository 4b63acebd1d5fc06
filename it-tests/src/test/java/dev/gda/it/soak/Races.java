package dev.gda.it.soak;

import dev.gda.api.concurrent.Waiter;
import dev.gda.gin.ContextOptions;
import dev.gda.gin.Gin;
import dev.gda.gin.GinContext;
import dev.gda.gin.Window;
import dev.gda.shmem.Compare;
import dev.gda.shmem.Context;
import dev.gda.shmem.RegisteredBuffer;
import dev.gda.shmem.Shmem;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.util.List;
import java.util.SplittableRandom;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.function.IntConsumer;

/**
 * Ends something on every rank while other threads use it. They must be refused, the job may fail with an error, and no
 * other memory may change.
 */
final class Races {
    private enum Target {
        BLOCK,
        CONTEXT,
        BUFFER,
        WINDOW,
        REGISTERED_WINDOW,
        GIN_CONTEXT,
        JOB
    }

    private static final int LARGEST = 3 << 20;
    private static final int GUARD_BYTES = 4096;

    private final Shmem shmem;
    private final Gin gin;
    private final SplittableRandom random;
    private final int bytes;
    private final Workers users = new Workers(_ -> {});
    private boolean begun;

    private Races(Shmem shmem, Gin gin, int bytes, SplittableRandom random) {
        this.shmem = shmem;
        this.gin = gin;
        this.bytes = bytes;
        this.random = random;
    }

    static void run(Plan plan) {
        SplittableRandom agreed = plan.random("races");
        for (int turn = 0; turn < Target.values().length * Math.ceilDiv(plan.effort(), 3); turn++) {
            Target target = Target.values()[turn % Target.values().length];
            int bytes = Long.BYTES + Plan.anyMagnitude(agreed, LARGEST);
            long seed = agreed.nextLong();
            List<Races> races = new CopyOnWriteArrayList<>();
            Workers ranks = RankRunner.run(
                    plan,
                    (shmem, gin) -> {
                        Races race = new Races(shmem, gin, bytes, new SplittableRandom(seed + shmem.myPe()));
                        races.add(race);
                        Thread.currentThread().setName("soak-rank-" + shmem.myPe() + "-ending-" + target);
                        race.end(target);
                    },
                    _ -> {});
            try {
                boolean provoked = races.stream().anyMatch(race -> race.begun);
                Checks.allow(ranks.join(), failure -> provoked && Checks.isReported(failure));
                races.forEach(race -> Checks.allow(race.users.join(), Checks::isRefusal));
            } catch (AssertionError e) {
                throw new AssertionError("Ending a " + target + " of " + bytes + " bytes: " + e.getMessage(), e);
            }
        }
    }

    private void end(Target target) {
        MemorySegment before = shmem.malloc(GUARD_BYTES);
        MemorySegment block = shmem.malloc(bytes);
        MemorySegment after = shmem.malloc(GUARD_BYTES);
        switch (target) {
            case BLOCK -> freeBlock(block);
            case CONTEXT -> {
                Context context = shmem.createContext();
                transfer(context, block, ones());
                race(context::close);
            }
            case BUFFER -> freeBuffer(block);
            case WINDOW -> {
                Window window = gin.allocate(bytes);
                use(window, sharedContext());
                race(window::close);
            }
            case REGISTERED_WINDOW -> {
                try (Arena arena = Arena.ofShared()) {
                    Window window = gin.register(arena.allocate(bytes, Long.BYTES));
                    use(window, sharedContext());
                    race(window::close);
                }
            }
            case GIN_CONTEXT -> {
                GinContext context = sharedContext();
                use(gin.allocate(bytes), context);
                start(_ -> context.waitSignal(1, 1));
                race(context::close);
            }
            case JOB -> {
                useEverything(block);
                return;
            }
        }
        users.join();
        shmem.barrierAll();
        Checks.allZero(before, "the block before");
        Checks.allZero(after, "the block after");
    }

    private void freeBlock(MemorySegment block) {
        transfer(shmem, block, ones());
        transfer(shmem, block, block);
        start(peer -> shmem.atomicFetchAddLong(block, 0, 1, peer));
        start(_ -> shmem.waitUntilLong(block, 0, Compare.LT, Long.MIN_VALUE));
        race(() -> shmem.free(block));
        users.join();
        Checks.allZero(shmem.malloc(bytes), "the block that takes its place");
    }

    @SuppressWarnings("MustBeClosedChecker") // closing it is the race
    private void freeBuffer(MemorySegment block) {
        Arena arena = Arena.ofShared();
        MemorySegment buffer = arena.allocate(bytes);
        RegisteredBuffer registered = shmem.register(buffer);
        transfer(shmem, block, buffer);
        race(() -> {
            registered.close();
            arena.close();
        });
        users.join();
        // Each get that was still due to land in the buffer is refused by one quiet.
        for (boolean drained = false; !drained; ) {
            try {
                shmem.quiet();
                drained = true;
            } catch (IllegalStateException refused) {
                drained = !shmem.isOpen();
            }
        }
    }

    /** Returning closes the job. */
    private void useEverything(MemorySegment block) {
        GinContext context = sharedContext();
        use(gin.allocate(bytes), context);
        transfer(shmem, block, ones());
        transfer(shmem.createContext(), block, block);
        start(_ -> shmem.waitUntilLong(block, 0, Compare.LT, Long.MIN_VALUE));
        start(_ -> context.waitSignal(1, 1));
        start(peer -> {
            try (Context fresh = shmem.createContext()) {
                fresh.atomicFetchAddLong(block, 0, 1, peer);
            }
        });
        race(() -> {});
    }

    private void transfer(Context context, MemorySegment block, MemorySegment local) {
        SplittableRandom own = random.split();
        start(peer -> {
            int size = Plan.anyMagnitude(own, bytes);
            switch (own.nextInt(6)) {
                case 0 -> context.put(block, 0, local, 0, size, peer);
                case 1 -> context.putNbi(block, 0, local, 0, size, peer);
                case 2 -> context.get(local, 0, block, 0, size, peer);
                case 3 -> context.getNbi(local, 0, block, 0, size, peer);
                case 4 -> context.putLong(block, bytes - Long.BYTES, -1, peer);
                default -> context.quiet();
            }
        });
    }

    private void use(Window window, GinContext context) {
        SplittableRandom own = random.split();
        start(peer -> {
            int size = Plan.anyMagnitude(own, bytes);
            switch (own.nextInt(4)) {
                case 0 -> context.put(peer, window, 0, window, bytes - size, size, 0);
                case 1 -> context.get(peer, window, 0, window, bytes - size, size);
                case 2 -> context.putValue(peer, window, 0, -1, Long.BYTES);
                default -> context.flush();
            }
        });
    }

    /** Repeats an operation on one rank after another, until it is refused. */
    private void start(IntConsumer operation) {
        int ranks = shmem.nPes();
        users.start("user", () -> {
            for (int peer = 0; ; peer = (peer + 1) % ranks) {
                operation.accept(peer);
                if (peer == 0) {
                    Waiter.giveWay(); // there are many more threads than cores
                }
            }
        });
    }

    private void race(Runnable end) {
        Interruptions.pause(random);
        begun = true;
        end.run();
    }

    private GinContext sharedContext() {
        return gin.createContext(ContextOptions.DEFAULT.withThreadSafe(true));
    }

    private MemorySegment ones() {
        return MemorySegment.ofArray(new byte[bytes]).fill((byte) 1);
    }
}
