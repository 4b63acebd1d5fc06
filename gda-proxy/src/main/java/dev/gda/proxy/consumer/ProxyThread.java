package dev.gda.proxy.consumer;

import dev.gda.api.GdaException;
import dev.gda.api.Progress;
import dev.gda.api.concurrent.Waiter;
import dev.gda.api.os.Threads;
import dev.gda.proxy.atomics.AtomicEmulator;
import dev.gda.proxy.posting.BatchedQueuePair;
import dev.gda.proxy.posting.LiveCounters;
import java.util.Arrays;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.concurrent.atomic.AtomicLong;
import java.util.concurrent.locks.LockSupport;
import java.util.function.Consumer;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;
import org.slf4j.LoggerFactory;

/** The one thread of a device: drains its rings in turn, and answers peers' atomics. Nothing in a pass waits. */
public final class ProxyThread {
    /** Something more that each pass does. */
    public interface Work {
        /** Returns whether there was anything to do. It neither waits nor throws. */
        boolean step();

        /** Returns whether something is under way. */
        boolean isBusy();
    }

    private static final long YIELD_NANOS = TimeUnit.MILLISECONDS.toNanos(2);
    private static final long BUSY_SLEEP_NANOS = TimeUnit.MILLISECONDS.toNanos(1);
    private static final long IDLE_SLEEP_NANOS = TimeUnit.MILLISECONDS.toNanos(4);
    private static final int PASSES_PER_CLOCK_READ = 16;

    /** Launches that have brought no command for so long no longer wake the thread. */
    private static final long UNUSED_NANOS = TimeUnit.MILLISECONDS.toNanos(100);

    /** With more threads than this in a process, one that spins keeps another off its core. */
    private static final int MOST_SPINNING = Math.max(2, Runtime.getRuntime().availableProcessors() / 4);

    private static final AtomicInteger RUNNING = new AtomicInteger();

    public final LiveCounters counts = new LiveCounters();
    public final Thread thread;
    public final WakeFlag wakeFlag;
    private final long spinNanos;
    private final @Nullable Progress progress;
    private final Consumer<GdaException> onCrash;
    private final AtomicBoolean linkFailed = new AtomicBoolean();

    /** Odd during a pass. */
    private final AtomicLong passes = new AtomicLong();

    private volatile RingConsumer[] consumers = {};
    private volatile AtomicEmulator[] emulators = {};
    private volatile Work[] others = {};
    private volatile boolean running = true;
    private volatile boolean workExpected;

    // What expectWork last saw of the counts, and since when. A race between its callers costs one sleep at most.
    private long workSeen = -1;
    private long workSeenAt;

    public ProxyThread(String name, long spinNanos, @Nullable Progress progress, Consumer<GdaException> onCrash) {
        this.spinNanos = spinNanos;
        this.progress = progress;
        this.onCrash = onCrash;
        this.thread = Thread.ofPlatform().name("gda-proxy-" + name).daemon().unstarted(this::run);
        this.wakeFlag = new WakeFlag(thread);
    }

    public synchronized void add(RingConsumer consumer) {
        consumers = Stream.concat(Arrays.stream(consumers), Stream.of(consumer)).toArray(RingConsumer[]::new);
        noteFailure(); // one of its queue pairs may have failed already
    }

    public synchronized void add(AtomicEmulator emulator) {
        emulators = Stream.concat(Arrays.stream(emulators), Stream.of(emulator)).toArray(AtomicEmulator[]::new);
    }

    /** The thread may still use it until {@link #awaitPass} returns. */
    public synchronized void remove(RingConsumer consumer) {
        consumers = Arrays.stream(consumers).filter(other -> other != consumer).toArray(RingConsumer[]::new);
    }

    public synchronized void remove(AtomicEmulator emulator) {
        emulators = Arrays.stream(emulators).filter(other -> other != emulator).toArray(AtomicEmulator[]::new);
    }

    public synchronized void add(Work work) {
        others = Stream.concat(Arrays.stream(others), Stream.of(work)).toArray(Work[]::new);
    }

    public synchronized void remove(Work work) {
        others = Arrays.stream(others).filter(other -> !other.equals(work)).toArray(Work[]::new);
    }

    public void wake() {
        wakeFlag.wake();
    }

