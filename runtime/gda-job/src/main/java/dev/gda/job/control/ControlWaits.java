package dev.gda.job.control;

import dev.gda.api.GdaException;
import dev.gda.api.GdaTimeoutException;
import dev.gda.api.Settings;
import dev.gda.api.concurrent.RunningClock;
import dev.gda.api.concurrent.Waiter;
import dev.gda.api.trace.FlightEvents;
import dev.gda.api.wire.WireReader;
import dev.gda.api.wire.WireWriter;
import java.time.Duration;
import java.util.Objects;
import java.util.function.BooleanSupplier;
import java.util.function.Supplier;

/** Waits on the control links, with their time limits and stall reports. Thread-safe. */
public final class ControlWaits {
    private final int rank;
    private final Duration requestLimit;
    private final Membership membership;
    private final Messenger messenger;
    private final StallWatch stalls;

    ControlWaits(int rank, Settings settings, Membership membership, Messenger messenger, StallWatch stalls) {
        this.rank = rank;
        this.requestLimit = settings.get(Settings.STARTUP);
        this.membership = membership;
        this.messenger = messenger;
        this.stalls = stalls;
    }

    /** Asks a rank's service, this rank's included, and waits for the answer. */
    public WireReader request(int peer, String service, WireWriter request) {
        try (Messenger.Reply reply = messenger.ask(peer, service, request)) {
            return reply.open(receive(reply.key, requestLimit, "rank " + peer + " to answer", () -> {
                membership.requireAlive(failed -> failed == peer || failed == rank);
                // Once all are done, ranks leave without answering, and their going counts as no failure.
                if (membership.allDone()) {
                    throw new GdaException(
                            "Rank " + peer + " will not answer: every rank has closed the job or failed");
                }
            }));
        }
    }

    /** Waits for a message. {@code check} runs whenever the membership may have changed, and throws to end the wait. */
    byte[] receive(Mailbox.Key key, Duration limit, String what, Runnable check) {
        await(() -> what, limit, stalls.stallNanos(), () -> {
            if (!messenger.mailbox.holds(key)) {
                messenger.requireOpen();
                check.run();
            }
            return messenger.mailbox.holds(key);
        });
        return Objects.requireNonNull(messenger.mailbox.take(key));
    }

    /** Waits until {@code done}, which is asked at each message and change of membership. A zero limit is none. */
    void await(Supplier<String> what, Duration limit, long stallNanos, BooleanSupplier done) {
        long limitNanos = limit.isZero() ? Long.MAX_VALUE : Waiter.nanos(limit);
        long stallAt = stallNanos;
        try (var _ = stalls.blockedOn(what, 0)) {
            for (long start = RunningClock.nanos(); ; ) {
                long waited = RunningClock.nanos() - start;
                long version = messenger.mailbox.version();
                if (done.getAsBoolean()) {
                    return;
                } else if (waited >= limitNanos) {
                    throw new GdaTimeoutException("Rank " + rank + " timed out after " + waited / 1_000_000
                            + " ms waiting for " + what.get() + "." + stalled(what.get(), waited, true)
                            + " If that is merely slow, allow more time (GDA_TIMEOUT, or GDA_STARTUP for connecting).");
                } else if (waited >= stallAt) {
                    stallAt = Long.MAX_VALUE;
                    stalled(what.get(), waited, false);
                }
                long sleep = Math.min(RunningClock.STEP_NANOS, Math.min(limitNanos, stallAt) - waited);
                messenger.mailbox.awaitChange(version, sleep, what.get());
            }
        }
    }

    /** Reports a wait that has stalled or timed out, and returns sentences on the other ranks. */
    String stalled(String what, long waitedNanos, boolean timedOut) {
        FlightEvents.stall(rank, what, waitedNanos, timedOut);
        return stalls.requestReport(what, waitedNanos);
    }
}
