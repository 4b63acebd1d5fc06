package dev.gda.it.observe;

import dev.gda.shmem.Compare;
import dev.gda.shmem.Shmem;
import dev.gda.testing.Eventually;
import java.lang.foreign.MemorySegment;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;

/** Jobs that get stuck. The argument says how. */
public final class StallingProgram {
    private StallingProgram() {}

    public static void main(String[] args) {
        if (args[0].equals("absent") && "0".equals(System.getenv("GDA_RANK"))) {
            Eventually.await("leave to join", () -> Files.exists(Path.of(args[1])));
        }
        Shmem.run(shmem -> {
            MemorySegment word = shmem.malloc(Long.BYTES);
            System.out.println(
                    "ready " + shmem.myPe() + " " + ProcessHandle.current().pid());
            switch (args[0] + shmem.myPe()) {
                case "late0" -> awaitWord(shmem, word);
                case "late1" -> meet(shmem);
                case "late2" -> dawdle();
                case "gone0", "absent0", "absent1" -> {}
                case "locks0", "locks1" -> lockCrosswise(shmem);
                default -> awaitWord(shmem, word);
            }
        });
    }

    private static void awaitWord(Shmem shmem, MemorySegment word) {
        shmem.putLong(word, 0, 6, shmem.myPe());
        shmem.waitUntilLong(word, 0, Compare.EQ, 7);
    }

    private static void lockCrosswise(Shmem shmem) {
        MemorySegment locks = shmem.malloc(2 * Long.BYTES);
        shmem.lock(locks, (long) shmem.myPe() * Long.BYTES);
        shmem.barrierAll();
        shmem.lock(locks, (1L - shmem.myPe()) * Long.BYTES);
    }

    private static void meet(Shmem shmem) {
        shmem.barrierAll();
    }

    private static void dawdle() throws InterruptedException {
        Thread.sleep(Duration.ofMinutes(5));
    }
}