    /**
     * As {@link #wake}, and the thread starts over with spinning, as if it had just had work. A rank has a thread
     * for each NIC and may use only one, so this does nothing once it has been in vain for a while.
     */
    public void expectWork() {
        var _ = passes.get(); // acquires the counts
        long work = counts.commands + counts.emulatedAtomics;
        long now = System.nanoTime();
        if (work != workSeen) {
            workSeen = work;
            workSeenAt = now;
        }
        if (now - workSeenAt < UNUSED_NANOS) {
            workExpected = true;
            wake();
        }
    }

    public void noteFailure() {
        linkFailed.set(true);
        wake();
    }

    /** Returns once the thread is sure to see every volatile write made before this call. */
    public void awaitPass() {
        long pass = passes.get();
        while (pass % 2 != 0 && passes.get() == pass && !thread.equals(Thread.currentThread())) {
            LockSupport.parkNanos(1);
        }
    }

    public LiveCounters counters() {
        var _ = passes.get(); // acquires what the last pass counted
        return counts.copy();
    }

    public void stop() {
        running = false;
        LockSupport.unpark(thread);
        Threads.join(thread);
    }

    private void run() {
        RUNNING.incrementAndGet();
        try {
            long idlePasses = 0;
            long idleSince = 0;
            long idleNanos = 0;
            while (running) {
                if (pass()) {
                    idlePasses = 0;
                    idleNanos = 0;
                    wakeFlag.end();
                } else if (++idlePasses == PASSES_PER_CLOCK_READ) {
                    idleSince = System.nanoTime();
                } else if (idlePasses < PASSES_PER_CLOCK_READ
                        || (spins(idleNanos) && idlePasses % PASSES_PER_CLOCK_READ != 0)) {
                    Thread.onSpinWait();
                } else if (workExpected) {
                    workExpected = false;
                    idlePasses = 0;
                    idleNanos = 0;
                } else {
                    idleNanos = System.nanoTime() - idleSince;
                    idle(idleNanos);
                }
            }
        } catch (RuntimeException | Error e) {
            LoggerFactory.getLogger(ProxyThread.class).error("{} has stopped", thread.getName(), e);
            onCrash.accept(new GdaException(thread.getName() + " has stopped with " + e, e));
        } finally {
            RUNNING.decrementAndGet();
        }
    }

    private boolean pass() {
        long pass = passes.incrementAndGet();
        try {
            boolean worked = false;
            for (AtomicEmulator emulator : emulators) {
                worked |= exchange(emulator);
            }
            boolean failures = linkFailed.get() && linkFailed.getAndSet(false);
            for (RingConsumer consumer : consumers) {
                if (failures) {
                    consumer.listFailedTrackers();
                }
                worked |= consumer.step();
            }
            for (Work work : others) {
                worked |= work.step();
            }
            return worked;
        } finally {
            passes.setRelease(pass + 1);
        }
    }

    private static boolean exchange(AtomicEmulator emulator) {
        BatchedQueuePair link = emulator.link;
        try {
            return link.failure() == null && emulator.exchange();
        } catch (RuntimeException e) {
            link.fail(e);
            return true;
        }
    }

    private void idle(long idleNanos) {
        if (spins(idleNanos)) {
            Thread.onSpinWait();
        } else if (idleNanos - spinNanos < YIELD_NANOS || (progress != null && !progress.rest())) {
            Waiter.giveWay();
            if (progress != null) {
                progress.poll();
            }
        } else {
            // Kernels and peers cannot wake this thread, so it sleeps for a sixteenth of the time it has been idle.

            wakeFlag.upTo(Math.min(idleNanos / 16, isBusy() ? BUSY_SLEEP_NANOS : IDLE_SLEEP_NANOS));
        }
    }

    private boolean spins(long idleNanos) {
        return idleNanos < spinNanos && RUNNING.get() <= MOST_SPINNING;
    }

    private boolean isBusy() {
        for (Work work : others) {
            if (work.isBusy()) {
                return true;
            }
        }
        for (RingConsumer consumer : consumers) {
            if (consumer.isBusy()) {
                return true;
            }
        }
        for (AtomicEmulator emulator : emulators) {
            if (emulator.link.failure() == null && emulator.isReplying()) {
                return true;
            }
        }
        return false;
    }
}
