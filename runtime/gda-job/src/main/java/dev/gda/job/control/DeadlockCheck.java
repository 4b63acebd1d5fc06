package dev.gda.job.control;

import dev.gda.api.GdaException;
import dev.gda.api.Settings;
import dev.gda.api.concurrent.Deadline;
import dev.gda.api.concurrent.Waiter;
import dev.gda.api.wire.WireReader;
import dev.gda.api.wire.WireWriter;
import java.time.Duration;
import java.util.List;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.Future;
import java.util.concurrent.ScheduledThreadPoolExecutor;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.function.LongSupplier;

/**
 * Ends the deadlock that an exception causes when it takes one rank into a collective {@code close} while the others
 * wait for something that it will never send. A close cannot see the exception, so the closing rank asks its peers, and
 * fails if all of them stay in one wait on memory for {@code GDA_DEADLOCK}. Thread-safe.
 */
public final class DeadlockCheck implements AutoCloseable {
    static final String SERVICE = "deadlock";

    private static final long SHORTEST_PERIOD_NANOS = TimeUnit.MILLISECONDS.toNanos(50);
    private static final long LONGEST_PERIOD_NANOS = TimeUnit.MILLISECONDS.toNanos(250);
    private static final Duration TIME_TO_ANSWER = Duration.ofSeconds(5);

    private final int rank;
    private final long limitNanos;
    private final long periodNanos;
    private final Membership membership;
    private final Messenger messenger;
    private final Map<String, Scope> scopes = new ConcurrentHashMap<>();
    private final ScheduledThreadPoolExecutor timer;

    /** Ends what {@link Scope#closing} began. */
    public interface Watch extends AutoCloseable {
        @Override
        void close();
    }

    DeadlockCheck(int rank, Settings settings, Membership membership, Messenger messenger) {
        this.rank = rank;
        this.limitNanos = Waiter.nanos(settings.get(ControlSettings.DEADLOCK));
        this.periodNanos = Math.clamp(limitNanos / 4, SHORTEST_PERIOD_NANOS, LONGEST_PERIOD_NANOS);
        this.membership = membership;
        this.messenger = messenger;
        this.timer = new ScheduledThreadPoolExecutor(
                1, Thread.ofPlatform().name("gda-deadlock-" + rank).daemon().factory());
        timer.setRemoveOnCancelPolicy(true);
        messenger.serve(SERVICE, (_, in) -> {
            Scope scope = scopes.get(in.getString());
            return new WireWriter()
                    .putBoolean(scope != null && scope.closes.get() > 0)
                    .putLong(scope == null ? 0 : scope.stalledNanos.getAsLong());
        });
    }

    /** Makes the scope that all of {@code ranks} know by this name, for the waits that {@code stalledNanos} times. */
    public Scope scope(String name, List<Integer> ranks, LongSupplier stalledNanos) {
        Scope scope = new Scope(name, ranks, stalledNanos);
        scopes.put(name, scope);
        return scope;
    }

    /** Returns the longest present wait of any scope but {@code except}. */
    long stalledNanos(String except) {
        return scopes.values().stream()
                .filter(scope -> !scope.name.equals(except))
                .mapToLong(scope -> scope.stalledNanos.getAsLong())
                .max()
                .orElse(0);
    }

    @Override
    public void close() {
        timer.shutdownNow();
    }

    /** Some ranks that close things together, and the waits of theirs that such a close can leave hanging. */
    public final class Scope implements AutoCloseable {
        private final String name;
        private final List<Integer> ranks;
        private final LongSupplier stalledNanos;
        private final AtomicInteger closes = new AtomicInteger();

        private Scope(String name, List<Integer> ranks, LongSupplier stalledNanos) {
            this.name = name;
            this.ranks = ranks;
            this.stalledNanos = stalledNanos;
        }

        /** Counts this rank as being in a close until the result is closed. {@code fail} runs on another thread. */
        public Watch closing(Runnable fail) {
            messenger.requireOpen();
            if (limitNanos == 0 || ranks.size() == 1) {
                return () -> {};
            }
            // Rounds are counted and no clock is read, so that time for which the job was stopped does not count.
            AtomicInteger stuckRounds = new AtomicInteger();
            Runnable round = () -> {
                long stuckNanos = stuckRounds.getAndIncrement() * periodNanos;
                if (!othersAreStuck(stuckNanos)) {
                    stuckRounds.set(0);
                } else if (stuckNanos >= limitNanos) {
                    fail.run();
                }
            };
            Future<?> rounds = timer.scheduleWithFixedDelay(round, periodNanos, periodNanos, TimeUnit.NANOSECONDS);
            closes.incrementAndGet();
            return () -> {
                closes.decrementAndGet();
                rounds.cancel(false);
            };
        }

        @Override
        public void close() {
            scopes.remove(name);
        }

        /** The first closing rank does the check. Each asks downwards, so most stop at their neighbour. */
        private boolean othersAreStuck(long nanos) {
            int own = ranks.indexOf(rank);
            boolean any = false;
            for (int step = 1; step < ranks.size(); step++) {
                int peer = ranks.get(Math.floorMod(own - step, ranks.size()));
                if (membership.hasFailed(peer)) {
                    continue;
                }
                try (Messenger.Reply reply = messenger.ask(peer, SERVICE, new WireWriter().putString(name))) {
                    WireReader in = reply.by(new Deadline(TIME_TO_ANSWER));
                    if (in == null) {
                        return false;
                    }
                    boolean closing = in.getBoolean();
                    boolean stuck = in.getLong() > nanos;
                    if (closing ? step <= own : !stuck) {
                        return false;
                    }
                    any |= stuck;
                } catch (GdaException | IllegalStateException jobHasEnded) {
                    return false;
                }
            }
            return any && !membership.hasFailed(rank);
        }
    }
}
