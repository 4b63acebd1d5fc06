package dev.gda.server.request;

import dev.gda.api.GdaException;
import dev.gda.api.GdaTimeoutException;
import dev.gda.api.concurrent.RunningClock;
import dev.gda.api.concurrent.Waiter;
import dev.gda.api.failure.Failures;
import dev.gda.server.NodeCounter;
import dev.gda.server.observe.Tally;
import java.nio.charset.StandardCharsets;
import java.time.Duration;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.TimeUnit;
import java.util.function.Consumer;
import org.jspecify.annotations.Nullable;

/**
 * The asking half of requests and replies. The peer answers each request exactly once, if only to say that its time is
 * up, and until then it counts as in flight: so the limits here also bound the peer's memory. Thread-safe.
 */
public final class Requests {
    public static final int MOST_IN_FLIGHT = 1 << 16;
    public static final long MOST_BYTES_IN_FLIGHT = 256 << 20;

    private static final long NEVER = Long.MAX_VALUE;

    /** Looking for requests that are overdue takes about a twentieth of this for each that is in flight. */
    private static final long SWEEP_NANOS_EACH = 500;

    private record Pending(CompletableFuture<byte[]> future, int bytes, long limit, long due) {}

    private final String peer;
    private final byte channel;
    private final boolean bounded;
    private final Tally tally;
    private final Consumer<byte[]> sender;
    private final Map<Long, Pending> pending = new HashMap<>();
    private final long origin = RunningClock.nanos();
    private long lastId;
    private long bytesInFlight;

    /** One timer serves all requests, since setting one for each would cost as much as the request. */
    private CompletableFuture<Boolean> timer = new CompletableFuture<>();

    private long timerDue = NEVER;
    private @Nullable GdaException end;

    /** Each frame that {@code sender} gets starts with {@code channel}. */
    public Requests(String peer, byte channel, boolean bounded, Tally tally, Consumer<byte[]> sender) {
        this.peer = peer;
        this.channel = channel;
        this.bounded = bounded;
        this.tally = tally;
        this.sender = sender;
    }

    /** A zero limit means none. */
    public CompletableFuture<byte[]> send(byte[] body, Duration limit) {
        RequestFrame.requireFits(body, "request");
        long nanos = Waiter.nanos(limit);
        CompletableFuture<byte[]> future = new CompletableFuture<>();
        long id;
        synchronized (this) {
            if (end != null) {
                return CompletableFuture.failedFuture(Failures.here(end));
            } else if (bounded
                    && (pending.size() == MOST_IN_FLIGHT || bytesInFlight + body.length > MOST_BYTES_IN_FLIGHT)) {
                tally.add(NodeCounter.FAILED_REQUESTS, 1);
                return CompletableFuture.failedFuture(tooMany());
            }
            id = ++lastId;
            long due = nanos == 0 || nanos > NEVER / 2 ? NEVER : now() + nanos;
            pending.put(id, new Pending(future, body.length, nanos, due));
            bytesInFlight += body.length;
            tally.add(NodeCounter.REQUESTS_SENT, 1);
            tally.add(NodeCounter.REQUESTS_IN_FLIGHT, 1);
            setTimer(due);
        }
        sender.accept(RequestFrame.of(channel, RequestFrame.REQUEST, id, nanos, body));
        return future;
    }

    public void onAnswer(byte[] frame) {
        Pending request;
        synchronized (this) {
            request = pending.remove(RequestFrame.id(frame));
            if (request == null) {
                return;
            }
            bytesInFlight -= request.bytes;
        }
        tally.add(NodeCounter.REQUESTS_IN_FLIGHT, -1);
        byte[] body = RequestFrame.body(frame);
        switch (RequestFrame.kind(frame)) {
            case RequestFrame.REPLY -> request.future.complete(body);
            case RequestFrame.EXPIRED -> fail(request, timedOut(request));
            default ->
                fail(
                        request,
                        new GdaException(
                                "The request failed at " + peer + ": " + new String(body, StandardCharsets.UTF_8)));
        }
    }

    public void end(GdaException cause) {
        List<Pending> left;
        synchronized (this) {
            end = end == null ? cause : end;
            left = List.copyOf(pending.values());
            pending.clear();
            timer.complete(false);
        }
        tally.add(NodeCounter.REQUESTS_IN_FLIGHT, -left.size());
        left.forEach(request -> fail(request, Failures.here(cause)));
    }

    private void setTimer(long due) {
        if (due < timerDue) {
            timerDue = due;
            timer.complete(false);
            timer = new CompletableFuture<Boolean>().completeOnTimeout(true, due - now(), TimeUnit.NANOSECONDS);
            var _ = timer.thenAccept(fired -> {
                if (fired) {
                    Thread.startVirtualThread(this::sweep);
                }
            });
        }
    }

    private void sweep() {
        List<Pending> overdue = new ArrayList<>();
        synchronized (this) {
            long now = now();
            long next = NEVER;
            for (Pending request : pending.values()) {
                if (request.due > now) {
                    next = Math.min(next, request.due);
                } else if (!request.future.isDone()) {
                    overdue.add(request);
                }
            }
            timerDue = NEVER;
            setTimer(Math.max(next, now + SWEEP_NANOS_EACH * pending.size()));
        }
        overdue.forEach(request -> fail(request, timedOut(request)));
    }

    private void fail(Pending request, RuntimeException why) {
        if (request.future.completeExceptionally(why)) {
            tally.add(NodeCounter.FAILED_REQUESTS, 1);
        }
    }

    private long now() {
        return RunningClock.nanos() - origin;
    }

    private GdaTimeoutException timedOut(Pending request) {
        return new GdaTimeoutException("Timed out after " + TimeUnit.NANOSECONDS.toMillis(request.limit)
                + " ms waiting for " + peer + " to reply. Check that it has called onRequest, or allow more time.");
    }

    private GdaException tooMany() {
        return new GdaException("The request was not sent: " + peer + " has yet to answer " + pending.size()
                + " requests of " + bytesInFlight + " bytes, and the limits are " + MOST_IN_FLIGHT + " and "
                + (MOST_BYTES_IN_FLIGHT >> 20) + " MiB. Wait for some replies first.");
    }
}
