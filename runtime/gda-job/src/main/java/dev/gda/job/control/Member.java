package dev.gda.job.control;

import dev.gda.api.GdaException;
import dev.gda.api.GdaTimeoutException;
import dev.gda.api.PeerFailedException;
import dev.gda.api.Setting;
import dev.gda.api.Settings;
import dev.gda.api.concurrent.Deadline;
import dev.gda.api.concurrent.WaitWatcher;
import dev.gda.api.concurrent.Waiter;
import dev.gda.api.wire.WireWriter;
import dev.gda.job.Group;
import dev.gda.job.Job;
import dev.gda.job.JobCounters;
import dev.gda.job.launch.Launch;
import dev.gda.link.HostIdentity;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.concurrent.locks.LockSupport;
import java.util.function.Consumer;
import java.util.function.IntConsumer;
import java.util.function.Supplier;
import java.util.stream.IntStream;
import org.jspecify.annotations.Nullable;

/** One rank of a {@link Job}. */
public final class Member implements Job {
    /** Once a rank has closed and all the others have been waiting this long, the job counts as deadlocked. */
    public static final Setting<Duration> DEADLOCK = Setting.duration("deadlock", Duration.ofSeconds(3));

    static final String STALL_SERVICE = "stall";

    private static final String EXIT_SERVICE = "exit";

    // Lets the order reach all ranks before any of them sees another vanish.
    private static final long EXIT_DELAY_NANOS = TimeUnit.MILLISECONDS.toNanos(300);

    private static final long DEADLOCK_CHECK_NANOS = TimeUnit.MILLISECONDS.toNanos(500);
    private static final Mailbox.Key NO_LETTER = new Mailbox.Key(-1, 0, 0);

    private final int rank;
    private final int size;
    private final Settings settings;
    private final Duration deadlockAfter;
    private final List<Waiter> waiters = new CopyOnWriteArrayList<>();
    private final List<Supplier<JobCounters>> counted = new CopyOnWriteArrayList<>();
    private final MemoryBudget memory = new MemoryBudget();
    private final Membership membership;
    private final Messenger messenger;
    private final Map<List<Integer>, Integer> groupsMade = new HashMap<>();
    private final AtomicBoolean closed = new AtomicBoolean();
    private final MeshGroup world;
    private final @Nullable IntConsumer threadExit;
    private List<String> hosts;

    private Member(int rank, int size, Settings settings, @Nullable IntConsumer threadExit) {
        this.threadExit = threadExit;
        this.rank = rank;
        this.size = size;
        this.settings = settings;
        this.deadlockAfter = settings.get(DEADLOCK);
        this.hosts = List.of(HostIdentity.of(settings));
        this.membership = new Membership(size);
        this.messenger = new Messenger(rank, size, settings, membership);
        messenger.serve(
                STALL_SERVICE,
                (_, _) -> new WireWriter().putLong(stalledNanos()).toBytes());
        messenger.serve(EXIT_SERVICE, (_, in) -> {
            int status = in.getInt();
            membership.ignoreFailures();
            Thread.ofPlatform().name("gda-exit").start(() -> exitProcess(status));
            return new byte[0];
        });
        this.world = newGroup(IntStream.range(0, size).boxed().toList());
    }

    /** Joins the launch's job, or makes a job of one if there is no launch. */
    public static Member join(@Nullable Launch launch, Settings settings) {
        return join(launch, settings, null);
    }

