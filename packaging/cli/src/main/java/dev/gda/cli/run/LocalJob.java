package dev.gda.cli.run;

import dev.gda.api.GdaException;
import dev.gda.api.Setting;
import dev.gda.api.Settings;
import dev.gda.api.concurrent.Waiter;
import dev.gda.job.Rendezvous;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.TimeUnit;
import java.util.function.BooleanSupplier;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/** One run of a program as processes on this host: starts them, passes on their output, and sees that all end. */
public final class LocalJob {
    /** Longer than a survivor takes to notice a dead peer, so that it can report and clean up. */
    public static final Duration DEFAULT_GRACE = Duration.ofSeconds(3);

    public static final Setting<Duration> GRACE = Setting.duration("grace", DEFAULT_GRACE);

    public static final Duration KEEP_GOING = Duration.ofNanos(Long.MAX_VALUE);

    /** The status of a job that was stopped because nobody reads its output any more. */
    public static final int BROKEN_PIPE_STATUS = 141;

    private static final Duration TIME_FOR_SHUTDOWN_HOOKS = Duration.ofSeconds(2);
    private static final Duration TIME_TO_DIE = Duration.ofSeconds(10);
    private static final int MOST_RANKS = 4096;

    // A rank costs the launcher up to three pipes and a socket; starting one takes a few more for a moment.
    private static final int DESCRIPTORS_PER_RANK = 4;
    private static final int SPARE_DESCRIPTORS = 48;

    private final int size;
    private final Settings settings;
    private final Duration grace;
    private final LineSink out;
    private final LineSink err;
    private final List<RankProcess> ranks = new ArrayList<>();
    private final CountDownLatch finished = new CountDownLatch(1);

    // Guarded by this.
    private final List<RankProcess> failed = new ArrayList<>();
    private final List<RankProcess> succeeded = new ArrayList<>();
    private int running;
    private boolean signalled;
    private boolean stopping;
    private @Nullable IOException outputFailure;

    /** {@code grace} is how long the others may go on after a rank has failed. */
    public LocalJob(int size, Settings settings, Duration grace, LineSink out, LineSink err) {
        this.size = size;
        this.settings = settings;
        this.grace = grace;
        this.out = out;
        this.err = err;
    }

    /** Reads the option {@code -n}. */
    public static int parseSize(String text, int least) {
        return Setting.integer("n", least, least, MOST_RANKS).parse(text, "-n");
    }

    /** Runs the job to its end, and returns the exit status. */
    public int run(Program program) throws IOException, InterruptedException {
        requireDescriptors();
        Thread hook = new Thread(this::onSignal, "stop-ranks");
        Runtime.getRuntime().addShutdownHook(hook);
        try (Rendezvous rendezvous = Rendezvous.open(size, settings)) {
            int stopped;
            try {
                List<String> command = program.command(settings);
                for (int rank = 0; rank < size && !mustStop(); rank++) {
                    start(rank, command, rendezvous);
                }
                await(KEEP_GOING, () -> mustStop() || !failed.isEmpty());
                await(grace, this::mustStop);
            } finally {
                stopped = stopTheRest();
            }
            for (RankProcess rank : ranks) {
                rank.drainOutput();
            }
            return report(stopped);
        } finally {
            finished.countDown();
            try {
                Runtime.getRuntime().removeShutdownHook(hook);
            } catch (IllegalStateException exiting) {
                // The JVM is about to end with the signal's status; returning would race it with another.
                Thread.sleep(TIME_TO_DIE);
            }
        }
    }

    /** Checked beforehand, because a JVM that has run out cannot even load the classes that would report it. */
    private void requireDescriptors() throws IOException {
        long needed = SPARE_DESCRIPTORS + (long) DESCRIPTORS_PER_RANK * size;
        try (Stream<Path> open = Files.list(Path.of("/proc/self/fd"))) {
            needed += open.count();
        }
        Matcher limit =
                Pattern.compile("Max open files +(\\d+)").matcher(Files.readString(Path.of("/proc/self/limits")));
        if (limit.find() && Long.parseLong(limit.group(1)) < needed) {
            throw new GdaException(
                    "Starting " + size + " ranks takes " + needed + " file descriptors, and the limit is "
                            + limit.group(1) + ". Raise it with 'ulimit -n', or start fewer ranks.");
        }
    }

