package dev.gda.server;

import dev.gda.api.Device;
import dev.gda.api.GdaException;
import dev.gda.api.Operation;
import dev.gda.api.Region;
import dev.gda.api.failure.Cleanup;
import dev.gda.api.failure.Failures;
import dev.gda.api.os.Arenas;
import dev.gda.server.control.ControlChannel;
import dev.gda.server.control.Negotiation;
import dev.gda.server.memory.BufferName;
import dev.gda.server.memory.ServedMemory;
import dev.gda.server.poll.PollLoop;
import dev.gda.server.transfer.NodeParts;
import dev.gda.server.transfer.PeerService;
import dev.gda.server.transfer.TransferQueue;
import java.lang.foreign.MemorySegment;
import java.net.InetSocketAddress;
import java.nio.ByteBuffer;
import java.time.Duration;
import java.util.Map;
import java.util.Objects;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CompletionStage;
import java.util.concurrent.TimeUnit;
import java.util.function.Consumer;
import java.util.function.Function;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;

/**
 * Queue pairs to one peer, and a socket beside them for messages and heartbeats. Thread-safe.
 *
 * <p>Any number of transfers may be outstanding, of any length. They start in order, and each takes effect after the puts
 * before it, unless both are striped and do not overlap. Each future completes exactly once, on failure and on close too,
 * and only then is its local memory free. So none can be cancelled, and {@link CompletableFuture#orTimeout} ends the
 * connection. A bad argument throws at once; every other failure is a {@link GdaException} in the future.
 *
 * <p>A transfer that fails does so alone. When the peer fails or leaves, or no rail reaches it, the connection ends and
 * frees what it holds; the node's buffers and other connections stay as they are.
 */
public final class Connection implements AutoCloseable {
    private final long node;
    private final Consumer<Connection> onClose;
    private final ControlChannel control;
    private final Device device;
    private final long peerNode;
    private final TransferQueue transfers;
    private final PeerService service;
    private final CompletableFuture<@Nullable Void> closed = new CompletableFuture<>();