    /** A rank that is a thread gives {@code threadExit}, which takes the place of ending the process. */
    static Member join(@Nullable Launch launch, Settings settings, @Nullable IntConsumer threadExit) {
        if (launch == null || launch.size() == 1) {
            return new Member(0, 1, settings, threadExit);
        }
        Member member = new Member(launch.rank(), launch.size(), settings, threadExit);
        try (RendezvousServer server = host(launch, settings)) {
            Launch ready =
                    server == null ? launch : launch.opened(server.address().getPort());
            Mesh mesh = member.messenger.openMesh(launch, settings);
            String host = member.hosts.getFirst();
            Roster roster =
                    RendezvousClient.join(ready, settings, local -> new Roster.Contact(host, mesh.listen(local)));
            member.hosts = roster.contacts().stream().map(Roster.Contact::host).toList();
            mesh.start(roster);
            // After this every rank has its roster, and the rendezvous can go.
            member.world.exchange("join", new byte[0], settings.get(Settings.STARTUP));
            return member;
        } catch (RuntimeException e) {
            member.abort("it could not join: " + e.getMessage());
            member.close();
            throw e;
        }
    }

    private static @Nullable RendezvousServer host(Launch launch, Settings settings) {
        Launch.Hosting hosting = launch.hosting();
        return hosting == null
                ? null
                : new RendezvousServer(
                        launch.size(), launch.secret(), hosting.listenAt(), settings.get(Settings.LIVENESS));
    }

    @Override
    public int rank() {
        return rank;
    }

    @Override
    public int size() {
        return size;
    }

    @Override
    public Settings settings() {
        return settings;
    }

    @Override
    public String host(int ofRank) {
        return hosts.get(Objects.checkIndex(ofRank, size));
    }

    @Override
    public Group world() {
        return world;
    }

    @Override
    public Group group(int... ranks) {
        List<Integer> members = IntStream.of(ranks).boxed().toList();
        if (!members.contains(rank)
                || members.stream().distinct().filter(r -> r >= 0 && r < size).count() != members.size()) {
            throw new IllegalArgumentException("A group takes distinct ranks from 0 to " + (size - 1)
                    + ", and its caller's (" + rank + ") among them, not " + members);
        }
        return newGroup(members);
    }

    @Override
    public List<PeerFailedException> failures() {
        return membership.failures();
    }

    @Override
    public JobCounters counters() {
        List<JobCounters> parts = counted.stream().map(Supplier::get).toList();
        return new Counted(
                parts.stream()
                        .flatMap(part -> part.queuePairs().stream())
                        .sorted(Comparator.comparingInt(JobCounters.ToPeer::peer))
                        .toList(),
                parts.stream().flatMap(part -> part.proxies().stream()).toList());
    }

    /** Includes {@code part} in {@link #counters} until the returned action is run. */
    public Runnable count(Supplier<JobCounters> part) {
        counted.add(part);
        return () -> counted.remove(part);
    }

    @Override
    public void abort(String reason) {
        declareFailed(rank, "Rank " + rank + " failed: " + reason);
    }

    @Override
    public void exit(int status) {
        if (threadExit != null) {
            threadExit.accept(status);
            abort("it ended the job with status " + status);
            throw new GdaException("Rank " + rank + " ended the job with status " + status);
        }
        membership.ignoreFailures();
        for (int peer = 0; peer < size; peer++) {
            if (peer != rank) {
                messenger.tell(peer, EXIT_SERVICE, new WireWriter().putInt(status));
            }
        }
        exitProcess(status);
    }

    @SuppressWarnings("SystemExitOutsideMain")
    private void exitProcess(int status) {
        for (Deadline delay = new Deadline(Duration.ofNanos(EXIT_DELAY_NANOS)); size > 1 && !delay.hasPassed(); ) {
            LockSupport.parkNanos(delay.remainingNanos());
        }
        System.exit(status);
    }

    /** Tells all ranks that {@code failed} is not to be waited for. */
    public void declareFailed(int failed, String message) {
        membership.fail(failed, message);
        messenger.spread();
    }

    /** Tells {@code watcher} of each failure, past ones first, until the returned action is run. It must not wait. */
    public Runnable watch(Consumer<PeerFailedException> watcher) {
        return membership.watch(watcher);
    }

    /** Returns whether a rank has called close, after which it takes part in nothing. */
    public boolean isClosing(int ofRank) {
        return membership.isClosing(ofRank);
    }

