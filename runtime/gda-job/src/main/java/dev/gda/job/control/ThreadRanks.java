package dev.gda.job.control;

import dev.gda.api.GdaException;
import dev.gda.api.PeerFailedException;
import dev.gda.api.Settings;
import dev.gda.api.concurrent.Deadline;
import dev.gda.api.failure.Failures;
import dev.gda.job.launch.Launch;
import dev.gda.link.Secret;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.function.IntFunction;

/** Runs the ranks of a job as threads of this JVM. */
public final class ThreadRanks {
    /** What each rank does, given the group of all. */
    @FunctionalInterface
    public interface Task {
        void run(MeshGroup world) throws Exception;
    }

    private static final Duration POLL = Duration.ofMillis(50);

    // After a failure the others get this long to notice, are then interrupted, and at last left behind.
    private static final Duration INTERRUPT_AFTER = Duration.ofSeconds(3);
    private static final Duration ABANDON_AFTER = Duration.ofSeconds(20);

    private final List<Thread> threads = new ArrayList<>();
    private final List<Throwable> failures = new CopyOnWriteArrayList<>();

    private volatile boolean exitedWithSuccess;

    private ThreadRanks() {}

    public static void launch(int size, IntFunction<Settings> settingsOf, Task task) {
        Launch.checkSize(size);
        List<Settings> settings = new ArrayList<>();
        for (int rank = 0; rank < size; rank++) {
            settings.add(settingsOf.apply(rank));
        }
        ThreadRanks ranks = new ThreadRanks();
        Secret secret = Secret.random();
        InetSocketAddress loopback = new InetSocketAddress(InetAddress.getLoopbackAddress(), 0);
        try (RendezvousServer rendezvous = new RendezvousServer(size, secret, loopback, Duration.ZERO)) {
            for (int rank = 0; rank < size; rank++) {
                Launch launch = new Launch(rank, size, secret, rendezvous.address(), null);
                Settings own = settings.get(rank);
                ranks.threads.add(
                        Thread.ofPlatform().name("gda-rank-" + rank).daemon().start(() -> {
                            ranks.run(launch, own, task);
                            rendezvous.rankEnded(launch.rank());
                        }));
            }
            ranks.await();
        }
    }

    /** Gives an unchecked exception as it is, throws an error, and wraps anything else. */
    public static RuntimeException unchecked(Throwable failure) {
        if (failure instanceof Error error) {
            throw error;
        }
        return failure instanceof RuntimeException unchecked
                ? unchecked
                : new GdaException(failure.toString(), failure);
    }

    private void run(Launch launch, Settings settings, Task task) {
        try {
            MeshGroup world =
                    Bootstrap.join(launch, settings, status -> exitedWithSuccess = status == 0 && failures.isEmpty());
            try {
                task.run(world);
            } catch (Throwable e) {
                failures.add(e);
                world.member().abort(e.toString());
            }
            world.member().close();
        } catch (RuntimeException | Error e) {
            failures.add(e);
        }
    }

    private void await() {
        boolean interrupted = false;
        Deadline patience = null;
        for (Thread thread : threads) {
            while (thread.isAlive() && (patience == null || !patience.hasPassed())) {
                try {
                    thread.join(POLL);
                } catch (InterruptedException e) {
                    interrupted = true;
                }
                if (patience == null && (interrupted || !failures.isEmpty())) {
                    patience = new Deadline(ABANDON_AFTER);
                }
                if (interrupted || (patience != null && patience.elapsedNanos() > INTERRUPT_AFTER.toNanos())) {
                    threads.forEach(Thread::interrupt);
                }
            }
        }
        if (interrupted) {
            Thread.currentThread().interrupt();
            throw Failures.interrupted("the ranks to finish");
        }
        if (!failures.isEmpty() && !exitedWithSuccess) {
            throw unchecked(firstCause());
        }
    }

    /** A peer can report a rank's failure before that rank has finished unwinding. */
    private Throwable firstCause() {
        return failures.stream()
                .filter(failure -> !(failure instanceof PeerFailedException))
                .findFirst()
                .orElse(failures.getFirst());
    }
}
