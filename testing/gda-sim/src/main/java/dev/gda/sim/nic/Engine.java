package dev.gda.sim.nic;

import dev.gda.api.os.Arenas;
import dev.gda.api.os.Libc;
import dev.gda.api.os.Threads;
import java.lang.foreign.Arena;
import java.util.LinkedHashMap;
import java.util.Map;
import java.util.UUID;
import java.util.concurrent.locks.ReentrantLock;
import java.util.function.Supplier;

/**
 * The thread that is a NIC. It holds the lock for one bounded round of work at a time, and everything that changes the
 * NIC takes the same lock. So once a deregistration or a halt has returned, the NIC touches that memory no more.
 */
final class Engine {
    private static final int PR_SET_TIMERSLACK = 29;
    private static final int TIMER_SLACK_NANOS = 5_000;

    private final ReentrantLock lock = new ReentrantLock(true);
    private final Map<Long, SimQueuePair> queuePairs = new LinkedHashMap<>();
    private final Pass pass = new Pass();
    private final Arena arena;
    private final UUID port = UUID.randomUUID();
    private final Sockets sockets;
    private final Poller poller;
    private final Listener listener;
    private final Listener.Callee callee = this::answer;
    private final Thread thread;
    private boolean closed;

    private Engine(String name, Arena arena, Poller poller) {
        this.arena = arena;
        this.poller = poller;
        this.sockets = new Sockets(arena);
        this.listener = new Listener(sockets, port, arena);
        this.thread = Threads.startDaemon(name, this::work);
    }

    @SuppressWarnings("MustBeClosedChecker") // close closes the arena
    static Engine start(String name) {
        Arena arena = Arena.ofShared();
        Poller poller = null;
        try {
            poller = new Poller(arena);
            return new Engine(name, arena, poller);
        } catch (RuntimeException e) {
            if (poller != null) {
                poller.close();
            }
            arena.close();
            throw e;
        }
    }

    UUID port() {
        return port;
    }

    /** For use with the lock held. */
    Sockets sockets() {
        return sockets;
    }

    void add(SimQueuePair queuePair) {
        run(() -> queuePairs.put(queuePair.token(), queuePair));
    }

    /** For use with the lock held. */
    void remove(SimQueuePair queuePair) {
        queuePairs.remove(queuePair.token());
    }

    /** Changes the NIC between two rounds. A doorbell is likely to follow, so it then looks for one often. */
    <T> T get(Supplier<T> change) {
        lock.lock();
        try {
            if (!closed) {
                pass.begin();
                pass.worked();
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
        run(() -> closed = true);
        Threads.join(thread);
        listener.close();
        poller.close();
        Arenas.close(arena);
    }

    private void work() {
        Libc.call("prctl", PR_SET_TIMERSLACK, TIMER_SLACK_NANOS);
        for (long sleep = round(); sleep >= 0; sleep = round()) {
            poller.sleep(sleep);
        }
    }

    /** Returns how long to sleep, or -1 to end. */
    private long round() {
        lock.lock();
        try {
            if (closed) {
                return -1;
            }
            pass.begin();
            poller.deliver();
            listener.step(pass, callee);
            listener.watch(poller);
            for (SimQueuePair queuePair : queuePairs.values()) {
                queuePair.step(pass, poller);
            }
            return pass.sleepNanos();
        } finally {
            lock.unlock();
        }
    }

    private boolean answer(Packet greeting, int socket) {
        SimQueuePair called = queuePairs.get(greeting.address());
        return called != null && called.answer(socket, greeting.operand(), pass);
    }
}
