package dev.gda.server.poll;

import dev.gda.api.Progress;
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
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** A poller's thread: it steps through the queue pairs that have posts outstanding, and sleeps when none has. */
public final class PollLoop {
    private static final Logger LOG = LoggerFactory.getLogger("dev.gda.server.Poller");
    private static final ThreadLocal<Boolean> IS_POLLER = ThreadLocal.withInitial(() -> false);
    private static final long QUIET_NANOS = TimeUnit.MILLISECONDS.toNanos(50);
    private static final long LISTENING_NAP_NANOS = TimeUnit.MILLISECONDS.toNanos(10);

    private final Waiter waiter = new Waiter(Duration.ZERO, new Members());
    private final Set<Polled> members = new HashSet<>();
    private final Queue<Polled> arrivals = new ConcurrentLinkedQueue<>();
    private final List<Polled> active = new ArrayList<>();
    private final Thread thread;
    private volatile long awakeUntil = System.nanoTime();
    private volatile boolean closed;

    public PollLoop() {
        thread = Threads.startDaemon("gda-poller", this::run);
    }

    /** Notes that this thread serves many connections, as a poller does. */
    public static void enterPoller() {
        IS_POLLER.set(true);
    }

    /** Tells whether this thread is any poller's, and so must not wait. */
    public static boolean isOnPoller() {
        return IS_POLLER.get();
    }

    /** Has the poller look at its queue pairs now. */
    public void wake() {
        LockSupport.unpark(thread);
    }

    /** Keeps the thread from sleeping for so long, for posts that follow each other more quickly than it wakes. */
    public void stayAwake(long nanos) {
        awakeUntil = System.nanoTime() + nanos;
    }

    /** Closes the queue pairs, which ends all their posts, and then the thread. */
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

    public void activate(Polled member) {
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

    public void forget(Polled member) {
        synchronized (members) {
            members.remove(member);
        }
    }

    public <P extends Polled> P add(P member) {
        synchronized (members) {
            if (closed) {
                throw new IllegalStateException("This poller is closed");
            }
            members.add(member);
        }
        return member;
    }

    private void run() {
        enterPoller();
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
            if (expecting
                    || System.nanoTime() - awakeUntil < 0
                    || (!active.isEmpty() && System.nanoTime() - lastWork < QUIET_NANOS)) {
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

    private final class Members implements Progress {
        /** Each step does. */
        @Override
        public void poll() {}

        @Override
        public boolean rest() {
            return active.stream().allMatch(Polled::rest);
        }
    }
}
