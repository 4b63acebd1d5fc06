package dev.gda.cli;

import static java.lang.foreign.ValueLayout.JAVA_BYTE;
import static java.lang.foreign.ValueLayout.JAVA_DOUBLE;
import static java.lang.foreign.ValueLayout.JAVA_FLOAT;
import static java.lang.foreign.ValueLayout.JAVA_INT;
import static java.lang.foreign.ValueLayout.JAVA_LONG;

import dev.gda.api.Settings;
import dev.gda.cli.run.RankMain;
import dev.gda.job.Rendezvous;
import dev.gda.shmem.Compare;
import dev.gda.shmem.DataType;
import dev.gda.shmem.ReduceOp;
import dev.gda.shmem.Shmem;
import dev.gda.shmem.Team;
import java.io.IOException;
import java.lang.foreign.MemorySegment;
import java.util.Map;

/**
 * Does in one JVM what a launcher and its ranks do at start, and makes the calls that programs begin with. The {@code gda}
 * script has the JVM save the classes that this loads and links.
 */
public final class StartupTraining {
    private static final int BYTES = 64 << 10;

    private StartupTraining() {}

    /** Takes a source file that has been run before, so that the compiler's classes stay out of the cache. */
    public static void main(String[] args) throws IOException, ReflectiveOperationException {
        Gda.execute("run", "-n", "1", args[0]);
        RankMain.main(new String[] {
            Long.toString(ProcessHandle.current().parent().orElseThrow().pid()), Ranks.class.getName()
        });
    }

    /** Two ranks, each with a rendezvous as a process would have. */
    static final class Ranks {
        private Ranks() {}

        static void main() throws InterruptedException {
            Settings settings = Settings.builder().provider("shm").build();
            try (Rendezvous rendezvous = Rendezvous.open(2, settings)) {
                Thread other = Thread.ofPlatform().start(() -> rank(settings, rendezvous.environment(1)));
                rank(settings, rendezvous.environment(0));
                other.join();
            }
        }
    }

    private static void rank(Settings settings, Map<String, String> variables) {
        Shmem.run(settings.toBuilder().environment(variables).build(), shmem -> {
            MemorySegment source = shmem.malloc(BYTES);
            MemorySegment dest = shmem.malloc(BYTES);
            touch(source);
            oneSided(shmem, dest, source);
            collectives(shmem.world(), dest, source);
            IO.println("PE " + shmem.myPe() + ": %d %.1f".formatted(1, 0.5));
            shmem.free(dest);
        });
    }

    private static void touch(MemorySegment data) {
        data.set(JAVA_BYTE, 0, data.get(JAVA_BYTE, 0));
        data.set(JAVA_INT, 0, data.getAtIndex(JAVA_INT, 0));
        data.setAtIndex(JAVA_INT, 0, data.get(JAVA_INT, 0));
        data.set(JAVA_LONG, 0, data.getAtIndex(JAVA_LONG, 0));
        data.setAtIndex(JAVA_LONG, 0, data.get(JAVA_LONG, 0));
        data.set(JAVA_FLOAT, 0, data.getAtIndex(JAVA_FLOAT, 0));
        data.setAtIndex(JAVA_FLOAT, 0, data.get(JAVA_FLOAT, 0));
        data.set(JAVA_DOUBLE, 0, data.getAtIndex(JAVA_DOUBLE, 0));
        data.setAtIndex(JAVA_DOUBLE, 0, data.get(JAVA_DOUBLE, 0));
        MemorySegment.copy(data.asSlice(0, Long.BYTES).toArray(JAVA_LONG), 0, data, JAVA_LONG, 0, 1);
    }

    private static void oneSided(Shmem shmem, MemorySegment dest, MemorySegment source) {
        int other = 1 - shmem.myPe();
        shmem.put(dest, source, other);
        shmem.barrierAll();
        shmem.atomicFetchAddLong(dest, 0, 1 + shmem.getLong(source, 0, other), other);
        shmem.fence();
        shmem.putLong(dest, Long.BYTES, 1, other);
        shmem.quiet();
        shmem.waitUntilLong(dest, Long.BYTES, Compare.EQ, 1);
        shmem.barrierAll();
    }

    private static void collectives(Team team, MemorySegment dest, MemorySegment source) {
        MemorySegment half = source.asSlice(0, BYTES / 2);
        for (DataType type : DataType.values()) {
            team.allReduce(dest, source, type, ReduceOp.SUM);
        }
        team.allReduce(1.0, ReduceOp.MAX);
        team.allReduceWithLocation(dest, source, DataType.DOUBLE, ReduceOp.MAX);
        team.reduce(dest, source, DataType.INT, ReduceOp.XOR, 0);
        team.reduceScatter(half, dest, DataType.INT, ReduceOp.MIN);
        team.broadcast(dest, source, 0);
        team.allGather(dest, half);
        team.allToAll(dest, source);
        team.allToAll(dest, new long[2], source, new long[] {8, 8});
        team.allToAllStrided(dest, 16, source, 16, 8, BYTES / 32);
        team.syncAsync().await();
    }
}
