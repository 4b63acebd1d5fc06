package dev.gda.it.soak;

import dev.gda.gin.Gin;
import dev.gda.gin.GinContext;
import dev.gda.gin.Window;
import dev.gda.shmem.Context;
import dev.gda.shmem.RegisteredBuffer;
import dev.gda.shmem.Shmem;
import dev.gda.shmem.Team;
import dev.gda.testing.Resources;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.lang.foreign.ValueLayout;

/** Opens, uses and closes things over and over. */
final class Churn {
    private static final int BYTES = 10_000;

    private Churn() {}

    /** The check that follows every trial finds what these leave behind. */
    static void ofJobs(Plan plan) {
        for (int left = 2 * plan.effort() * plan.effort(); left > 0; left--) {
            RankRunner.run(plan, Churn::useOneOfEach);
        }
    }

    /** Closing the job would give back what these leak, so this looks while it is open. */
    static void withinAJob(Plan plan) {
        RankRunner.run(plan, (shmem, gin) -> {
            useOneOfEach(shmem, gin);
            // Collectives connect and make their staging memory when they first need to.
            MemorySegment parts = MemorySegment.ofArray(new byte[shmem.nPes() * BYTES]);
            shmem.world().allToAll(parts, parts);
            shmem.barrierAll();
            // Connections end, and are accepted, in the background: one that is halfway would falsify the count.
            Resources before = shmem.myPe() == 0 ? Resources.settled() : null;
            shmem.barrierAll();
            for (int left = 3 * plan.effort() * plan.effort(); left > 0; left--) {
                useOneOfEach(shmem, gin);
            }
            shmem.barrierAll();
            if (before != null) {
                before.assertRestored();
            }
            shmem.barrierAll();
        });
    }

    private static void useOneOfEach(Shmem shmem, Gin gin) {
        int me = shmem.myPe();
        int size = shmem.nPes();
        MemorySegment block = shmem.malloc(BYTES);
        try (Arena arena = Arena.ofShared();
                Team.Grid grid = shmem.world().split2d(2);
                Context context = shmem.createContext()) {
            MemorySegment own = arena.allocate(BYTES, Long.BYTES).fill((byte) 1);
            try (RegisteredBuffer _ = shmem.register(own)) {
                for (int peer = 0; peer < size; peer++) {
                    context.putNbi(block, own, peer);
                    shmem.put(block, own, peer);
                }
                context.quiet();
            }
            grid.row().sync();
            shmem.barrierAll();
            Checks.same(block, own, "a new block");
            try (GinContext signals = gin.createContext();
                    Window source = gin.register(own);
                    Window dest = gin.allocate(BYTES)) {
                signals.put((me + 1) % size, dest, 0, source, 0, BYTES, 0);
                signals.waitSignal(0, 1);
                Checks.same(dest.segment().get(ValueLayout.JAVA_BYTE, BYTES - 1), 1, "a new window's last byte");
            }
        }
        shmem.free(block);
    }
}
