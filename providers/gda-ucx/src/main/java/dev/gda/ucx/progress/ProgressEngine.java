package dev.gda.ucx.progress;

import static java.lang.foreign.ValueLayout.JAVA_INT;
import static java.lang.foreign.ValueLayout.JAVA_SHORT;
import static java.util.concurrent.TimeUnit.MICROSECONDS;
import static java.util.concurrent.TimeUnit.MILLISECONDS;
import static java.util.concurrent.TimeUnit.NANOSECONDS;

import dev.gda.api.Progress;
import dev.gda.api.concurrent.Waiter;
import dev.gda.api.os.Libc;
import dev.gda.api.os.Threads;
import dev.gda.ucx.progress.UcpEndpoint.Session;
import dev.gda.ucx.protocol.AccessControl;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.time.Duration;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.concurrent.locks.LockSupport;
import java.util.function.Supplier;
import org.slf4j.LoggerFactory;

/**
 * Decides which thread drives a device's {@link PacketRouter}, and holds the lock that lets one at a time. Callers that
 * wait drive it themselves, while the progress thread stands by, away from the sockets, so that a message wakes nobody.
 * Otherwise the progress thread drives it, and sleeps in the kernel between messages.
 */
public final class ProgressEngine implements Progress {
    /** A caller that polled this recently is taken to be polling still. */
    private static final long POLLING_NANOS = MICROSECONDS.toNanos(250);

    /**
     * How long nobody may poll. Callers that do put the progress thread's alarm off, since waking it to look would interrupt
     * a rank that shares the core.
     */
    private static final int STAND_BY_MILLIS = 1;

    /**
     * Setting a timer can take 20 µs in a virtual machine. So once callers have polled for long and left nothing undone, the
     * stand-by grows with that time, up to this.
     */
    private static final int LONGEST_STAND_BY_MILLIS = 4;

    private static final int STAND_BY_SHARE = 16;

    /** Waiting callers go on polling for this long after the last traffic. */
    private static final long TRAFFIC_NANOS = MILLISECONDS.toNanos(1);

    /** A peer that asks one thing after another does so within this time. */
    private static final long BUSY_NANOS = MICROSECONDS.toNanos(70);

    /** The times of the last poll and traffic may lag by this much, which spares most polls a locked instruction. */
    private static final long STAMP_NANOS = MICROSECONDS.toNanos(20);

    private static final long LEAVE_NANOS = MILLISECONDS.toNanos(1000);
    private static final long LEAVE_POLL_NANOS = MICROSECONDS.toNanos(50);

    // Silence is counted in ticks, not by the clock, so that a pause of this JVM does not condemn its peers.
    private static final int TICKS_PER_LIMIT = 10;
    private static final int SILENT_TICKS = TICKS_PER_LIMIT - 1;

    private static final short POLLIN = 1;

    private final AccessControl regions = new AccessControl();
    private final Burst burst = new Burst();
    private final PacketRouter router;
    private final Alarm alarm = new Alarm(LONGEST_STAND_BY_MILLIS);
    private final Duration liveness;
    private final Thread thread;
    private final AtomicBoolean locked = new AtomicBoolean();
    private final AtomicInteger contenders = new AtomicInteger();

    private volatile long lastPoll = System.nanoTime() - POLLING_NANOS;
    private volatile long lastTraffic = System.nanoTime() - TRAFFIC_NANOS;
    private volatile boolean standingBy;
    private volatile long alarmDue;
    private volatile long unneededSince = System.nanoTime();
    private volatile boolean closed;

    /** Whether the progress thread sleeps on the worker's descriptor. Guarded by the lock. */
    private boolean asleep;

    /** Whether the stand-by has grown. Guarded by the lock, as is a caller's setting of the alarm, which close ends. */
    private boolean dozing;

    // Whether a poll has moved something since the last ring, and a send since the last poll. Guarded by the lock.
    private boolean answering;
    private boolean sentUnstamped;

    public ProgressEngine(PacketRouter router, String name, Duration liveness) {
        this.router = router;
        this.liveness = liveness;
        thread = Thread.ofPlatform()
                .name("gda-ucx-" + name)
                .daemon()
                .inheritInheritableThreadLocals(false)
                .unstarted(this::run);
    }

