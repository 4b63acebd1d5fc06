package dev.gda.api.concurrent;

import dev.gda.api.Device;
import dev.gda.api.GdaTimeoutException;
import dev.gda.api.PeerFailedException;
import dev.gda.api.Progress;
import dev.gda.api.failure.Failures;
import dev.gda.api.trace.FlightEvents;
import java.time.Duration;
import java.util.Collection;
import java.util.Objects;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.locks.LockSupport;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;
import org.slf4j.LoggerFactory;

/**
 * The one way to wait for memory to change: spin, then yield, then sleep, and end on interruption or the timeout. The
 * state of a wait is one {@code long}, and its description is built only when needed, so waiting allocates nothing:
 *
 * {@snippet :
 * long wait = Waiter.BEGIN;
 * while (!done()) {
 *     throwIfFailed();
 *     wait = waiter.pause(wait);
 *     if (Waiter.needsReport(wait)) {
 *         wait = waiter.report(wait, "a word from rank " + peer + "; it is " + seen);
 *     }
 * }
 * }
 *
 * <p>Time that the process spends stopped does not count. The description says for what, from which ranks if that is known, and the last value seen. Thread-safe.
 */
public final class Waiter {
    /** The state in which every wait starts. */
    public static final long BEGIN = 0;

    // A state below SPINS counts spins. Otherwise it is the clock when spinning ended, plus these two flags.
    private static final int SPINS = 128;

    /** About 20 µs. */
    private static final int SPINS_ON_OWN_CORE = 4 * SPINS;

    private static final long NEEDS_REPORT = Long.MIN_VALUE;
    private static final long LOGGED = 1L << 62;
    private static final long CLOCK_MASK = LOGGED - 1;
    private static final long CLOCK_ORIGIN = RunningClock.nanos() - SPINS;

    private static final long YIELD_NANOS = TimeUnit.MILLISECONDS.toNanos(2);
    private static final long LONGEST_SLEEP_NANOS = TimeUnit.MILLISECONDS.toNanos(1);
    private static final long STALL_NANOS = TimeUnit.SECONDS.toNanos(30);
    private static final long STILL_WAITING_NANOS = TimeUnit.MILLISECONDS.toNanos(200);

    private final long timeoutNanos;
    private final Progress[] driven;
    private final @Nullable WaitWatcher watcher;
    private final long stallNanos;
    private final @Nullable OwnCore ownCore;
    private final boolean crowded;
    private volatile long lastSleep;
    private volatile long lastSleeperSince;
    private volatile long lastStallElsewhere = Long.MIN_VALUE;

    /** A zero timeout means none. */
    public Waiter(Duration timeout, Progress... driven) {
        this(timeout, null, driven, null, false);
    }

    private Waiter(
            Duration timeout,
            @Nullable WaitWatcher watcher,
            Progress[] driven,
            @Nullable OwnCore ownCore,
            boolean crowded) {
        this.crowded = crowded && driven.length > 0;
        this.ownCore = ownCore;
        this.timeoutNanos = timeout.isZero() ? Long.MAX_VALUE : nanos(timeout);
        this.driven = driven.clone();
        this.watcher = watcher;
        this.stallNanos = watcher == null ? STALL_NANOS : watcher.stallNanos();
    }

    /** Returns a waiter like this one that tells {@code other} of its long waits, or this one if that is null. */
    public Waiter watchedBy(@Nullable WaitWatcher other) {
        return other == null ? this : new Waiter(Duration.ofNanos(timeoutNanos), other, driven, ownCore, crowded);
    }

    /** Returns a waiter like this one, whose waits {@link #stalledNanos} counts apart. */
    public Waiter another() {
        return new Waiter(Duration.ofNanos(timeoutNanos), watcher, driven, ownCore, crowded);
    }

    /**
     * Returns a waiter like this one that spins for longer, for when whoever it waits for has a core of its own. A yield
     * then helps nobody, and can hand the core to an unrelated process for milliseconds.
     */
    public Waiter withOwnCore() {
        return new Waiter(Duration.ofNanos(timeoutNanos), watcher, driven, new OwnCore(), false);
    }

