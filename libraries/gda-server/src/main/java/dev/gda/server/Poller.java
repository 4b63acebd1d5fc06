package dev.gda.server;

import dev.gda.api.CompletionHandler;
import dev.gda.api.Device;
import dev.gda.api.GdaException;
import dev.gda.api.MessageHandler;
import dev.gda.api.QueuePair;
import dev.gda.api.Settings;
import dev.gda.api.concurrent.Waiter;
import dev.gda.api.failure.Cleanup;
import dev.gda.api.os.MappedFiles;
import dev.gda.api.os.Threads;
import java.time.Duration;
import java.util.ArrayList;
import java.util.HashSet;
import java.util.List;
import java.util.Queue;
import java.util.Set;
import java.util.concurrent.ConcurrentLinkedQueue;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.locks.LockSupport;
import java.util.function.Consumer;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * One thread that serves any number of queue pairs. It looks only at those that have posts outstanding, and with none it
 * sleeps until a post wakes it. Handlers and the callbacks of futures run on it, so they must not block. Thread-safe.
 */
public final class Poller implements AutoCloseable {
    private static final Logger LOG = LoggerFactory.getLogger(Poller.class);
    private static final long QUIET_NANOS = TimeUnit.MILLISECONDS.toNanos(50);
    private static final long LISTENING_NAP_NANOS = TimeUnit.MILLISECONDS.toNanos(10);

    private final Waiter waiter = new Waiter(Duration.ZERO);
    private final Duration timeout;
    private final Set<Polled> members = new HashSet<>();
    private final Queue<Polled> arrivals = new ConcurrentLinkedQueue<>();
    private final List<Polled> active = new ArrayList<>();
    private final Thread thread;
    private volatile boolean closed;

    private Poller(Settings settings) {
        timeout = settings.get(Settings.TIMEOUT);
        thread = Threads.startDaemon("gda-poller", this::run);
    }

    /** Starts the thread. {@link Settings#TIMEOUT} limits how long futures wait without any of them ending. */
    public static Poller start(Settings settings) {
        return new Poller(settings);
    }

    /** Takes over a connected queue pair of {@code device}, to post on it with futures. */
    public AsyncQueuePair futures(Device device, QueuePair queuePair) {
        return futures(device, queuePair, "a peer of " + device.name(), _ -> {});
    }

    /** Takes over a connected queue pair, on which the caller posts with tags and nothing allocates. */
    public Watch watch(QueuePair queuePair, CompletionHandler completions) {
        return add(new Watch(this, queuePair, completions, null));
    }

    /** As the shorter form, and hands over messages too. After a silence, one may wait 10 ms, or until {@link #wake}. */
    public Watch watch(QueuePair queuePair, CompletionHandler completions, MessageHandler messages) {
        Watch watch = add(new Watch(this, queuePair, completions, messages));
        activate(watch);
        return watch;
    }

    /** Has the poller look at its queue pairs now. */
    public void wake() {
        LockSupport.unpark(thread);
    }

    /** Closes the queue pairs, which ends all their posts, and then the thread. */
    @Override
    public void close() {
        List<Polled> left;
        synchronized (members) {
            closed = true;
            left = List.copyOf(members);
        }
        Cleanup cleanup = new Cleanup();
        left.forEach(member -> cleanup.run(member::close));
        wake();
        Threads.join(thread);
        cleanup.finish();
    }

    AsyncQueuePair futures(Device device, QueuePair queuePair, String peer, Consumer<GdaException> onFailure) {
        return new AsyncQueuePair(add(new Pipeline(this, device, queuePair, peer, timeout, onFailure)));
    }

    void activate(Polled member) {
        if (!member.listed.get() && member.listed.compareAndSet(false, true)) {
            arrivals.add(member);
        }
        if (!isCurrentThread()) {
            wake();
        }
    }

    boolean isCurrentThread() {
        return Thread.currentThread().equals(thread);
    }

    void forget(Polled member) {
        synchronized (members) {
            members.remove(member);
        }
    }

    private <P extends Polled> P add(P member) {
        synchronized (members) {
            if (closed) {
                throw new IllegalStateException("This poller is closed");
            }
            members.add(member);
        }
        return member;
    }

    private void run() {
        long wait = Waiter.BEGIN;
        long lastWork = System.nanoTime();
        while (!closed) {
            for (Polled member = arrivals.poll(); member != null; member = arrivals.poll()) {
                active.add(member);
            }
            if (stepAll() > 0) {
                wait = Waiter.BEGIN;
                lastWork = System.nanoTime();
                continue;
            }
            boolean expecting = dropIdle();
            // A callback's interrupt would turn each sleep into a spin.
            Thread.interrupted();
            if (expecting || (!active.isEmpty() && System.nanoTime() - lastWork < QUIET_NANOS)) {
                wait = waiter.pause(wait);
                wait = Waiter.needsReport(wait) ? Waiter.BEGIN : wait;
            } else if (arrivals.isEmpty() && !closed) {
                sleep();
                wait = Waiter.BEGIN;
            }
        }
    }

    private void sleep() {
        if (active.isEmpty()) {
            LockSupport.park();
        } else {
            LockSupport.parkNanos(LISTENING_NAP_NANOS);
        }
    }

    private int stepAll() {
        int work = 0;
        int next = 0;
        do {
            try {
                while (next < active.size()) {
                    work += active.get(next++).step();
                }
                MappedFiles.raiseFault(); // or a handler's fault would end the thread at some later point
            } catch (RuntimeException | Error e) {
                LOG.error("A handler failed; the poller carries on", e);
            }
        } while (next < active.size());
        return work;
    }

    /** Returns whether any of those that stay has posts outstanding. */
    private boolean dropIdle() {
        boolean expecting = false;
        for (int i = active.size() - 1; i >= 0; i--) {
            Polled member = active.get(i);
            if (member.isExpecting()) {
                expecting = true;
            } else if (!member.isListening()) {
                active.set(i, active.getLast());
                active.removeLast();
                member.listed.set(false);
                // A post that came just now saw it still listed.
                if (member.isExpecting()) {
                    activate(member);
                }
            }
        }
        return expecting;
    }
}
