package dev.gda.server;

import dev.gda.api.CompletionHandler;
import dev.gda.api.GdaException;
import dev.gda.api.MessageHandler;
import dev.gda.api.Post;
import dev.gda.api.QueuePair;
import dev.gda.server.poll.PollLoop;
import dev.gda.server.poll.Polled;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.atomic.AtomicLong;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * A queue pair that a {@code Poller} polls. Post with the {@code try} forms and {@link #OPTIONS}, and call
 * {@link #posted} for each post that was accepted. Thread-safe.
 */
public final class Watch implements AutoCloseable {
    /** What each tagged post needs; others need {@link Post#THREAD_SAFE}. */
    public static final int OPTIONS = Post.COMPLETION | Post.THREAD_SAFE;

    private static final Logger LOG = LoggerFactory.getLogger(Watch.class);
    private static final int BATCH = 64;

    private final PollLoop poller;
    private final QueuePair queuePair;
    private final CompletionHandler completions;
    private final @Nullable MessageHandler messages;
    private final Polled polled = new Member();
    private final AtomicLong outstanding = new AtomicLong();
    private final CompletableFuture<@Nullable Void> ended = new CompletableFuture<>();

    Watch(PollLoop poller, QueuePair queuePair, CompletionHandler onCompletion, @Nullable MessageHandler onMessage) {
        this.poller = poller;
        this.queuePair = queuePair;
        this.completions = (tag, failure) -> {
            outstanding.decrementAndGet();
            try {
                onCompletion.onCompletion(tag, failure);
            } catch (Throwable e) { // a Kotlin handler may throw any kind
                LOG.error("The handler of tag {} failed", tag, e);
            }
        };
        this.messages = onMessage == null
                ? null
                : (immediate, buffer, offset, bytes) -> {
                    try {
                        onMessage.onMessage(immediate, buffer, offset, bytes);
                    } catch (Throwable e) {
                        LOG.error("The handler of message {} failed", immediate, e);
                    }
                };
        poller.add(polled);
        if (messages != null) {
            poller.activate(polled);
        }
    }

    /** Tells the poller of one more completion to wait for, and wakes it. */
    public void posted() {
        outstanding.incrementAndGet();
        poller.activate(polled);
    }

    /** Completes once all tags have been handed over after a close, or exceptionally after a failure. */
    public CompletableFuture<@Nullable Void> ended() {
        return ended.copy();
    }

    /** Closes the queue pair, and hands over the tags that are left, on this thread. */
    @Override
    public void close() {
        try {
            queuePair.close();
        } finally {
            while (!ended.isDone()) {
                step();
            }
            poller.forget(polled);
        }
    }

    private synchronized int step() {
        if (ended.isDone()) {
            return 0;
        }
        try {
            int work = queuePair.poll(BATCH, Post.THREAD_SAFE, completions);
            return work + receive();
        } catch (GdaException failure) {
            ended.completeExceptionally(failure);
        } catch (IllegalStateException closed) {
            ended.complete(null);
        }
        return 1;
    }

    private int receive() {
        try {
            return messages == null ? 0 : queuePair.receive(BATCH, messages);
        } catch (GdaException failure) {
            queuePair.abort(failure);
            return 1; // poll reports the end, after the tags
        } catch (IllegalStateException closed) {
            queuePair.close();
            return 1;
        }
    }

    private final class Member extends Polled {
        @Override
        public int step() {
            return Watch.this.step();
        }

        @Override
        public boolean isExpecting() {
            return outstanding.get() > 0 && !ended.isDone();
        }

        @Override
        public boolean isListening() {
            return messages != null && !ended.isDone();
        }

        @Override
        public void close() {
            Watch.this.close();
        }
    }
}