    /**
     * Returns a waiter like this one that yields after its first poll of a device, for a host with more ranks than cores.
     * Each poll is a system call, which keeps the core from a rank that has work.
     */
    public Waiter withSharedCore() {
        return new Waiter(Duration.ofNanos(timeoutNanos), watcher, driven, null, true);
    }

    /** Returns a waiter for memory that peers write through {@code devices}, whose progress it drives. */
    public static Waiter driving(Duration timeout, Collection<? extends Device> devices) {
        return new Waiter(
                timeout,
                devices.stream().map(Device::progress).filter(Objects::nonNull).toArray(Progress[]::new));
    }

    /** Drives the devices once: for a call that tests without waiting, since its caller may loop on it. */
    public void poll() {
        for (Progress progress : driven) {
            progress.poll();
        }
    }

    /** Converts a limit, saturating instead of overflowing. */
    public static long nanos(Duration limit) {
        return TimeUnit.NANOSECONDS.convert(limit);
    }

    /** Begins a wait whose steps are too slow to be worth spinning on, so that its clock starts at once. */
    public static long slowBegin() {
        return now();
    }

    /** Returns whether the caller must now call {@link #report}. */
    public static boolean needsReport(long wait) {
        return wait < 0;
    }

    /** Returns whether the wait is past its first microseconds, so that slower checks no longer cost latency. */
    public static boolean isSlow(long wait) {
        return wait >= SPINS || wait < 0;
    }

    /** Returns the limit on a wait, or {@link Long#MAX_VALUE} if there is none. */
    public long timeoutNanos() {
        return timeoutNanos;
    }

    /**
     * Returns for how many turns the caller may spin in a small method of its own. The next pause then takes {@link
     * #afterSpinning}. The JIT optimises a method that spins with all that it calls, so this spares it the rest of a wait.
     */
    public int spinsAlone(long wait) {
        if (driven.length > 0 || (wait >= SPINS && (ownCore == null || now() - (wait & CLOCK_MASK) >= YIELD_NANOS))) {
            return 0;
        }
        return ownCore == null || ownCore.wasShared() ? SPINS : SPINS_ON_OWN_CORE;
    }

    /** Returns the state of a wait whose caller has spun alone. */
    public static long afterSpinning(long wait) {
        return Math.max(wait, SPINS - 1);
    }

    /** Lets a little time pass, and returns the next state. */
    public long pause(long wait) {
        return pause(wait, timeoutNanos);
    }

    /** As {@link #pause(long)}, with a limit of its own. */
    public long pause(long wait, long limitNanos) {
        if (wait < SPINS - 1) {
            // A poll is a system call, so these steps outlast a round trip over TCP. Yielding sooner would hand a whole
            // time slice to any busy thread, once for every operation. On a shared core, that thread is mostly a rank.
            spin();
            return crowded ? SPINS - 1 : wait + 1;
        }
        return yieldOrSleep(wait < SPINS ? now() : wait, limitNanos);
    }

    /** Throws if the wait was interrupted or has timed out; otherwise makes it known, and returns the next state. */
    public long report(long wait, String what) {
        return report(wait, timeoutNanos, what);
    }

    /** As {@link #report(long, String)}, with the limit that was given to {@link #pause(long, long)}. */
    public long report(long wait, long limitNanos, String what) {
        if (Thread.currentThread().isInterrupted()) {
            throw Failures.interrupted(what);
        }
        long waited = now() - (wait & CLOCK_MASK);
        if (waited >= limitNanos) {
            // A caller that gives a limit of its own expects to reach it now and then, so that is no stall.
            String others = limitNanos == timeoutNanos ? stalled(what, waited, true) : "";
            throw new GdaTimeoutException(
                    "Timed out after " + TimeUnit.NANOSECONDS.toMillis(waited) + " ms waiting for " + what
                            + ". The caller is " + caller() + "." + others
                            + " If that is merely slow, allow more time (GDA_TIMEOUT, or the limit of this call).");
        }
        if (watcher != null) {
            watcher.waiting(what, waited);
        }
        if (!hasJustStalled(wait, waited)) {
            return wait & ~NEEDS_REPORT;
        }
        stalled(what, waited, false);
        return (wait & CLOCK_MASK) | LOGGED;
    }

