package dev.gda.it.cli;

import static java.lang.foreign.ValueLayout.JAVA_LONG;

import dev.gda.api.PeerFailedException;
import dev.gda.api.Settings;
import dev.gda.api.os.VectorModule;
import dev.gda.job.UniqueId;
import dev.gda.shmem.Compare;
import dev.gda.shmem.Shmem;
import java.lang.foreign.MemorySegment;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.List;
import java.util.concurrent.locks.LockSupport;

/** The ranks' side of the launcher tests. The first argument says what they do. */
public final class Scenario {
    private Scenario() {}

    public static void main(String[] args) throws Exception {
        int rank = Integer.parseInt(System.getenv().getOrDefault("GDA_RANK", "-1"));
        switch (args[0]) {
            case "ring" -> ring();
            case "ring-twice" -> {
                ring();
                ring();
            }
            case "keep-secret" -> {
                ring();
                if (rank == 0) {
                    Files.writeString(Path.of(args[1]), System.getenv("GDA_SECRET"));
                }
            }
            case "unique-id" -> {
                UniqueId id = UniqueId.decode(new String(System.in.readAllBytes(), StandardCharsets.US_ASCII));
                Shmem.run(id.settings(Integer.parseInt(args[1])), shmem -> System.out.println(ring(shmem)));
            }
            case "show" -> show(rank, args);
            case "chatter" -> chatter(rank);
            case "endless-output" -> {
                while (true) {
                    System.out.println("more");
                }
            }
            case "sleep" -> {
                ready(rank);
                Thread.sleep(Duration.ofMinutes(5));
            }
            case "exit-before-joining" -> {
                if (rank == 1) {
                    System.exit(Integer.parseInt(args[1]));
                }
                ring();
            }
            case "exit-while-others-sleep" -> {
                if (rank == 1) {
                    System.exit(7);
                }
                Thread.sleep(Duration.ofSeconds(Long.parseLong(args[1])));
                System.out.println("woke");
            }
            case "forget-to-close" -> {
                Shmem shmem = Shmem.init();
                if (rank != 1) {
                    shmem.barrierAll();
                }
            }
            case "throw" -> throwSlowly();
            case "wait" -> waitForEver();
            default -> throw new IllegalArgumentException(args[0]);
        }
    }

    private static void ring() {
        try (Shmem shmem = Shmem.init()) {
            System.out.println(ring(shmem));
        }
    }

    static String ring(Shmem shmem) {
        MemorySegment word = shmem.malloc(8);
        shmem.putLong(word, 0, shmem.myPe(), (shmem.myPe() + 1) % shmem.nPes());
        shmem.barrierAll();
        return shmem.myPe() + " of " + shmem.nPes() + " got " + word.get(JAVA_LONG, 0);
    }

    private static void show(int rank, String[] args) throws Exception {
        Settings settings = Settings.defaults();
        System.out.println(rank + " args " + List.of(args).subList(1, args.length));
        System.out.println(rank + " input " + new String(System.in.readAllBytes(), StandardCharsets.UTF_8));
        System.out.println(rank + " settings " + settings.get(Settings.PROVIDER) + " " + settings.get(Settings.HEAP)
                + " " + settings.get(Settings.TIMEOUT) + " " + settings.get(Settings.PROXY));
        System.out.println(
                rank + " jvm " + System.getProperty("a") + " " + Scenario.class.desiredAssertionStatus() + " "
                        + VectorModule.isReadBy(Scenario.class) + " "
                        + Scenario.class.getModule().isNativeAccessEnabled());
    }

    /** Writes long lines in small pieces, all ranks at once, and leaves the last without its line feed. */
    private static void chatter(int rank) {
        Shmem.run(shmem -> {
            for (int line = 0; line < 20; line++) {
                for (int piece = 0; piece < 100; piece++) {
                    System.out.print(Integer.toString(rank).repeat(1000));
                    System.out.flush();
                    System.err.print(rank);
                }
                shmem.barrierAll();
                System.out.println();
                System.err.println();
            }
            System.out.print("end");
            System.out.flush();
        });
    }

    /** Rank 1 fails first, but is the last to exit. */
    private static void throwSlowly() throws InterruptedException {
        try (Shmem shmem = Shmem.init()) {
            if (shmem.myPe() == 1) {
                throw new IllegalStateException("boom");
            }
            shmem.barrierAll();
        } catch (IllegalStateException e) {
            Thread.sleep(700);
            Thread.ofPlatform().start(() -> {
                while (true) {
                    LockSupport.park();
                }
            });
            throw e;
        }
    }

    private static void waitForEver() {
        int rank;
        try (Shmem shmem = Shmem.init()) {
            rank = shmem.myPe();
            MemorySegment word = shmem.malloc(8);
            ready(rank);
            try {
                if (rank == 0) {
                    shmem.barrierAll();
                }
                shmem.waitUntilLong(word, 0, Compare.EQ, 1);
            } catch (PeerFailedException e) {
                System.out.println(rank + " lost " + e.rank());
            }
        }
        System.out.println(rank + " closed");
    }

    private static void ready(int rank) {
        System.out.println("ready " + rank + " " + ProcessHandle.current().pid());
    }
}
