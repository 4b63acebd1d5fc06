import dev.gda.shmem.Shmem;
import java.io.File;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;

/**
 * What it costs to start a job, by its size: {@code ./gda java benchmarks/Startup.java 8 80}. Ranks are threads. The time
 * runs from the launch until every rank has joined, allocated and passed a barrier, and is the best of several launches.
 */
public class Startup {
    private static final int LAUNCHES = 3;

    record Use(long nanos, long threads, long descriptors, long mappings, long heapBytes, int queuePairs) {}

    public static void main(String[] args) throws IOException {
        System.out.println(
                "ranks       ms  | per rank: ms  threads  descriptors  mappings  Java heap KiB  queue pairs");
        for (String argument : args) {
            int ranks = Integer.parseInt(argument);
            Use best = launch(ranks);
            for (int i = 1; i < LAUNCHES; i++) {
                Use use = launch(ranks);
                best = use.nanos() < best.nanos() ? use : best;
            }
            double n = ranks;
            System.out.printf(
                    "%5d %8.1f  | %12.2f %8.1f %12.1f %9.1f %14.0f %12d%n",
                    ranks,
                    best.nanos() / 1e6,
                    best.nanos() / 1e6 / n,
                    best.threads() / n,
                    best.descriptors() / n,
                    best.mappings() / n,
                    best.heapBytes() / 1024 / n,
                    best.queuePairs());
        }
    }

    static Use launch(int ranks) throws IOException {
        Use before = use(0, 0);
        Use[] during = new Use[1];
        long start = System.nanoTime();
        Shmem.launch(ranks, shmem -> {
            shmem.malloc(Long.BYTES);
            shmem.barrierAll();
            if (shmem.myPe() == 0) {
                during[0] = use(
                        System.nanoTime() - start,
                        shmem.job().counters().queuePairs().size());
            }
            shmem.barrierAll();
        });
        return new Use(
                during[0].nanos(),
                during[0].threads() - before.threads(),
                during[0].descriptors() - before.descriptors(),
                during[0].mappings() - before.mappings(),
                during[0].heapBytes() - before.heapBytes(),
                during[0].queuePairs());
    }

    static Use use(long nanos, int queuePairs) throws IOException {
        System.gc();
        return new Use(
                nanos,
                new File("/proc/self/task").list().length,
                new File("/proc/self/fd").list().length,
                Files.readAllLines(Path.of("/proc/self/maps")).size(),
                Runtime.getRuntime().totalMemory() - Runtime.getRuntime().freeMemory(),
                queuePairs);
    }
}
