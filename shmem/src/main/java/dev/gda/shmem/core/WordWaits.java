package dev.gda.shmem.core;

import dev.gda.api.concurrent.Waiter;
import dev.gda.job.check.Checker;
import dev.gda.job.endpoint.EndpointRegistry;
import dev.gda.job.fabric.FailureState;
import dev.gda.shmem.Compare;
import dev.gda.shmem.DataType;
import dev.gda.shmem.collective.WaitHook;
import dev.gda.shmem.memory.Heap;
import dev.gda.shmem.memory.WordAccess;
import java.lang.foreign.MemorySegment;
import java.time.Duration;
import org.jspecify.annotations.Nullable;

/** Waits on one word of this PE's heap. */
public final class WordWaits {
    public final WaitHook hook;

    private final Heap heap;
    private final FailureState failure;
    private final EndpointRegistry endpoints;
    private final @Nullable Checker checker;
    private final int myPe;
    private final Waiter untimed;

    /** For waits with a limit of their own, which are no sign of deadlock. */
    private final Waiter timed;

    public WordWaits(ShmemEngine engine) {
        this.hook = engine.forTeams.hook();
        this.heap = engine.heap;
        this.failure = engine.fabric.failure();
        this.endpoints = engine.endpoints;
        this.checker = Checker.of(engine.fabric);
        this.myPe = engine.job.rank();
        this.untimed = engine.fabric.waiter();
        this.timed = untimed.another();
    }

    /** Compares a sign-extended word. */
    public static boolean holds(long word, DataType type, Compare compare, long value) {
        if (type == DataType.LONG || !type.isUnsigned()) {
            return holds(compare, Long.compare(word, value));
        }
        return holds(
                compare,
                Long.compareUnsigned(
                        WordAccess.unsigned(word, type.bytes()), WordAccess.unsigned(value, type.bytes())));
    }

    /** Throws if something has failed that the wait may depend on. */
    public void check(long wait) {
        if (checker != null) {
            checker.idle();
        }
        failure.check();
        if (Waiter.isSlow(wait)) {
            endpoints.pollForLoss();
            hook.run();
        }
    }

    public Waiter waiter(@Nullable Duration limit) {
        return limit == null ? untimed : timed;
    }

    public long limitNanos(@Nullable Duration limit) {
        return limit == null ? untimed.timeoutNanos() : Waiter.nanos(limit);
    }

    public long until(
            MemorySegment words,
            long offset,
            int bytes,
            DataType type,
            Compare compare,
            long value,
            @Nullable Duration limit) {
        heap.locateWord(words, offset, bytes);
        Waiter waiter = waiter(limit);
        long limitNanos = limitNanos(limit);
        long wait = Waiter.BEGIN;
        if (checker != null) {
            checker.beforeLearning();
        }
        while (true) {
            // Acquire, paired with the release of a signal, so that its payload is visible on return.
            long seen = WordAccess.loadAcquire(words, offset, bytes);
            if (holds(seen, type, compare, value)) {
                if (checker != null) {
                    checker.observe(words, offset, bytes);
                }
                return seen;
            } else if (checker != null && checker.landOne(words, offset, bytes)) {
                continue;
            }
            check(wait);
            wait = waiter.pause(wait, limitNanos);
            if (Waiter.needsReport(wait)) {
                wait = waiter.report(wait, limitNanos, describe(offset, compare, value, seen));
            }
        }
    }

    public boolean test(MemorySegment words, long offset, DataType type, Compare compare, long value) {
        return holds(read(words, offset, type.bytes()), type, compare, value) || notYet();
    }

    public long read(MemorySegment words, long offset, int bytes) {
        heap.locateWord(words, offset, bytes);
        return peek(words, offset, bytes);
    }

    /** As {@link #read}, for a word that is known to be symmetric and aligned. */
    public long peek(MemorySegment words, long offset, int bytes) {
        long word = WordAccess.loadAcquire(words, offset, bytes);
        if (checker != null) {
            checker.tested(words, offset, bytes);
        }
        return word;
    }

    /** The caller of a test may be looping on it, so a test too must notice a failure and help messages along. */
    public boolean notYet() {
        poll();
        hook.run();
        return false;
    }

    /** As {@link #notYet}, without the hook. */
    public void poll() {
        if (checker != null) {
            checker.idle();
        }
        failure.check();
        endpoints.pollForLoss();
        untimed.poll();
    }

    /** Takes the result of a three-way comparison. */
    private static boolean holds(Compare compare, int order) {
        // Comparisons, unlike a switch, fold away when it is a constant.
        if (order == 0) {
            return compare == Compare.EQ || compare == Compare.GE || compare == Compare.LE;
        }
        return compare == Compare.NE
                || (order > 0
                        ? compare == Compare.GT || compare == Compare.GE
                        : compare == Compare.LT || compare == Compare.LE);
    }

    private String describe(long offset, Compare compare, long value, long seen) {
        return "the word at offset " + offset + " on PE " + myPe + " to be " + compare + " " + value + "; it is "
                + seen;
    }
}