    public void start() {
        thread.start();
    }

    /** Closes an engine that has not started, but not its router. */
    public void discard() {
        alarm.close();
    }

    /** Use only under the lock. */
    public AccessControl regions() {
        return regions;
    }

    /** Use only under the lock. */
    public PacketRouter router() {
        return router;
    }

    @Override
    public void poll() {
        long now = System.nanoTime();
        if (now - lastPoll > STAMP_NANOS) {
            lastPoll = now;
        }
        // Pollers give way to a thread that has something to post.
        if (contenders.get() != 0 || !tryLock()) {
            return;
        }
        try {
            boolean moved = !closed && router.progress();
            if (moved) {
                answering = true;
                beforeLeaving(true);
            }
            if ((moved || sentUnstamped) && now - lastTraffic > STAMP_NANOS) {
                lastTraffic = now;
            }
            sentUnstamped = false;
            if (alarmDue - now < POLLING_NANOS && standingBy && !closed) {
                putAlarmOff(now);
            }
        } finally {
            unlock();
        }
    }

    @Override
    public boolean rest() {
        long now = System.nanoTime();
        if (now - lastTraffic < TRAFFIC_NANOS && !closed) {
            return false;
        }
        lastPoll = now - POLLING_NANOS;
        if (standingBy) {
            // Not under the lock: the thread may wake before this returns, and would take that for more polling.
            alarm.ring();
        }
        return true;
    }

    @Override
    public boolean isBusy() {
        return lastPoll - lastTraffic < BUSY_NANOS; // the caller polls, so that is the time
    }

    /** Sends a session's first {@code written} requests: now, or within a burst by the end of the stand-by. */
    public void ring(Session session, long written) {
        lock();
        session.requester.ring(written);
        router.schedule(session);
        if (answering) {
            // No burst outlasts the taking of a packet, so a caller that only answers is spared the clock.
            answering = false;
            send();
            return;
        }
        try {
            long now = System.nanoTime();
            if (burst.continuesWith(session, now) && standingBy && session.requester.mayCollectMore()) {
                keepAlert();
            } else {
                flushLinks();
                now = System.nanoTime();
            }
            burst.returned(now);
        } finally {
            unlock();
        }
    }

    /** Returns whether a session's first {@code count} requests have left the caller's memory. */
    public boolean hasSent(Session session, long count) {
        // A request counts as sent once it is in a packet, which is sent or copied before the lock is released.
        lock();
        boolean sent = session.requester.sent() >= count;
        unlock();
        return sent;
    }

    /** Sends whatever a session has to say. */
    public void flush(Session session) {
        lock();
        router.schedule(session);
        send();
    }

    /** Has the peer say when it has carried out a session's first {@code count} requests. */
    public void ask(Session session, long count) {
        lock();
        session.requester.askAfter(count);
        router.schedule(session);
        send();
    }

    /** Runs a change that is off the data path under the lock, and sends what it has to tell. */
    public <T> T change(Supplier<T> change) {
        lock();
        try {
            return change.get();
        } finally {
            send();
        }
    }

    public void change(Runnable change) {
        change(() -> {
            change.run();
            return this;
        });
    }

    public void close() {
        lock();
        closed = true;
        router.worker().signal();
        unlock();
        alarm.ring();
        Threads.join(thread);
        alarm.close();
        lock();
        try {
            router.announceClose();
            awaitLinksGone();
            router.disconnectAll();
            awaitLinksGone();
            router.close();
        } finally {
            unlock();
        }
    }

    /** Sends what is scheduled. Takes over the lock and releases it. */
    private void send() {
        try {
            flushLinks();
        } finally {
            unlock();
        }
    }

    private void flushLinks() {
        if (!closed && router.flush()) {
            sentUnstamped = true;
            beforeLeaving(false);
        }
    }

    /** A caller that has moved something may not come back, and the descriptor does not show what it leaves undone. */
    private void beforeLeaving(boolean received) {
        boolean idle = router.isIdle();
        if (asleep && (received || !idle)) {
            asleep = false;
            router.worker().signal();
        }
        if (!idle) {
            keepAlert();
        }
    }

