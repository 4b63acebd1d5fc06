package dev.gda.server;

import dev.gda.api.Device;
import dev.gda.api.GdaException;
import dev.gda.api.PeerFailedException;
import dev.gda.api.failure.Cleanup;
import dev.gda.api.failure.Failures;
import dev.gda.api.wire.WireReader;
import dev.gda.api.wire.WireWriter;
import dev.gda.server.control.ControlChannel;
import dev.gda.server.control.Negotiation;
import dev.gda.server.poll.PollLoop;
import java.net.InetSocketAddress;
import java.time.Duration;
import java.util.Set;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.TimeUnit;
import java.util.function.Consumer;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;

/**
 * A queue pair to one peer, and a socket beside it for messages and heartbeats. Transfers follow the rules of
 * {@link AsyncQueuePair}. When the peer fails or leaves, or a transfer fails, the connection ends and frees what it
 * holds; the node's buffers and other connections stay as they are. Thread-safe.
 */
public final class Connection implements AutoCloseable {
    private final long node;
    private final Consumer<Connection> onClose;
    private final ControlChannel control;
    private final Device device;
    private final long peerNode;
    private final AsyncQueuePair queue;
    private final Set<RemoteBuffer> imports = ConcurrentHashMap.newKeySet();
    private final CompletableFuture<@Nullable Void> closed = new CompletableFuture<>();

    Connection(
            long node, ControlChannel control, Negotiation.Agreed agreed, Poller poller, Consumer<Connection> onClose) {
        this.onClose = onClose;
        this.node = node;
        this.control = control;
        this.device = agreed.device();
        this.peerNode = agreed.peerNode();
        this.queue = poller.futures(device, agreed.queuePair(), control.peer, cause -> control.end(cause, false));
    }

    /** Returns what errors call the peer, such as {@code the server at 10.0.0.1:7000}. */
    public String peer() {
        return control.peer;
    }

    public InetSocketAddress peerAddress() {
        return control.address();
    }

    /** Returns the name of the provider that the two ends settled on. */
    public String provider() {
        return device.provider();
    }

    /** Returns the bytes that this peer passes to {@link #importBuffer}. They give it the buffer's rights. */
    public byte[] describe(LocalBuffer buffer) {
        byte[] region = buffer.on(node, device).descriptor();
        return new WireWriter().putLong(node).putBytes(region).toBytes();
    }

    /**
     * Imports what the peer's {@link #describe} made.
     *
     * @throws GdaException if it is stale, from an earlier life of the peer, or from another node
     */
    public RemoteBuffer importBuffer(byte[] descriptor) {
        WireReader in = new WireReader(descriptor, "buffer descriptor");
        long owner = in.getLong();
        byte[] region = in.getBytes();
        in.end();
        if (owner != peerNode) {
            throw new GdaException(
                    "This descriptor is stale or another node's: it does not come from the present life of " + peer()
                            + ". Ask the peer for a new one.");
        }
        control.throwIfEnded();
        RemoteBuffer buffer;
        try {
            buffer = new RemoteBuffer(control, device.importRegion(region), imports::remove);
        } catch (PeerFailedException e) {
            throw new PeerFailedException(e.rank(), "Lost " + peer() + ". " + e.getMessage(), e);
        }
        imports.add(buffer);
        if (control.ended.isDone()) {
            buffer.close();
        }
        return buffer;
    }

    /** Reads the peer's memory, without its program taking part. */
    public CompletableFuture<@Nullable Void> get(
            LocalBuffer dest, long destOffset, RemoteBuffer source, long sourceOffset, long bytes) {
        return post(() -> queue.get(dest.on(node, device), destOffset, source.through(control), sourceOffset, bytes));
    }

    /** Writes the peer's memory. When the future completes, the data is there. */
    public CompletableFuture<@Nullable Void> put(
            RemoteBuffer dest, long destOffset, LocalBuffer source, long sourceOffset, long bytes) {
        return post(() -> queue.put(dest.through(control), destOffset, source.on(node, device), sourceOffset, bytes));
    }

    /** Adds to an aligned 64-bit word, and gives what it held before. */
    public CompletableFuture<Long> atomicFetchAdd(RemoteBuffer buffer, long offset, long value) {
        return post(() -> queue.atomicFetchAdd(buffer.through(control), offset, value));
    }

    /** Sets an aligned 64-bit word to {@code value} if it holds {@code expected}, and gives what it held before. */
    public CompletableFuture<Long> atomicCompareSwap(RemoteBuffer buffer, long offset, long expected, long value) {
        return post(() -> queue.atomicCompareSwap(buffer.through(control), offset, expected, value));
    }

    /**
     * Sends a message of under 64 MiB over the socket. While the peer has 8 MiB of earlier ones to receive, it waits;
     * a callback on a poller never does, and may run 32 MiB further ahead. To announce a put, wait for its future first.
     *
     * @throws GdaException if the message was not sent, as when the connection has ended
     */
    public void send(byte[] message) {
        control.send(message, !PollLoop.isOnPoller());
    }

    /** As {@link #send}, but returns false, having sent nothing, where that would wait. */
    public boolean trySend(byte[] message) {
        return control.trySend(message);
    }

    /** Completes when {@link #trySend} would succeed, unless another sender is quicker. It fails as a send does. */
    public CompletableFuture<@Nullable Void> whenWritable() {
        return control.whenWritable();
    }

    /**
     * Gives the peer's next message. Those that arrived before the connection ended are still given. Giving up on the
     * future, or on a stage made from it, by a time limit, an interrupt or a cancel leaves the message to the next receive.
     * Kotlin's {@code withTimeoutOrNull} can drop a value that its block has already got: assign the message to a
     * variable inside the block, or use {@link #receive(Duration)}.
     */
    public CompletableFuture<byte[]> receive() {
        return control.receive();
    }

    /** As {@link #receive()}, but gives null if no message comes within {@code limit}. */
    @SuppressWarnings("NullAway") // the same future, which may now give null
    public CompletableFuture<byte @Nullable []> receive(Duration limit) {
        long nanos = TimeUnit.NANOSECONDS.convert(limit);
        return receive().completeOnTimeout(null, nanos, TimeUnit.NANOSECONDS);
    }

    /** Completes when the connection has ended and its transfers have: exceptionally, unless one side closed it. */
    public CompletableFuture<@Nullable Void> closed() {
        return closed.copy();
    }

    /** Ends the connection. Transfers that have not completed fail, and may or may not have taken effect. */
    @Override
    public void close() {
        control.close();
        release();
    }

    @Override
    public String toString() {
        return "connection to " + peer() + " over " + provider();
    }

    /** Frees all, once the control channel has ended. It may run more than once. */
    void release() {
        ControlChannel.End end = control.ended.join();
        Cleanup cleanup = new Cleanup().run(() -> queue.abort(end.cause())).run(queue::close);
        imports.forEach(buffer -> cleanup.run(buffer::close));
        onClose.accept(this);
        if (end.orderly()) {
            closed.complete(null);
        } else {
            closed.completeExceptionally(end.cause());
        }
        cleanup.finish();
    }

    /** The end of the connection closes its imports, and the caller should hear of the first, not the second. */
    private <T extends @Nullable Object> CompletableFuture<T> post(Supplier<CompletableFuture<T>> operation) {
        try {
            return operation.get();
        } catch (IllegalStateException e) {
            if (control.ended.isDone()) {
                return CompletableFuture.failedFuture(
                        Failures.here(control.ended.join().cause()));
            }
            throw e;
        }
    }
}
