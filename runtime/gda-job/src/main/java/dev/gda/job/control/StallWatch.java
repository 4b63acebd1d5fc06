package dev.gda.job.control;

import dev.gda.api.Settings;
import dev.gda.api.concurrent.Deadline;
import dev.gda.api.concurrent.WaitWatcher;
import dev.gda.api.concurrent.Waiter;
import dev.gda.api.wire.WireReader;
import dev.gda.api.wire.WireWriter;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.locks.LockSupport;
import java.util.function.Supplier;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;
import org.slf4j.LoggerFactory;

/**
 * Makes one report of a stall for the whole job. A rank whose wait stalls turns to the lowest rank that answers; that
 * one asks every rank what its threads are doing, and logs the result. Waits on memory keep no record of themselves, so
 * a healthy job pays nothing: they describe themselves only while they are being asked. Thread-safe.
 */
public final class StallWatch implements WaitWatcher {
    private static final String REPORT_SERVICE = "stall report";
    private static final String SNAPSHOT_SERVICE = "snapshot";
    private static final int REPORTERS_TRIED = 2;
    private static final int MOST_THREADS = 64;

    // Each limit allows for the step inside it.
    private static final Duration TIME_TO_REPORT = Duration.ofMillis(2500);
    private static final Duration TIME_TO_ANSWER = Duration.ofMillis(1500);
    private static final Duration LONGEST_SNAPSHOT = Duration.ofMillis(700);
    private static final long SNAPSHOT_STEP_NANOS = TimeUnit.MILLISECONDS.toNanos(50);

    private static final long FRESH_NANOS = TimeUnit.SECONDS.toNanos(1);
    private static final long BETWEEN_REPORTS_NANOS = TimeUnit.SECONDS.toNanos(30);

    private final int rank;
    private final int size;
    private final long stallNanos;
    private final Membership membership;
    private final Messenger messenger;
    private final Thread joiner = Thread.currentThread();
    private final Map<Thread, Wait> blocked = new ConcurrentHashMap<>();
    private final List<Supplier<Map<Thread, String>>> lockTables = new CopyOnWriteArrayList<>();
    private final Object snapshotLock = new Object();
    private volatile @Nullable Map<Thread, Wait> answers;
    private volatile @Nullable Long lastLogged;

    // Guarded by this.
    private String verdict = "";
    private long verdictTime;

    /** Ends what {@link #blockedOn} began. */
    interface Blocked extends AutoCloseable {
        @Override
        void close();
    }

    private record Wait(Supplier<String> what, long since) {}

    StallWatch(int rank, int size, Settings settings, Membership membership, Messenger messenger) {
        this.rank = rank;
        this.size = size;
        this.stallNanos = stallNanos(settings);
        this.membership = membership;
        this.messenger = messenger;
        messenger.serve(REPORT_SERVICE, (_, in) -> new WireWriter().putString(report(in.getLong())));
        messenger.serve(SNAPSHOT_SERVICE, (_, in) -> {
            noteLogged(in.getBoolean());
            List<ThreadSnapshot> own = snapshot();
            WireWriter out = new WireWriter().putInt(own.size());
            own.forEach(snapshot -> snapshot.write(out));
            return out;
        });
    }

    static long stallNanos(Settings settings) {
        Duration stall = settings.get(ControlSettings.STALL);
        return stall.isZero() ? Long.MAX_VALUE : Waiter.nanos(stall);
    }

    @Override
    public int rank() {
        return rank;
    }

    @Override
    public long stallNanos() {
        return stallNanos;
    }

    @Override
    public boolean isAsking() {
        Map<Thread, Wait> heard = answers;
        return heard != null && !heard.containsKey(Thread.currentThread());
    }

    @Override
    public void waiting(String what, long waitedNanos) {
        Map<Thread, Wait> heard = answers;
        if (heard != null) {
            heard.put(Thread.currentThread(), new Wait(() -> what, System.nanoTime() - waitedNanos));
        }
    }

    @Override
    public String stalled(String what, long waitedNanos) {
        try (Blocked _ = blockedOn(() -> what, waitedNanos)) {
            return requestReport(what, waitedNanos);
        }
    }

    /** As {@link #stalled}, for a wait that is listed already. */
    String requestReport(String what, long waitedNanos) {
        try {
            List<Integer> reporters = liveRanks().limit(REPORTERS_TRIED).boxed().toList();
            for (int reporter : reporters) {
                if (reporter == rank) {
                    return report(waitedNanos);
                }
                try (var reply = messenger.ask(reporter, REPORT_SERVICE, new WireWriter().putLong(waitedNanos))) {
                    WireReader answer = reply.by(new Deadline(TIME_TO_REPORT));
                    if (answer != null) {
                        return answer.getString();
                    }
                }
            }
            LoggerFactory.getLogger(StallWatch.class)
                    .warn(
                            "Rank {} is waiting for {}, and no answer comes from {}",
                            rank,
                            what,
                            Ranks.describe(reporters));
        } catch (RuntimeException e) {
            // The wait itself sees an interrupt or the job's end, and says so better.
            LoggerFactory.getLogger(StallWatch.class).debug("No report of the stall", e);
        }
        return "";
    }