    /** Has the progress thread look soon, since the caller leaves something to send. */
    private void keepAlert() {
        if (dozing && !closed) {
            long now = System.nanoTime();
            unneededSince = now;
            putAlarmOff(now);
        }
    }

    private void putAlarmOff(long now) {
        long grown = router.isIdle() ? NANOSECONDS.toMillis(now - unneededSince) / STAND_BY_SHARE : 0;
        int millis = Math.clamp(grown, STAND_BY_MILLIS, LONGEST_STAND_BY_MILLIS);
        dozing = millis > STAND_BY_MILLIS;
        setAlarm(now, millis);
    }

    private void setAlarm(long now, int millis) {
        alarmDue = now + MILLISECONDS.toNanos(millis);
        alarm.set(millis);
    }

    private void run() {
        MemorySegment poll = Libc.function("poll");
        long tickNanos = liveness.isZero() ? Long.MAX_VALUE / 2 : Waiter.nanos(liveness) / TICKS_PER_LIMIT;
        String silence = "it was silent for GDA_LIVENESS, " + liveness.toMillis() + " ms";
        try (Arena arena = Arena.ofConfined()) {
            MemorySegment state = Libc.newCallState(arena);
            MemorySegment sockets = readable(arena, router.worker().eventDescriptor());
            MemorySegment rung = readable(arena, alarm.descriptor());
            long nextTick = System.nanoTime() + tickNanos;
            while (!closed) {
                long now = System.nanoTime();
                boolean tick = now - nextTick >= 0;
                if (tick) {
                    nextTick = now + tickNanos;
                }
                long millis = Math.min(NANOSECONDS.toMillis(nextTick - now) + 1, Integer.MAX_VALUE);
                if (!tick && (locked.get() || now - lastPoll < POLLING_NANOS)) {
                    setAlarm(now, STAND_BY_MILLIS);
                    standingBy = true;
                    Libc.invoke(poll, state, rung.address(), 1, millis, 0, 0, 0);
                    standingBy = false;
                    continue;
                }
                if (takeTurn(tick, silence)) {
                    Libc.invoke(poll, state, sockets.address(), 1, millis, 0, 0, 0);
                }
                unneededSince = System.nanoTime();
            }
        }
    }

    /** Returns a {@code struct pollfd}. */
    private static MemorySegment readable(Arena arena, int descriptor) {
        MemorySegment request = arena.allocate(JAVA_INT, 2);
        request.set(JAVA_INT, 0, descriptor);
        request.set(JAVA_SHORT, Integer.BYTES, POLLIN);
        return request;
    }

    /** The progress thread's turn. Returns whether it may sleep on the descriptor. */
    private boolean takeTurn(boolean tick, String silence) {
        if (contenders.get() != 0) {
            Waiter.giveWay();
        }
        lock();
        try {
            asleep = false;
            if (tick) {
                router.tick(SILENT_TICKS, silence);
            }
            if (router.progress()) {
                lastTraffic = System.nanoTime();
            } else {
                asleep = !closed && router.worker().arm();
            }
            return asleep;
        } catch (RuntimeException e) {
            // A packet may be half made.
            LoggerFactory.getLogger(ProgressEngine.class)
                    .error("UCX progress failed, so its connections are dropped", e);
            router.disconnectAll();
            return false;
        } finally {
            unlock();
        }
    }

    private void awaitLinksGone() {
        long start = System.nanoTime();
        while (router.hasLinks() && System.nanoTime() - start < LEAVE_NANOS) {
            if (!router.progress()) {
                LockSupport.parkNanos(LEAVE_POLL_NANOS);
            }
        }
    }

    private boolean tryLock() {
        return !locked.get() && locked.compareAndSet(false, true);
    }

    /** Never held during a wait for the peer, except to close. The JDK's locks would allocate when contended. */
    private void lock() {
        if (!tryLock()) {
            contenders.incrementAndGet();
            while (!tryLock()) {
                Waiter.giveWay();
            }
            contenders.decrementAndGet();
        }
    }

    private void unlock() {
        locked.setRelease(false);
    }
}