    /** Returns for how long some thread has been in its present wait, or 0 if none is sleeping in one. */
    public long stalledNanos() {
        long now = now();
        return lastSleep != 0 && now - lastSleep < STILL_WAITING_NANOS ? now - lastSleeperSince : 0;
    }

    private boolean hasJustStalled(long wait, long waited) {
        return waited >= stallNanos && (wait & LOGGED) == 0;
    }

    /** Makes a stall or a timeout known, and returns sentences on the other ranks. May take a few seconds. */
    public String stalled(String what, long waited, boolean timedOut) {
        FlightEvents.stall(watcher == null ? PeerFailedException.NO_RANK : watcher.rank(), what, waited, timedOut);
        if (watcher != null) {
            return watcher.stalled(what, waited);
        }
        if (!timedOut) {
            LoggerFactory.getLogger(Waiter.class).warn("Still waiting after {} s for {}", waited / 1_000_000_000, what);
        }
        return "";
    }

    private String caller() {
        Thread thread = Thread.currentThread();
        return (watcher == null ? "" : "rank " + watcher.rank() + ", ") + "thread "
                + (thread.getName().isEmpty() ? "#" + thread.threadId() : thread.getName());
    }

    /** Treats a wait that goes on elsewhere, such as in a GPU kernel, as the caller's. Repeat it while that lasts. */
    public void noteStall(long waitedNanos, Supplier<String> what) {
        long now = now();
        lastSleeperSince = now - waitedNanos;
        lastSleep = now;
        if (watcher != null && watcher.isAsking()) {
            watcher.waiting(what.get(), waitedNanos);
        }
        if (waitedNanos >= stallNanos && now - waitedNanos > lastStallElsewhere) {
            lastStallElsewhere = now;
            stalled(what.get(), waitedNanos, false);
        }
    }

    private long yieldOrSleep(long wait, long limitNanos) {
        long now = now();
        long since = wait & CLOCK_MASK;
        long waited = now - since;
        if (waited >= limitNanos
                || Thread.currentThread().isInterrupted()
                || hasJustStalled(wait, waited)
                || (waited >= YIELD_NANOS && watcher != null && watcher.isAsking())) {
            return wait | NEEDS_REPORT;
        }
        if (ownCore != null && (ownCore.spins(now, waited) || isServing())) {
            spin();
        } else if (waited < YIELD_NANOS || !mayRest()) {
            giveWay();
            if (ownCore != null) {
                ownCore.yielded(now, now());
            }
            poll();
        } else {
            lastSleeperSince = since;
            lastSleep = now;
            // A sixteenth of the time waited bounds what oversleeping adds.
            LockSupport.parkNanos(Math.min(waited / 16, LONGEST_SLEEP_NANOS));
        }
        return wait;
    }

    /** A poll is a system call, so a pause after it would only delay what has come. */
    private void spin() {
        if (driven.length == 0) {
            Thread.onSpinWait();
        } else {
            poll();
        }
    }

    /** A yield between two requests of a peer would delay the second. */
    private boolean isServing() {
        for (Progress progress : driven) {
            if (progress.isBusy()) {
                return true;
            }
        }
        return false;
    }

    private boolean mayRest() {
        for (Progress progress : driven) {
            if (!progress.rest()) {
                return false;
            }
        }
        return true;
    }

    /** Lets a rank that shares this core run. */
    @SuppressWarnings("ThreadPriorityCheck")
    public static void giveWay() {
        Thread.yield();
    }

    private static long now() {
        return RunningClock.nanos() - CLOCK_ORIGIN;
    }
}
