package dev.gda.cli;

import dev.gda.api.Settings;
import dev.gda.job.Rendezvous;
import dev.gda.shmem.Shmem;
import java.lang.foreign.MemorySegment;
import java.util.Map;

/** Does in one JVM what a launcher and its ranks do at start. The {@code gda} script saves the classes it loads. */
public final class StartupTraining {
    private StartupTraining() {}

    public static void main(String[] args) throws InterruptedException {
        Gda.commandLine().execute("run", "-n", "1", "--provider", "shm", "-cp", "", "dev.gda.cli.Gda", "--help");
        // None of the user's variables: this process may have been started as a rank of somebody's job.
        Settings settings =
                Settings.builder().environment(Map.of()).provider("shm").build();
        try (Rendezvous rendezvous = Rendezvous.open(2, settings)) {
            Thread other = Thread.ofPlatform().start(() -> rank(settings, rendezvous.environment(1)));
            rank(settings, rendezvous.environment(0));
            other.join();
        }
    }

    private static void rank(Settings settings, Map<String, String> variables) {
        try (Shmem shmem =
                Shmem.init(settings.toBuilder().environment(variables).build())) {
            MemorySegment word = shmem.malloc(Long.BYTES);
            shmem.putLong(word, 0, 1, 1 - shmem.myPe());
            shmem.barrierAll();
            shmem.atomicFetchAddLong(word, 0, shmem.getLong(word, 0, 0), 0);
            shmem.free(word);
        }
    }
}