    /** Counts the waits of {@code waiter} when a closing rank looks for deadlock, until the returned action is run. */
    public Runnable watchForStalls(Waiter waiter) {
        waiters.add(waiter);
        return () -> waiters.remove(waiter);
    }

    /** Has stall reports name the locks that threads hold, until the returned action is run. */
    public Runnable reportLocks(Supplier<Map<Thread, String>> held) {
        return messenger.stalls().reportLocks(held);
    }

    public WaitWatcher waitWatcher() {
        return messenger.stalls();
    }

    public MemoryBudget memory() {
        return memory;
    }

    public Messenger messenger() {
        return messenger;
    }

    @Override
    public void close() {
        if (closed.getAndSet(true)) {
            return;
        }
        try (var _ = messenger.stalls().blockedOn(this::describeClose, 0)) {
            membership.markClosing(rank);
            messenger.spread();
            awaitOthers();
        } finally {
            if (!membership.allDone()) {
                declareFailed(rank, "Rank " + rank + " left the job before the others had finished");
            }
            messenger.close();
        }
    }

    /** Peers may still be using this rank's memory, so it stays until all close, unless it has failed itself. */
    private void awaitOthers() {
        Deadline deadline = new Deadline(settings.get(Settings.TIMEOUT));
        long lastCheck = 0;
        while (!Thread.currentThread().isInterrupted()) {
            long stirs = messenger.mailbox().stirs();
            if (membership.allDone() || membership.hasFailed(rank)) {
                return;
            }
            if (deadline.hasPassed()) {
                throw new GdaTimeoutException("Rank " + rank + " timed out after " + deadline + " waiting for "
                        + describeClose() + "." + messenger.stalled(describeClose(), deadline, true)
                        + " If that is merely slow, raise GDA_TIMEOUT.");
            }
            try {
                if (deadline.elapsedNanos() - lastCheck >= DEADLOCK_CHECK_NANOS) {
                    lastCheck = deadline.elapsedNanos();
                    breakDeadlock(deadline);
                }
                messenger
                        .mailbox()
                        .take(NO_LETTER, stirs, Math.min(DEADLOCK_CHECK_NANOS, deadline.remainingNanos()), "close");
            } catch (GdaException interruptedOrFailed) {
                // The loop's own tests see either.
            }
        }
    }

    /** If this rank closed because of an exception, peers may be waiting for a signal that it will never send. */
    private void breakDeadlock(Deadline deadline) {
        List<Integer> closing = membership.closingRanks().stream()
                .filter(peer -> !membership.hasFailed(peer))
                .toList();
        List<Integer> open = openRanks();
        if (deadlockAfter.isZero() || closing.indexOf(rank) != 0 || open.isEmpty()) {
            return;
        }
        for (int peer : open) {
            if (messenger.request(peer, STALL_SERVICE, new WireWriter()).getLong() < Waiter.nanos(deadlockAfter)) {
                return;
            }
        }
        messenger.stalled(describeClose(), deadline, false);
        declareFailed(
                rank,
                "Deadlock: " + Ranks.describe(closing) + " closed, perhaps because of an exception, and all"
                        + " the others are waiting. If another thread would have ended the wait, raise GDA_DEADLOCK.");
    }

    private String describeClose() {
        return Ranks.describe(openRanks()) + " to close";
    }

    private long stalledNanos() {
        return waiters.stream().mapToLong(Waiter::stalledNanos).max().orElse(0);
    }

    private List<Integer> openRanks() {
        List<Integer> open = new ArrayList<>();
        for (int peer = 0; peer < size; peer++) {
            if (!membership.isClosing(peer) && !membership.hasFailed(peer)) {
                open.add(peer);
            }
        }
        return open;
    }

    private synchronized MeshGroup newGroup(List<Integer> members) {
        return new MeshGroup(this, members, groupsMade.merge(members, 1, Integer::sum));
    }
}
