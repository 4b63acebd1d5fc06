package dev.gda.job.control;

import dev.gda.api.GdaException;
import dev.gda.api.GdaTimeoutException;
import dev.gda.api.PeerFailedException;
import dev.gda.api.QueuePairCounters;
import dev.gda.api.Settings;
import dev.gda.api.concurrent.Deadline;
import dev.gda.api.os.Networks;
import dev.gda.api.wire.WireWriter;
import dev.gda.job.launch.Launch;
import dev.gda.link.HostIdentity;
import dev.gda.proxy.ProxyCounters;
import java.net.InetAddress;
import java.time.Duration;
import java.util.List;
import java.util.Objects;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.concurrent.locks.LockSupport;
import java.util.function.BiConsumer;
import java.util.function.Consumer;
import java.util.function.IntConsumer;
import java.util.stream.IntStream;
import org.jspecify.annotations.Nullable;

/** One rank's control plane: its links, what it knows of the others, and how it leaves. Thread-safe. */
public final class Member implements AutoCloseable {
    /** A layer's share of the job's counters. */
    public interface CounterSource {
        void report(BiConsumer<Integer, QueuePairCounters> queuePairToRank, Consumer<ProxyCounters> proxy);
    }

    /** Does nothing. Its answer comes after all messages that the peer sent before. */
    static final String PING_SERVICE = "ping";

    private static final String EXIT_SERVICE = "exit";
    private static final String WHOLE_JOB = "job";

    // Lets the order reach all ranks before any of them sees another vanish.
    private static final Duration EXIT_DELAY = Duration.ofMillis(300);

    public final int rank;
    public final int size;
    public final Settings settings;
    public final Membership membership;
    public final Messenger messenger;
    public final StallWatch stalls;
    public final ControlWaits waits;
    public final DeadlockCheck deadlocks;
    public final MemoryBudget memory = new MemoryBudget();
    public final List<CounterSource> counterSources = new CopyOnWriteArrayList<>();

    private final DeadlockCheck.Scope wholeJob;
    private final AtomicBoolean closed = new AtomicBoolean();
    private final @Nullable IntConsumer threadExit;
    private List<String> hosts;
    private Settings providerSettings;
    private volatile @Nullable CollectiveObserver observer;

    /** A rank that is a thread gives {@code threadExit}, which takes the place of ending the process. */
    Member(int rank, int size, Settings settings, @Nullable IntConsumer threadExit) {
        this.threadExit = threadExit;
        this.rank = rank;
        this.size = size;
        this.settings = settings;
        this.providerSettings = Networks.on(settings, InetAddress.getLoopbackAddress());
        this.hosts = List.of(HostIdentity.of(settings));
        this.membership = new Membership(size);
        this.messenger = new Messenger(rank, membership);
        this.stalls = new StallWatch(rank, size, settings, membership, messenger);
        this.waits = new ControlWaits(rank, settings, membership, messenger, stalls);
        this.deadlocks = new DeadlockCheck(rank, settings, membership, messenger);
        this.wholeJob = deadlocks.scope(WHOLE_JOB, allRanks(), () -> deadlocks.stalledNanos(WHOLE_JOB));
        messenger.serve(PING_SERVICE, (_, _) -> new WireWriter());
        messenger.serve(EXIT_SERVICE, (_, in) -> {
            int status = in.getInt();
            membership.ignoreFailures();
            Thread.ofPlatform().name("gda-exit").start(() -> exitProcess(status));
            return new WireWriter();
        });
    }

    /** Meets the others at the rendezvous, and links up with them. */
    void connect(Launch launch) {
        Mesh mesh = messenger.openMesh(launch, settings);
        String host = hosts.getFirst();
        Roster roster = RendezvousClient.join(launch, settings, local -> new Roster.Contact(host, mesh.listen(local)));
        hosts = roster.contacts().stream().map(Roster.Contact::host).toList();
        providerSettings = roster.settings(rank, settings);
        mesh.start(roster);
    }

    List<Integer> allRanks() {
        return IntStream.range(0, size).boxed().toList();
    }

    public String host(int ofRank) {
        return hosts.get(Objects.checkIndex(ofRank, size));
    }

    /** Returns the settings, with the network on which the ranks met as the one for data. */
    public Settings providerSettings() {
        return providerSettings;
    }

    /** Has {@code given} take part in all later collectives, as it must on every rank. */
    public void observe(CollectiveObserver given) {
        observer = given;
    }

    public @Nullable CollectiveObserver observer() {
        return observer;
    }

    CollectiveObserver.@Nullable Stay enterCollective() {
        CollectiveObserver present = observer;
        return present == null ? null : present.enter();
    }

    public void abort(String reason) {
        declareFailed(rank, "Rank " + rank + " failed: " + reason);
    }

    /** Fails a rank that {@code call} needs and that has closed instead of calling it, and returns what to throw. */
    public PeerFailedException closedEarly(int peer, String call) {
        String message = "Rank " + peer + " closed, perhaps because of an exception, while rank " + rank
                + " was waiting for it in " + call + ". Every rank must make the same collective calls.";
        // A rank that failed and then closed has given a better reason.
        return new PeerFailedException(
                peer, String.valueOf(declareFailed(peer, message).getMessage()));
    }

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

    /** Peers may still be using this rank's memory, so it stays until all close, unless it has failed itself. */
    @Override
    public void close() {
        if (closed.getAndSet(true)) {
            return;
        }
        long start = System.nanoTime();
        try (var _ = enterCollective();
                var _ = wholeJob.closing(() -> breakDeadlock(System.nanoTime() - start))) {
            membership.markClosing(rank);
            messenger.gossip();
            waits.await(
                    this::describeClose,
                    settings.get(Settings.TIMEOUT),
                    Long.MAX_VALUE, // to finish long before the others is no stall
                    () -> membership.allDone() || membership.hasFailed(rank));
        } catch (GdaException e) {
            if (e instanceof GdaTimeoutException || !Thread.currentThread().isInterrupted()) {
                throw e;
            }
        } finally {
            if (!membership.allDone()) {
                declareFailed(rank, "Rank " + rank + " left the job before the others had finished");
            }
            deadlocks.close();
            if (observer != null) {
                observer.stop();
            }
            messenger.close();
        }
    }

    private PeerFailedException declareFailed(int failed, String message) {
        PeerFailedException standing = membership.fail(failed, message);
        messenger.gossip();
        return standing;
    }

    @SuppressWarnings("SystemExitOutsideMain")
    private void exitProcess(int status) {
        for (Deadline delay = new Deadline(EXIT_DELAY); size > 1 && !delay.hasPassed(); ) {
            LockSupport.parkNanos(delay.nextSleepNanos());
        }
        System.exit(status);
    }

    private void breakDeadlock(long waitedNanos) {
        waits.stalled(describeClose(), waitedNanos, false);
        declareFailed(
                rank,
                "Deadlock: " + Ranks.describe(membership.liveRanks(true)) + " closed, perhaps because of an exception,"
                        + " and all the others are waiting. If another thread would have ended the wait, raise"
                        + " GDA_DEADLOCK.");
    }

    private String describeClose() {
        return Ranks.describe(membership.liveRanks(false)) + " to close";
    }
}
