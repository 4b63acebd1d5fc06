package dev.gda.sim.nic;

import dev.gda.api.concurrent.Waiter;
import dev.gda.api.os.Arenas;
import dev.gda.api.os.Libc;
import dev.gda.api.os.Threads;
import java.lang.foreign.Arena;
import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.Map;
import java.util.UUID;
import java.util.concurrent.locks.ReentrantLock;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;

/**
 * The thread that is a NIC. It holds the lock for one bounded cycle of work at a time, and everything that changes the
 * NIC takes the same lock. So once a deregistration or a halt has returned, the NIC touches that memory no more.
 *
 * <p>The NICs that keep time share one thread for each rail. That takes fewer cores, and their packets need no socket.
 */
final class NicThread {
    private static final int PR_SET_TIMERSLACK = 29;
    private static final int TIMER_SLACK_NANOS = 5_000;
    private static final int SPINS_PER_POLL = 64;

    /** Its monitor also guards the count of each thread's users. */
    private static final Map<Integer, NicThread> RAILS = new HashMap<>();

    private final ReentrantLock lock = new ReentrantLock(true);
    private final Map<Long, Task> queuePairs = new LinkedHashMap<>();
    private final PollCycle cycle;
    private final boolean timed;
    private final Arena arena;
    private final UUID port = UUID.randomUUID();
    private final Sockets sockets;
    private final SocketPoller poller;
    private final Listener listener;
    private final Listener.Acceptor acceptor = this::accept;
    private final Thread thread;
    private int users = 1;
    private boolean closed;

    /** A queue pair, as the thread serves it. Its methods run with the lock held. */
    interface Task {
        long token();

        /** Takes the one connection that a queue pair ever gets, or returns false. */
        boolean accept(int socket, long caller, PollCycle cycle);

        void step(PollCycle cycle, SocketPoller poller);
    }

    private NicThread(String name, boolean timed, Arena arena, SocketPoller poller) {
        this.timed = timed;
        this.cycle = new PollCycle(timed);
        this.arena = arena;
        this.poller = poller;
        this.sockets = new Sockets(arena);
        this.listener = new Listener(sockets, port, arena);
        this.thread = Threads.startDaemon(name, this::work);
    }

    @SuppressWarnings("MustBeClosedChecker") // close closes the arena
    static NicThread start(String name, boolean timed) {
        Arena arena = Arena.ofShared();
        SocketPoller poller = null;
        try {
            poller = new SocketPoller(arena);
            return new NicThread(name, timed, arena, poller);
        } catch (RuntimeException e) {
            if (poller != null) {
                poller.close();
            }
            arena.close();
            throw e;
        }
    }

    /** Returns the thread of this rail's timed NICs. Each of them closes it. */
    static NicThread ofRail(int rail) {
        synchronized (RAILS) {
            NicThread running = RAILS.get(rail);
            if (running != null) {
                running.users++;
            }
            return RAILS.computeIfAbsent(rail, _ -> start("gda-sim-rail" + rail, true));
        }
    }

    /** Returns whether that queue pair is reached by a {@link LocalLink}. */
    boolean isNeighbour(SimAddress other) {
        return timed && other.port().equals(port);
    }

    /** For use with the lock held. */
    @Nullable
    Task find(long token) {
        return queuePairs.get(token);
    }

    UUID port() {
        return port;
    }

    /** For use with the lock held. */
    Sockets sockets() {
        return sockets;
    }

    void add(Task queuePair) {
        run(() -> queuePairs.put(queuePair.token(), queuePair));
    }

    /** For use with the lock held. */
    void remove(Task queuePair) {
        queuePairs.remove(queuePair.token());
    }

    /** Changes the NIC between two cycles. A doorbell is likely to follow, so it then looks for one often. */
    <T> T get(Supplier<T> change) {
        lock.lock();
        try {
            if (!closed) {
                cycle.begin();
                cycle.worked();
                poller.wake();
            }
            return change.get();
        } finally {
            lock.unlock();
        }
    }

    void run(Runnable change) {
        var _ = get(() -> {
            change.run();
            return this;
        });
    }

    void close() {
        synchronized (RAILS) {
            if (--users > 0) {
                return;
            }
            RAILS.values().remove(this);
        }
        run(() -> closed = true);
        Threads.join(thread);
        listener.close();
        poller.close();
        Arenas.close(arena);
    }

    private void work() {
        Libc.call("prctl", PR_SET_TIMERSLACK, TIMER_SLACK_NANOS);
        int spins = 0;
        for (long sleep = cycle(); sleep >= 0; sleep = cycle()) {
            if (!timed || sleep > 0 || poller.count() > 1 || ++spins % SPINS_PER_POLL == 0) {
                poller.sleep(sleep);
            }
            if (timed && sleep == 0 && !cycle.hasWorked()) {
                Waiter.giveWay();
            }
        }
    }

    /** Returns how long to sleep, or -1 to end. */
    private long cycle() {
        lock.lock();
        try {
            if (closed) {
                return -1;
            }
            cycle.begin();
            poller.deliver();
            listener.step(cycle, acceptor);
            listener.watch(poller);
            for (Task queuePair : queuePairs.values()) {
                queuePair.step(cycle, poller);
            }
            return cycle.sleepNanos();
        } finally {
            lock.unlock();
        }
    }

    private boolean accept(Packet hello, int socket) {
        Task target = queuePairs.get(hello.address());
        return target != null && target.accept(socket, hello.operand(), cycle);
    }
}
