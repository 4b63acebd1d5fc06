package dev.gda.gin.internal;

import dev.gda.api.concurrent.Waiter;
import dev.gda.gin.SignalDescriber;
import dev.gda.job.Group;
import dev.gda.job.endpoint.EndpointRegistry;
import dev.gda.job.fabric.FailureState;
import java.lang.foreign.MemorySegment;
import org.jspecify.annotations.Nullable;

/** A context's waits. Each ends if a rank has failed, or a post of any context of this rank. */
public final class SignalWaits {
    public static final int COUNTER_BITS = 56;
    public static final String SIGNAL = "signal";
    static final String BARRIER = "the barrier count of rank";

    private final Group group;
    private final FailureState failure;
    private final Waiter waiter;
    private final EndpointRegistry endpoints;
    private final GinOps ops;
    private final @Nullable SignalDescriber describer;
    private final @Nullable CheckedGinOps check;

    public SignalWaits(
            GinEngine engine, GinOps ops, @Nullable SignalDescriber describer, @Nullable CheckedGinOps check) {
        this.group = engine.fabric.group();
        this.failure = engine.fabric.failure();
        this.waiter = engine.fabric.waiter();
        this.endpoints = engine.endpoints;
        this.ops = ops;
        this.check = check;
        this.describer = describer;
    }

    /** Compares the low {@code bits} bits modulo their range, so that the answer is right across a wrap. */
    public static boolean hasReached(long value, long target, int bits) {
        return (value - target) << (Long.SIZE - bits) >= 0;
    }

    static long low(long value, int bits) {
        return value & (-1L >>> (Long.SIZE - bits));
    }

    /** Callers may loop on this in place of waiting, so it does what a wait would. */
    public long read(MemorySegment words, long offset) {
        failure.check();
        ops.ringOwnDeferred();
        endpoints.pollForLoss();
        waiter.poll();
        long value = (long) GinOps.WORD.getAcquire(words, offset);
        if (check != null) {
            check.signalRead(words, offset);
        }
        return value;
    }

    /** {@code kind} and {@code which} name the word in errors. */
    public long await(
            MemorySegment words, long offset, long target, int bits, long limitNanos, String kind, long which) {
        ops.ringOwnDeferred();
        CheckedGinOps checked = check != null && !kind.equals(BARRIER) ? check : null;
        if (checked != null) {
            checked.beginWait();
        }
        long wait = Waiter.BEGIN;
        while (true) {
            // Acquire, paired with the sender's atomic or the NIC's ordered write: the data is read after this.
            long value = (long) GinOps.WORD.getAcquire(words, offset);
            if (hasReached(value, target, bits)) {
                if (checked != null) {
                    checked.endWait(words, offset);
                }
                return low(value, bits);
            } else if (checked != null && checked.landOne(words, offset)) {
                continue;
            }
            failure.check();
            if (Waiter.isSlow(wait) && kind.equals(BARRIER)) {
                endpoints.pollForUnreportedLoss();
            } else if (Waiter.isSlow(wait)) {
                endpoints.pollForLoss();
            }
            wait = waiter.pause(wait, limitNanos);
            if (Waiter.needsReport(wait)) {
                wait = waiter.report(wait, limitNanos, describe(kind, which, value, target, bits));
            }
        }
    }

    public long readCounter(int counter) {
        endpoints.pollForLoss();
        return low(ops.readCounter(counter), COUNTER_BITS);
    }

    public long awaitCounter(int counter, long target, int bits) {
        ops.ringDeferred();
        if (check != null) {
            check.ringDoorbells();
        }
        long wait = Waiter.BEGIN;
        while (true) {
            long value = readCounter(counter);
            if (hasReached(value, target, bits)) {
                return low(value, bits);
            } else if (check != null && check.stepCounter(counter)) {
                continue;
            }
            wait = waiter.pause(wait);
            if (Waiter.needsReport(wait)) {
                wait = waiter.report(wait, describe("counter", counter, value, target, bits));
            }
        }
    }

    public void awaitFlush(int peer, long ticket) {
        ops.ringDeferred();
        for (long wait = Waiter.BEGIN; !ops.hasCompleted(peer, ticket); ) {
            wait = waiter.pause(wait);
            if (Waiter.needsReport(wait)) {
                wait = waiter.report(
                        wait,
                        "a flush to rank " + group.jobRank(peer) + "; outstanding requests: " + ops.outstanding(peer));
            }
        }
    }

    private String describe(String kind, long which, long value, long target, int bits) {
        if (describer != null && kind.equals(SIGNAL)) {
            return describer.describe((int) which, value, target);
        }
        return kind + " " + which + " on rank " + group.job().rank() + " to reach "
                + Long.toUnsignedString(low(target, bits)) + " (it is " + Long.toUnsignedString(low(value, bits)) + ")";
    }
}
