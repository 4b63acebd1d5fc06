package dev.gda.server.request;

import dev.gda.server.NodeCounter;
import dev.gda.server.observe.Tally;
import java.nio.charset.StandardCharsets;
import java.util.LinkedHashMap;
import java.util.Map;
import java.util.Objects;
import java.util.SequencedMap;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CompletionException;
import java.util.concurrent.CompletionStage;
import java.util.concurrent.TimeUnit;
import java.util.function.Consumer;
import java.util.function.Function;
import org.jspecify.annotations.Nullable;

/** The answering half of requests and replies. Requests that come before there is a handler wait for it. Thread-safe. */
public final class Replies {
    private static final int LONGEST_FAILURE = 4096;

    private final byte channel;
    private final Tally tally;
    private final Consumer<byte[]> sender;

    /** By each request's number, what handles it once there is a handler. */
    private final SequencedMap<Long, Consumer<Function<byte[], ? extends CompletionStage<byte[]>>>> early =
            new LinkedHashMap<>();

    private @Nullable Function<byte[], ? extends CompletionStage<byte[]>> handler;
    private boolean handlerGiven;

    public Replies(byte channel, Tally tally, Consumer<byte[]> sender) {
        this.channel = channel;
        this.tally = tally;
        this.sender = sender;
    }

    /** The handler gets those that have waited on this thread, and only then the later ones, so it sees all in order. */
    public void answerWith(Function<byte[], ? extends CompletionStage<byte[]>> given) {
        synchronized (this) {
            if (handlerGiven) {
                throw new IllegalStateException("This connection has a handler for requests already");
            }
            handlerGiven = true;
        }
        while (true) {
            Map.Entry<Long, Consumer<Function<byte[], ? extends CompletionStage<byte[]>>>> next;
            synchronized (this) {
                next = early.pollFirstEntry();
                if (next == null) {
                    handler = given;
                    return;
                }
            }
            next.getValue().accept(given);
        }
    }

    public void onRequest(byte[] frame) {
        tally.add(NodeCounter.REQUESTS_RECEIVED, 1);
        CompletableFuture<byte[]> answer = new CompletableFuture<>();
        var _ = answer.thenAccept(sender);
        Function<byte[], ? extends CompletionStage<byte[]>> known;
        synchronized (this) {
            known = handler;
            if (known == null) {
                long id = RequestFrame.id(frame);
                early.put(id, later -> handle(later, frame, answer));
                var _ = answer.thenRun(() -> forget(id));
            }
        }
        if (known != null) {
            handle(known, frame, answer);
        }
        long limit = RequestFrame.limit(frame);
        if (limit > 0 && !answer.isDone()) {
            var _ = answer.completeOnTimeout(
                    frame(RequestFrame.EXPIRED, RequestFrame.id(frame), new byte[0]), limit, TimeUnit.NANOSECONDS);
        }
    }

    /** Drops the requests that wait for a handler. */
    public synchronized void end() {
        early.clear();
    }

    private synchronized void forget(long id) {
        early.remove(id);
    }

    private void handle(
            Function<byte[], ? extends CompletionStage<byte[]>> with,
            byte[] request,
            CompletableFuture<byte[]> answer) {
        long id = RequestFrame.id(request);
        try {
            with.apply(RequestFrame.body(request))
                    .whenComplete((reply, why) -> answer.complete(why == null ? reply(id, reply) : failure(id, why)));
        } catch (Throwable e) { // a Kotlin handler may throw any kind
            answer.complete(failure(id, e));
        }
    }

    private byte[] reply(long id, byte @Nullable [] body) {
        try {
            RequestFrame.requireFits(Objects.requireNonNull(body, "The handler's reply is null"), "reply");
            return frame(RequestFrame.REPLY, id, body);
        } catch (RuntimeException e) {
            return failure(id, e);
        }
    }

    private byte[] failure(long id, Throwable why) {
        String text =
                String.valueOf(why instanceof CompletionException && why.getCause() != null ? why.getCause() : why);
        String told = text.substring(0, Math.min(text.length(), LONGEST_FAILURE));
        return frame(RequestFrame.FAILURE, id, told.getBytes(StandardCharsets.UTF_8));
    }

    private byte[] frame(byte kind, long id, byte[] body) {
        return RequestFrame.of(channel, kind, id, 0, body);
    }
}
