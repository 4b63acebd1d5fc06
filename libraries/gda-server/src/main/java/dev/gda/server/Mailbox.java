package dev.gda.server;

import dev.gda.api.GdaException;
import dev.gda.api.failure.Failures;
import dev.gda.link.Link;
import java.util.ArrayDeque;
import java.util.Queue;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.Executor;
import org.jspecify.annotations.Nullable;

/** The messages that a connection has received, and those who wait for them. Thread-safe. */
final class Mailbox {
    /** The most that may lie unread. Each message counts for a little more than its length. */
    static final long LIMIT_BYTES = 2L * Link.MAX_MESSAGE;

    private static final int OVERHEAD_BYTES = 64;

    private final Executor executor;
    private final Queue<byte[]> messages = new ArrayDeque<>();
    private final Queue<Receipt> receipts = new ArrayDeque<>();
    private long unreadBytes;
    private @Nullable GdaException end;

    /** Futures complete on {@code executor}, so that their callbacks cannot hold up the network's thread. */
    Mailbox(Executor executor) {
        this.executor = executor;
    }

    synchronized void add(byte[] message) {
        Receipt receipt = receipts.poll();
        if (receipt != null) {
            executor.execute(() -> receipt.deliver(message));
            return;
        }
        unreadBytes += message.length + OVERHEAD_BYTES;
        if (unreadBytes > LIMIT_BYTES) {
            throw new GdaException("it sent more than " + LIMIT_BYTES + " bytes of messages that nobody received");
        }
        messages.add(message);
    }

    /** What has arrived can still be received. */
    synchronized void end(GdaException cause) {
        end = end == null ? cause : end;
        for (Receipt receipt : receipts) {
            executor.execute(() -> receipt.fail(Failures.here(cause)));
        }
        receipts.clear();
    }

    synchronized CompletableFuture<byte[]> receive() {
        byte[] message = messages.poll();
        if (message != null) {
            unreadBytes -= message.length + OVERHEAD_BYTES;
            return CompletableFuture.completedFuture(message);
        }
        if (end != null) {
            return CompletableFuture.failedFuture(Failures.here(end));
        }
        Receipt receipt = new Receipt();
        receipts.add(receipt);
        return receipt;
    }

    private synchronized boolean withdraw(Receipt receipt) {
        return receipts.remove(receipt);
    }

    /** A caller who gives up, by cancel or a timeout, leaves the message for the next. */
    private final class Receipt extends CompletableFuture<byte[]> {
        @Override
        public boolean cancel(boolean mayInterrupt) {
            return withdraw(this) ? super.cancel(mayInterrupt) : isCancelled();
        }

        @Override
        public boolean completeExceptionally(Throwable cause) {
            return withdraw(this) && super.completeExceptionally(cause);
        }

        @Override
        public boolean complete(byte[] substitute) {
            return withdraw(this) && super.complete(substitute);
        }

        void deliver(byte[] message) {
            super.complete(message);
        }

        void fail(Throwable cause) {
            super.completeExceptionally(cause);
        }
    }
}