    Connection(NodeParts parts, ControlChannel control, Negotiation.Agreed agreed, Consumer<Connection> onClose) {
        this.onClose = onClose;
        this.node = parts.buffers.node;
        this.control = control;
        this.device = agreed.rails().devices().get(agreed.pair().here());
        this.peerNode = agreed.peerNode();
        this.transfers = new TransferQueue(parts, control, agreed);
        this.service = new PeerService(parts, control, agreed, transfers::recall);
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

    /**
     * As {@link LocalBuffer#descriptor()}, but registers host memory with this connection's device now, and shows the
     * rights that the peer has through that.
     */
    public byte[] describe(LocalBuffer buffer) {
        ServedMemory memory = own(buffer);
        boolean isHost = memory.kind != BufferName.Kind.FILE && memory.kind != BufferName.Kind.GPU;
        Region region = isHost ? memory.on(device) : null;
        return memory.name(region == null ? memory.rights : memory.rightsThrough(device, region))
                .toBytes();
    }

    /**
     * Imports a descriptor of the peer's, however old and wherever it was got. That asks nobody; the first transfer fetches
     * the buffer's keys.
     *
     * @throws GdaException if it is from an earlier life of the peer, or from another node
     */
    public RemoteBuffer importBuffer(byte[] descriptor) {
        BufferName name = BufferName.read(descriptor);
        if (name.node() != peerNode) {
            throw new GdaException(
                    "This descriptor is stale or another node's: it does not come from the present life of " + peer()
                            + ". Ask the peer for a new one.");
        }
        control.throwIfEnded();
        return new RemoteBuffer(control, name);
    }

    /** Reads the peer's memory, without its program taking part. */
    public CompletableFuture<@Nullable Void> get(
            LocalBuffer dest, long destOffset, RemoteBuffer source, long sourceOffset, long bytes) {
        return get(dest, source, Transfer.of(destOffset, sourceOffset, bytes));
    }

    /** Reads a list of pieces. If one is out of range, nothing is sent. */
    public CompletableFuture<@Nullable Void> get(LocalBuffer dest, RemoteBuffer source, Transfer transfer) {
        AsyncQueuePair.requireWritable(own(dest).isWritable());
        transfer.pieces.requireWithin(dest.size(), source.size());
        return transfer(Operation.GET, dest, source, transfer);
    }

    /** Fills memory that is not registered, which may wrap an array, through the node's pool. */
    public CompletableFuture<@Nullable Void> get(MemorySegment dest, RemoteBuffer source, long sourceOffset) {
        Objects.checkFromIndexSize(sourceOffset, dest.byteSize(), source.size());
        return get(dest, source, Transfer.of(0, sourceOffset, dest.byteSize()));
    }

    /** Reads a list of pieces into memory that is not registered. */
    public CompletableFuture<@Nullable Void> get(MemorySegment dest, RemoteBuffer source, Transfer transfer) {
        AsyncQueuePair.requireWritable(!dest.isReadOnly());
        transfer.pieces.requireWithin(dest.byteSize(), source.size());
        return transfer(Operation.GET, dest, source, transfer);
    }

    /** Fills a buffer of any kind from its position to its limit, and moves neither. */
    public CompletableFuture<@Nullable Void> get(ByteBuffer dest, RemoteBuffer source, long sourceOffset) {
        return get(MemorySegment.ofBuffer(dest), source, sourceOffset);
    }

    public CompletableFuture<@Nullable Void> get(byte[] dest, RemoteBuffer source, long sourceOffset) {
        return get(MemorySegment.ofArray(dest), source, sourceOffset);
    }

    /** Writes the peer's memory. When the future completes, the data is there. */
    public CompletableFuture<@Nullable Void> put(
            RemoteBuffer dest, long destOffset, LocalBuffer source, long sourceOffset, long bytes) {
        return put(dest, source, Transfer.of(destOffset, sourceOffset, bytes));
    }

    /** Writes a list of pieces. If one is out of range, nothing is sent. */
    public CompletableFuture<@Nullable Void> put(RemoteBuffer dest, LocalBuffer source, Transfer transfer) {
        transfer.pieces.requireWithin(dest.size(), own(source).size);
        return transfer(Operation.PUT, source, dest, transfer);
    }

    /** Writes all of a segment that is not registered, through the node's pool. */
    public CompletableFuture<@Nullable Void> put(RemoteBuffer dest, long destOffset, MemorySegment source) {
        Objects.checkFromIndexSize(destOffset, source.byteSize(), dest.size());
        return put(dest, source, Transfer.of(destOffset, 0, source.byteSize()));
    }

    /** Writes a list of pieces from memory that is not registered. */
    public CompletableFuture<@Nullable Void> put(RemoteBuffer dest, MemorySegment source, Transfer transfer) {
        transfer.pieces.requireWithin(dest.size(), source.byteSize());
        return transfer(Operation.PUT, source, dest, transfer);
    }

    /** Writes a buffer of any kind from its position to its limit, and moves neither. */
    public CompletableFuture<@Nullable Void> put(RemoteBuffer dest, long destOffset, ByteBuffer source) {
        return put(dest, destOffset, MemorySegment.ofBuffer(source));
    }

    public CompletableFuture<@Nullable Void> put(RemoteBuffer dest, long destOffset, byte[] source) {
        return put(dest, destOffset, MemorySegment.ofArray(source));
    }

    /** Adds to an aligned 64-bit word, and gives what it held before. */
    public CompletableFuture<Long> atomicFetchAdd(RemoteBuffer buffer, long offset, long value) {
        return atomic(Operation.ATOMIC_ADD, buffer, offset, 0, value);
    }

    /** Sets an aligned 64-bit word to {@code value} if it holds {@code expected}, and gives what it held before. */
    public CompletableFuture<Long> atomicCompareSwap(RemoteBuffer buffer, long offset, long expected, long value) {
        return atomic(Operation.ATOMIC_COMPARE_SWAP, buffer, offset, expected, value);
    }

    /**
     * Sends a request of up to 16 MiB, and gives the reply. The future fails alone: with a
     * {@link dev.gda.api.GdaTimeoutException} after {@code limit}, with what the peer's handler threw, or at once if 65,536
     * requests or 256 MiB of them are in flight. It may be cancelled, which does not stop the handler.
     */
    public CompletableFuture<byte[]> request(byte[] message, Duration limit) {
        if (!limit.isPositive()) {
            throw new IllegalArgumentException("The limit of a request must be positive, not " + limit);
        }
        return control.requests.send(message, limit);
    }

    /**
     * Sets what answers the peer's requests, once; those that came earlier have waited for it. The handler gets them in
     * order, on a thread that serves other connections too, so it must not block: give slow work to another thread.
     */
    public void onRequest(Function<byte[], ? extends CompletionStage<byte[]>> handler) {
        control.replies.answerWith(handler);
    }

    /**
     * Sends a message of under 64 MiB over the socket. While the peer has 8 MiB of earlier ones to receive, it waits;
     * a callback on a poller never does, and may run 32 MiB further ahead. It can overtake a put: announce one
     * with {@link Transfer#notifying}.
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

    /** Returns what this end has done so far. */
    public Map<NodeCounter, Long> counters() {
        return control.tally.snapshot();
    }

    /** Returns how many bytes of this end's gets and puts each of its devices has carried, by the device's name. */
    public Map<String, Long> bytesByDevice() {
        return transfers.bytesByDevice();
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
        Cleanup cleanup = new Cleanup()
                .run(() -> transfers.end(end.cause()))
                .run(service::close)
                .run(control::endRequests);
        onClose.accept(this);
        if (end.orderly()) {
            closed.complete(null);
        } else {
            closed.completeExceptionally(end.cause());
        }
        cleanup.finish();
    }

    boolean hasEnded() {
        return control.ended.isDone();
    }

    void openRails() {
        transfers.openRails();
    }

    private CompletableFuture<@Nullable Void> transfer(
            Operation operation, LocalBuffer local, RemoteBuffer remote, Transfer transfer) {
        BufferName name = permitted(operation, remote);
        return post(() -> transfers.transfer(operation, local.memory, name, transfer.pieces, transfer.notification));
    }

    private CompletableFuture<@Nullable Void> transfer(
            Operation operation, MemorySegment local, RemoteBuffer remote, Transfer transfer) {
        if (!local.scope().isAlive()) {
            throw new IllegalStateException("Cannot use memory whose arena is closed");
        } else if (Arenas.isConfined(local)) {
            throw new IllegalArgumentException("Cannot use memory of a confined arena, since another thread copies it."
                    + " Use Arena.ofShared() in place of Arena.ofConfined().");
        }
        return transfers.transfer(
                operation, local, permitted(operation, remote), transfer.pieces, transfer.notification);
    }

    private CompletableFuture<Long> atomic(
            Operation operation, RemoteBuffer buffer, long offset, long expected, long value) {
        Objects.checkFromIndexSize(offset, Long.BYTES, buffer.size());
        BufferName name = permitted(operation, buffer);
        AsyncQueuePair.requireAligned(name.lead() + offset, offset);
        return transfers.atomic(operation, name, offset, expected, value);
    }

    private BufferName permitted(Operation operation, RemoteBuffer buffer) {
        BufferName name = buffer.through(control);
        AsyncQueuePair.requireRight(operation, name.rights());
        return name;
    }

    private ServedMemory own(LocalBuffer buffer) {
        buffer.memory.requireOwner(node);
        return buffer.memory;
    }

    /** A node's close ends its connections and then its buffers, and the caller should hear of the first. */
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
