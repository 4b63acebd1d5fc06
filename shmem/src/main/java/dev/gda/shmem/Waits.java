package dev.gda.shmem;

import dev.gda.api.concurrent.Waiter;
import dev.gda.job.fabric.Fabric;
import dev.gda.shmem.memory.Heap;
import dev.gda.shmem.memory.Words;
import java.lang.foreign.MemorySegment;
import java.time.Duration;
import org.jspecify.annotations.Nullable;

/** Waits on one word of this PE's heap. */
final class Waits {
    private final Engine engine;
    private final Heap heap;
    private final Fabric fabric;
    private final Waiter untimed;
    private final Waiter timed;

    Waits(Engine engine) {
        this.engine = engine;
        this.heap = engine.heap;
        this.fabric = engine.fabric;
        this.untimed = fabric.waiter();
        this.timed = engine.timedWaiter;
    }

    /** Compares a sign-extended word. */
    static boolean holds(long word, DataType type, Compare compare, long value) {
        if (type == DataType.LONG || !type.isUnsigned()) {
            return compare.holds(Long.compare(word, value));
        }
        return compare.holds(
                Long.compareUnsigned(Words.unsigned(word, type.bytes()), Words.unsigned(value, type.bytes())));
    }

    /** Throws if something has failed that the wait may depend on. */
    void check(long wait) {
        fabric.check();
        if (Waiter.isSlow(wait)) {
            engine.lookForLosses();
        }
    }

    Waiter waiter(@Nullable Duration limit) {
        return limit == null ? untimed : timed;
    }

    long limitNanos(@Nullable Duration limit) {
        return limit == null ? untimed.timeoutNanos() : Waiter.nanos(limit);
    }

    long until(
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
        while (true) {
            // Acquire, paired with the release of a signal, so that its payload is visible on return.
            long seen = Words.loadAcquire(words, offset, bytes);
            if (holds(seen, type, compare, value)) {
                return seen;
            }
            check(wait);
            wait = waiter.pause(wait, limitNanos);
            if (Waiter.needsReport(wait)) {
                wait = waiter.report(wait, limitNanos, describe(offset, compare, value, seen));
            }
        }
    }

    boolean test(MemorySegment words, long offset, DataType type, Compare compare, long value) {
        return holds(read(words, offset, type.bytes()), type, compare, value) || notYet();
    }

    long read(MemorySegment words, long offset, int bytes) {
        heap.locateWord(words, offset, bytes);
        return Words.loadAcquire(words, offset, bytes);
    }

    /** The caller of a test may be looping on it, so a test too must notice a failure and help messages along. */
    boolean notYet() {
        fabric.check();
        engine.lookForLosses();
        untimed.poll();
        return false;
    }

    private String describe(long offset, Compare compare, long value, long seen) {
        return "the word at offset " + offset + " on PE " + fabric.group().rank() + " to be " + compare + " " + value
                + "; it is " + seen;
    }
}
