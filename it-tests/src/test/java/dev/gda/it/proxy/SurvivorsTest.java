package dev.gda.it.proxy;

import static org.assertj.core.api.Assertions.assertThat;

import dev.gda.api.PeerFailedException;
import dev.gda.api.Settings;
import dev.gda.gin.Gin;
import dev.gda.gin.GinContext;
import dev.gda.gin.Window;
import dev.gda.job.Job;
import dev.gda.job.Rendezvous;
import dev.gda.testing.ChildJvm;
import dev.gda.testing.FullMatrixOnly;
import java.io.File;
import java.lang.foreign.ValueLayout;
import java.util.ArrayList;
import java.util.List;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

/** Processes that have GIN but not shmem on their class path. One is killed while all exchange data. */
@FullMatrixOnly
class SurvivorsTest {
    @ParameterizedTest
    @CsvSource({"shm, auto", "sim-mlx5, emulated"})
    void theOthersGoOnWithoutAKilledRank(String provider, String atomics) {
        try (Rendezvous rendezvous = Rendezvous.open(3, Settings.defaults());
                ChildJvm first = start(rendezvous, 0, provider, atomics);
                ChildJvm victim = start(rendezvous, 1, provider, atomics);
                ChildJvm last = start(rendezvous, 2, provider, atomics)) {
            Stream.of(first, victim, last).forEach(rank -> rank.expect("running"));
            victim.kill();
            assertThat(first.awaitSuccess()).contains("shmem is absent", "lost rank 1", "rank 0 of 2 got 2");
            assertThat(last.awaitSuccess()).contains("shmem is absent", "lost rank 1", "rank 1 of 2 got 0");
        }
    }

    private static ChildJvm start(Rendezvous rendezvous, int rank, String provider, String atomics) {
        String classPath = Stream.of(System.getProperty("java.class.path").split(File.pathSeparator))
                .filter(entry -> !entry.matches(".*/shmem(/target/classes|-[^/]*\\.jar)"))
                .collect(Collectors.joining(File.pathSeparator));
        List<String> arguments = new ArrayList<>(ChildJvm.LIGHT);
        arguments.addAll(List.of("-Dgda.provider=" + provider, "-Dgda.atomics=" + atomics));
        arguments.addAll(List.of("-cp", classPath, Rank.class.getName()));
        return new ChildJvm(arguments, rendezvous.environment(rank));
    }

    static final class Rank {
        public static void main(String[] arguments) {
            if (ClassLoader.getSystemResource("dev/gda/shmem/Shmem.class") == null) {
                System.out.println("shmem is absent");
            }
            try (Job job = Job.join()) {
                try (Gin gin = Gin.open(job.world());
                        GinContext context = gin.createContext();
                        Window window = gin.allocate(1 << 17)) {
                    pass(gin, context, window, 1);
                    System.out.println("running");
                    for (long round = 2; ; round++) {
                        pass(gin, context, window, round);
                    }
                } catch (PeerFailedException e) {
                    System.out.println("lost rank " + e.rank());
                }
                try (Gin gin = Gin.open(job.group(0, 2))) {
                    long got = pass(gin, gin.createContext(), gin.allocate(1 << 17), 1);
                    System.out.println("rank " + gin.rank() + " of " + gin.size() + " got " + got);
                }
            }
        }

        /** Sends the first half of the window, which starts with this rank's number in the job, to the next rank. */
        private static long pass(Gin gin, GinContext context, Window window, long round) {
            long half = window.size() / 2;
            window.segment().set(ValueLayout.JAVA_LONG, 0, gin.group().job().rank());
            context.put((gin.rank() + 1) % gin.size(), window, half, window, 0, half, 0);
            context.waitSignal(0, round);
            context.barrier();
            return window.segment().get(ValueLayout.JAVA_LONG, half);
        }
    }
}