    /** Lists the calling thread as waiting until the result is closed: for waits that cannot be asked. */
    Blocked blockedOn(Supplier<String> what, long waitedNanos) {
        Thread thread = Thread.currentThread();
        Wait wait = new Wait(what, System.nanoTime() - waitedNanos);
        blocked.putIfAbsent(thread, wait);
        return () -> blocked.remove(thread, wait);
    }

    /** Has reports name the locks that threads hold, until the result is run. {@code held} must not wait. */
    public Runnable reportLocks(Supplier<Map<Thread, String>> held) {
        lockTables.add(held);
        return () -> lockTables.remove(held);
    }

    /** Looks at all ranks, logs the report unless the last one covered this wait or is recent, and returns the verdict. */
    private synchronized String report(long waitedNanos) {
        Long last = lastLogged;
        long now = System.nanoTime();
        boolean log = last == null || now - last > Math.max(waitedNanos, Math.min(stallNanos, BETWEEN_REPORTS_NANOS));
        if (log || verdict.isEmpty() || now - verdictTime > FRESH_NANOS) {
            StallReport report = new StallReport(snapshotAllRanks(log));
            verdict = report.verdict();
            verdictTime = System.nanoTime();
            noteLogged(log);
            if (log) {
                LoggerFactory.getLogger(StallWatch.class).warn("{}", report.text());
            }
        }
        return verdict;
    }

    /** Every rank notes it, so that there is no second report when the first reporter has gone. */
    private void noteLogged(boolean logged) {
        if (logged) {
            lastLogged = System.nanoTime();
        }
    }

    private List<ThreadSnapshot> snapshotAllRanks(boolean toLog) {
        Deadline deadline = new Deadline(TIME_TO_ANSWER);
        Map<Integer, Messenger.Reply> replies = new TreeMap<>();
        List<ThreadSnapshot> all = new ArrayList<>();
        try {
            liveRanks()
                    .filter(peer -> peer != rank)
                    .forEach(peer -> replies.put(
                            peer, messenger.ask(peer, SNAPSHOT_SERVICE, new WireWriter().putBoolean(toLog))));
            all.addAll(snapshot());
            replies.forEach((peer, reply) -> {
                // A lower rank has had its time already, or this one would not be reporting.
                WireReader in = reply.by(peer < rank ? new Deadline(Duration.ofNanos(1)) : deadline);
                if (in == null) {
                    all.add(ThreadSnapshot.silent(peer));
                    return;
                }
                for (int count = in.getInt(0, 2 * MOST_THREADS + 1); count > 0; count--) {
                    all.add(ThreadSnapshot.read(peer, in));
                }
            });
        } finally {
            replies.values().forEach(Messenger.Reply::close);
        }
        all.sort(Comparator.comparingInt(ThreadSnapshot::rank));
        return all;
    }

    /** Returns this rank's waiting threads; and whatever they do, those with a lock and the one that joined the job. */
    private List<ThreadSnapshot> snapshot() {
        Map<Thread, Wait> waits = askWaiters();
        Map<Thread, String> locks = new HashMap<>();
        lockTables.forEach(table -> locks.putAll(table.get()));
        List<ThreadSnapshot> own = new ArrayList<>();
        Stream.concat(Stream.of(joiner), locks.keySet().stream().limit(MOST_THREADS))
                .distinct()
                .filter(thread -> !waits.containsKey(thread))
                .forEach(thread -> own.add(ThreadSnapshot.elsewhere(rank, thread, thread.equals(joiner))
                        .holding(locks.get(thread))));
        long now = System.nanoTime();
        waits.entrySet().stream()
                .sorted(Comparator.comparingLong(entry -> entry.getValue().since() - now))
                .limit(MOST_THREADS)
                .forEach(entry -> own.add(ThreadSnapshot.waiting(
                                rank,
                                entry.getKey(),
                                entry.getValue().what().get(),
                                now - entry.getValue().since(),
                                membership.isClosing(rank))
                        .holding(locks.get(entry.getKey()))));
        return own;
    }

    private Map<Thread, Wait> askWaiters() {
        synchronized (snapshotLock) {
            Map<Thread, Wait> heard = new ConcurrentHashMap<>();
            answers = heard;
            Deadline deadline = new Deadline(LONGEST_SNAPSHOT);
            Map<Thread, Wait> waits = new HashMap<>();
            // On a busy host a waiter may need a while to get a turn.
            do {
                LockSupport.parkNanos(SNAPSHOT_STEP_NANOS);
                waits.putAll(heard);
                waits.putAll(blocked);
            } while (!waits.containsKey(joiner) && ThreadSnapshot.isInLibrary(joiner) && !deadline.hasPassed());
            answers = null;
            return waits;
        }
    }

    private IntStream liveRanks() {
        return IntStream.range(0, size).filter(peer -> peer == rank || !membership.hasFailed(peer));
    }
}
