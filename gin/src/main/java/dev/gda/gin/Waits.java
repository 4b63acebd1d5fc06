package dev.gda.gin;

import dev.gda.api.concurrent.Waiter;
import dev.gda.gin.internal.SignalMeaning;
import dev.gda.job.fabric.Fabric;
import java.lang.foreign.MemorySegment;
import java.util.concurrent.atomic.AtomicLongArray;
import org.jspecify.annotations.Nullable;

/** A context's waits for signals and counters. Each ends if a rank or one of the context's own operations fails. */
final class Waits {
    static final int COUNTER_BITS = 56;
    static final String SIGNAL = "signal";

    private static final int STEPS_PER_ERROR_CHECK = 64;

    private final Fabric fabric;
    private final Waiter waiter;
    private final Channels channels;
    private final AtomicLongArray counters;
    private final @Nullable SignalMeaning meaning =
            SignalMeaning.CREATING.isBound() ? SignalMeaning.CREATING.get() : null;

    Waits(Fabric fabric, Channels channels, AtomicLongArray counters) {
        this.fabric = fabric;
        this.waiter = fabric.waiter();
        this.channels = channels;
        this.counters = counters;
    }

    /** Compares the low {@code bits} bits as on a circle, so that the answer is right across a wrap. */
    static boolean hasReached(long value, long target, int bits) {
        return (value - target) << (Long.SIZE - bits) >= 0;
    }

    static long low(long value, int bits) {
        return value & (-1L >>> (Long.SIZE - bits));
    }

    /** Callers may loop on this in place of waiting, so it does what a wait would. */
    long read(MemorySegment words, long offset) {
        fabric.check();
        ringDeferred();
        waiter.poll();
        return (long) Operations.WORD.getAcquire(words, offset);
    }

    /** {@code kind} and {@code which} name the word in errors. */
    long await(MemorySegment words, long offset, long target, int bits, long limitNanos, String kind, long which) {
        ringDeferred();
        long wait = Waiter.BEGIN;
        for (int steps = 1; ; steps++) {
            // Acquire, paired with the sender's atomic or the NIC's ordered write: the data is read after this.
            long value = (long) Operations.WORD.getAcquire(words, offset);
            if (hasReached(value, target, bits)) {
                return low(value, bits);
            }
            fabric.check();
            if (steps % STEPS_PER_ERROR_CHECK == 0 && Waiter.isSlow(wait) && channels.areCallersToDrive()) {
                channels.hasten(); // an answer never comes to a put that failed
            }
            wait = waiter.pause(wait, limitNanos);
            if (Waiter.needsReport(wait)) {
                wait = waiter.report(wait, limitNanos, describe(kind, which, value, target, bits));
            }
        }
    }

    long readCounter(int counter) {
        channels.forEach(Channel::stepCounters);
        return low(counters.get(counter), COUNTER_BITS);
    }

    long awaitCounter(int counter, long target, int bits) {
        channels.ringDeferred();
        long wait = Waiter.BEGIN;
        while (true) {
            long value = readCounter(counter);
            if (hasReached(value, target, bits)) {
                return low(value, bits);
            }
            fabric.check();
            wait = waiter.pause(wait);
            if (Waiter.needsReport(wait)) {
                wait = waiter.report(wait, describe("counter", counter, value, target, bits));
            }
        }
    }

    private void ringDeferred() {
        if (channels.hasDeferred() && channels.areCallersToDrive()) {
            channels.ringDeferred();
        }
    }

    private String describe(String kind, long which, long value, long target, int bits) {
        if (meaning != null && kind.equals(SIGNAL)) {
            return meaning.describe((int) which, value, target);
        }
        return kind + " " + which + " on rank " + fabric.group().job().rank() + " to reach "
                + Long.toUnsignedString(low(target, bits)) + " (it is " + Long.toUnsignedString(low(value, bits)) + ")";
    }
}