    private void start(int number, List<String> command, Rendezvous rendezvous) throws IOException {
        Map<String, String> variables = new HashMap<>(settings.environment());
        variables.putAll(rendezvous.environment(number));
        RankProcess rank = new RankProcess(number, command, variables);
        ranks.add(rank);
        synchronized (this) {
            running++;
        }
        rank.passOutput(out, err, size == 1, this::onOutputFailure);
        Thread.ofPlatform().daemon().name("wait-" + number).start(() -> {
            try {
                // Record the exit first, since telling the other ranks makes them fail too.
                onExit(rank, rank.process().waitFor());
                rendezvous.rankEnded(number);
            } catch (InterruptedException e) {
                Thread.currentThread().interrupt();
            }
        });
    }

    /** Returns how many ranks had to be stopped. */
    private int stopTheRest() throws InterruptedException {
        int left;
        synchronized (this) {
            stopping = true;
            left = running;
        }
        if (left > 0) {
            ranks.forEach(rank -> rank.stop(false));
            await(TIME_FOR_SHUTDOWN_HOOKS, () -> false);
            ranks.forEach(rank -> rank.stop(true));
            await(TIME_TO_DIE, () -> false);
        }
        return left;
    }

    private synchronized int report(int stopped) throws IOException {
        if (signalled) {
            err.println("gda: interrupted; all ranks are stopped.");
            return 1;
        }
        if (outputFailure != null) {
            if ("Broken pipe".equals(outputFailure.getMessage())) {
                return BROKEN_PIPE_STATUS;
            }
            throw new GdaException(
                    "Cannot write the ranks' output: " + outputFailure.getMessage() + ".", outputFailure);
        }
        if (failed.isEmpty()) {
            return 0;
        }
        // A rank's peers can learn of its failure, and exit, before it has exited itself.
        RankProcess first = failed.stream()
                .min(Comparator.comparing(RankProcess::followedAnother).thenComparing(rank -> !rank.wasKilled()))
                .orElseThrow();
        if (stopped > 0) {
            err.println("gda: stopped " + (stopped == 1 ? "1 rank that was" : stopped + " ranks that were")
                    + " still running.");
        }
        int lost = first.lostPeer();
        boolean leftEarly = lost >= 0 && lost < ranks.size() && succeeded.contains(ranks.get(lost));
        err.println("gda: " + (leftEarly ? "rank " + lost + " exited without closing its job, so " : "")
                + first.describeFailure());
        return first.process().exitValue();
    }

    /** Waits until no rank runs, or {@code enough} holds, or the time is up. */
    private synchronized void await(Duration limit, BooleanSupplier enough) throws InterruptedException {
        long start = System.nanoTime();
        for (long left = Waiter.nanos(limit);
                left > 0 && running > 0 && !enough.getAsBoolean();
                left = Waiter.nanos(limit) - (System.nanoTime() - start)) {
            TimeUnit.NANOSECONDS.timedWait(this, left);
        }
    }

    private synchronized boolean mustStop() {
        return signalled || outputFailure != null;
    }

    private synchronized void onExit(RankProcess rank, int status) {
        running--;
        if (status != 0 && !stopping) {
            failed.add(rank);
        } else if (status == 0) {
            succeeded.add(rank);
        }
        notifyAll();
    }

    private synchronized void onOutputFailure(IOException failure) {
        outputFailure = failure;
        notifyAll();
    }

    private void onSignal() {
        // On a thread of its own, as the lock may be held by a write to a reader that has stalled.
        Thread.ofPlatform().daemon().start(() -> {
            synchronized (this) {
                signalled = true;
                notifyAll();
            }
        });
        try {
            var _ = finished.await(TIME_FOR_SHUTDOWN_HOOKS.multipliedBy(2).toMillis(), TimeUnit.MILLISECONDS);
        } catch (InterruptedException e) {
            Thread.currentThread().interrupt();
        }
    }
}
