package sock;

import static dev.gda.api.Operation.ATOMIC_ADD;
import static dev.gda.api.Operation.ATOMIC_COMPARE_SWAP;
import static dev.gda.api.Operation.GET;
import static dev.gda.api.Operation.PUT;
import static dev.gda.api.Operation.SEND;
import static java.lang.foreign.ValueLayout.JAVA_LONG;

import dev.gda.api.Capabilities;
import dev.gda.api.CompletionHandler;
import dev.gda.api.GdaException;
import dev.gda.api.GdaTimeoutException;
import dev.gda.api.MessageHandler;
import dev.gda.api.Operation;
import dev.gda.api.PeerFailedException;
import dev.gda.api.Post;
import dev.gda.api.PostFailedException;
import dev.gda.api.QueuePair;
import dev.gda.api.QueuePairCounters;
import dev.gda.api.QueuePairOptions;
import dev.gda.api.Status;
import dev.gda.api.base.RegionTable;
import dev.gda.api.wire.Descriptor;
import dev.gda.api.wire.WireWriter;
import java.lang.foreign.MemorySegment;
import java.time.Duration;
import java.util.concurrent.locks.LockSupport;
import java.util.function.Consumer;

/**
 * Every post has completed when it returns, so the queue holds only tags that wait to be polled. The plain forms are the
 * {@code try} forms without a tag.
 */
final class SockQueuePair implements QueuePair {
    private static final int ALL_OPTIONS = 2 * Post.FENCE - 1;
    private static final int ASKS_FOR_TAG = Post.COMPLETION | Post.COMPLETION_IF_LAST;

    private record Counters(long requests, long doorbells, long stalls, boolean failed) implements QueuePairCounters {}

    private final Capabilities capabilities;
    private final String peer;
    private final long timeoutNanos;
    private final RegionTable<SockRegion> regions;
    private final Consumer<QueuePair> onClose;
    private final Target target;
    private final Packet packet = new Packet();
    private final long[] tags;
    private final GdaException[] outcomes;
    private volatile Socket socket;
    private volatile GdaException failure;
    private volatile boolean closed;

    // Guarded by this.
    private long tagged;
    private long polled;
    private boolean reportIfLast;
    private long requests;
    private long doorbells;
    private long stalls;

    SockQueuePair(
            Capabilities capabilities,
            QueuePairOptions options,
            Duration timeout,
            RegionTable<SockRegion> regions,
            Consumer<QueuePair> onClose) {
        this.capabilities = capabilities;
        this.regions = regions;
        this.onClose = onClose;
        peer = options.peer();
        timeoutNanos = timeout.isZero() ? Long.MAX_VALUE : timeout.toNanos();
        tags = new long[options.depth()];
        outcomes = new GdaException[options.depth()];
        target = new Target(regions, options.receiveDepth());
    }

    @Override
    public Capabilities capabilities() {
        return capabilities;
    }

    @Override
    public byte[] endpoint() {
        requireHealthy();
        return Descriptor.ENDPOINT.seal(Packet.PROVIDER, new WireWriter().putString(target.name));
    }

    @Override
    public synchronized void connect(byte[] peerEndpoint) {
        requireHealthy();
        if (socket != null) {
            throw new IllegalStateException("The queue pair is connected already");
        }
        socket = Socket.connectTo(Descriptor.ENDPOINT.open(Packet.PROVIDER, peerEndpoint).getString());
    }

    @Override
    public void put(long local, int lkey, long remote, int rkey, long bytes, int options) {
        transfer(PUT, local, lkey, remote, rkey, bytes, options, false, 0);
    }

    @Override
    public void put(MemorySegment source, long offset, int lkey, long remote, int rkey, long bytes, int options) {
        if (bytes >= 0 && bytes <= capabilities.inlineLimit()) {
            putInline(source, offset, remote, rkey, (int) bytes, options);
        } else {
            require(source.isNative(), "A put over the inline limit needs registered memory");
            put(source.address() + offset, lkey, remote, rkey, bytes, options);
        }
    }

    @Override
    public void putInline(MemorySegment source, long offset, long remote, int rkey, int bytes, int options) {
        inline(PUT, source, offset, bytes, remote, rkey, 0, options, false, 0);
    }

    @Override
    public synchronized void putLong(long value, long remote, int rkey, int options) {
        packet.memory.set(JAVA_LONG, Packet.HEADER, value);
        putInline(packet.memory, Packet.HEADER, remote, rkey, Long.BYTES, options);
    }

    @Override
    public void get(long local, int lkey, long remote, int rkey, long bytes, int options) {
        transfer(GET, local, lkey, remote, rkey, bytes, options, false, 0);
    }

    @Override
    public void atomicAdd(long remote, int rkey, long value, int options) {
        atomic(ATOMIC_ADD, 0, 0, remote, rkey, 0, value, options, false, 0);
    }

    @Override
    public synchronized long atomicFetchAdd(long remote, int rkey, long value, int options) {
        atomicAdd(remote, rkey, value, options);
        quiet();
        return packet.get(Packet.VALUE);
    }

    @Override
    public void atomicCompareSet(long remote, int rkey, long expected, long value, int options) {
        atomic(ATOMIC_COMPARE_SWAP, 0, 0, remote, rkey, expected, value, options, false, 0);
    }

    @Override
    public synchronized long atomicCompareSwap(long remote, int rkey, long expected, long value, int options) {
        atomicCompareSet(remote, rkey, expected, value, options);
        quiet();
        return packet.get(Packet.VALUE);
    }

    @Override
    public void send(int immediate, MemorySegment payload, long offset, int bytes, int options) {
        long start = System.nanoTime();
        while (!inline(SEND, payload, offset, bytes, 0, 0, immediate, options, false, 0)) {
            GdaException end = endOfWait(start);
            if (end != null) {
                throw end;
            }
            LockSupport.parkNanos(50_000);
        }
    }

    @Override
    public boolean tryPut(long local, int lkey, long remote, int rkey, long bytes, int options, long tag) {
        return transfer(PUT, local, lkey, remote, rkey, bytes, options, true, tag);
    }

    @Override
    public boolean tryPutInline(
            MemorySegment source, long offset, long remote, int rkey, int bytes, int options, long tag) {
        return inline(PUT, source, offset, bytes, remote, rkey, 0, options, true, tag);
    }

    @Override
    public boolean tryGet(long local, int lkey, long remote, int rkey, long bytes, int options, long tag) {
        return transfer(GET, local, lkey, remote, rkey, bytes, options, true, tag);
    }

    @Override
    public boolean tryAtomicAdd(long remote, int rkey, long value, int options, long tag) {
        return tryAtomicFetchAdd(0, 0, remote, rkey, value, options, tag);
    }

    @Override
    public boolean tryAtomicFetchAdd(long local, int lkey, long remote, int rkey, long value, int options, long tag) {
        return atomic(ATOMIC_ADD, local, lkey, remote, rkey, 0, value, options, true, tag);
    }

    @Override
    public boolean tryAtomicCompareSet(long remote, int rkey, long expected, long value, int options, long tag) {
        return tryAtomicCompareSwap(0, 0, remote, rkey, expected, value, options, tag);
    }

    @Override
    public boolean tryAtomicCompareSwap(
            long local, int lkey, long remote, int rkey, long expected, long value, int options, long tag) {
        return atomic(ATOMIC_COMPARE_SWAP, local, lkey, remote, rkey, expected, value, options, true, tag);
    }

    @Override
    public boolean trySend(int immediate, MemorySegment payload, long offset, int bytes, int options, long tag) {
        return inline(SEND, payload, offset, bytes, 0, 0, immediate, options, true, tag);
    }

    @Override
    public synchronized void ringDoorbell(int options) {
        requireHealthy();
        ring();
    }

    @Override
    public void quiet(int options) {
        ringDoorbell(options);
    }

    @Override
    public synchronized long mark(int options) {
        return requests;
    }

    @Override
    public boolean hasCompleted(long mark, int options) {
        quiet(options);
        return true;
    }

    @Override
    public synchronized int freeSlots(int options) {
        return tags.length - (int) (tagged - polled);
    }

    @Override
    public synchronized int poll(int limit, int options, CompletionHandler handler) {
        if (polled == tagged) {
            requireHealthy();
        }
        int count = 0;
        for (; count < limit && polled < tagged; count++) {
            int slot = (int) (polled++ % tags.length);
            handler.onCompletion(tags[slot], outcomes[slot]);
        }
        return count;
    }

    @Override
    public int receive(int limit, MessageHandler handler) {
        int count = closed ? 0 : target.receive(limit, handler);
        if (count == 0) {
            requireHealthy();
        }
        return count;
    }

    @Override
    public QueuePairCounters counters() {
        return new Counters(requests, doorbells, stalls, failure != null);
    }

    @Override
    public void abort(GdaException cause) {
        fail(cause);
        if (socket != null) {
            socket.shutDown();
        }
    }

    @Override
    public void close() {
        closed = true;
        abort(new GdaException("The queue pair to " + peer + " was closed"));
        target.close();
        synchronized (this) {
            if (socket != null) {
                socket.close();
            }
        }
        onClose.accept(this);
    }

    private synchronized boolean transfer(
            Operation kind, long local, int lkey, long remote, int rkey, long bytes, int options, boolean tries, long tag) {
        require(bytes >= 0, "The length is negative");
        if (!hasRoom(options, tries)) {
            return false;
        }
        SockRegion region = bytes == 0 ? null : localRegion(kind, local, lkey, bytes);
        for (long done = 0; done < bytes && failure == null; done += capabilities.largestMessage()) {
            long piece = Math.min(bytes - done, capabilities.largestMessage());
            if (kind == PUT) {
                copyLocally(kind, region, local + done, piece);
            }
            exchange(kind, remote + done, rkey, bytes - done, piece);
            if (kind == GET) {
                copyLocally(kind, region, local + done, piece);
            }
        }
        return complete(options, tries, tag);
    }

    private synchronized boolean inline(
            Operation kind,
            MemorySegment source,
            long offset,
            int bytes,
            long remote,
            int rkey,
            int immediate,
            int options,
            boolean tries,
            long tag) {
        int limit = kind == SEND ? MESSAGE_LIMIT : capabilities.inlineLimit();
        if (bytes < 0 || bytes > limit) {
            throw new IllegalArgumentException("The length must be from 0 to " + limit);
        }
        MemorySegment.copy(source, offset, packet.memory, Packet.HEADER, bytes);
        packet.set(Packet.VALUE, immediate);
        return hasRoom(options, tries)
                && ((kind == PUT && bytes == 0) || exchange(kind, remote, rkey, bytes, bytes))
                && complete(options, tries, tag);
    }

    /** The old value goes to {@code local}, unless that is 0. */
    private synchronized boolean atomic(
            Operation kind,
            long local,
            int lkey,
            long remote,
            int rkey,
            long expected,
            long value,
            int options,
            boolean tries,
            long tag) {
        require((local | remote) % Long.BYTES == 0, "An atomic's addresses must be a multiple of 8");
        if (!hasRoom(options, tries)) {
            return false;
        }
        SockRegion region = local == 0 ? null : localRegion(kind, local, lkey, Long.BYTES);
        packet.set(Packet.EXPECTED, expected).set(Packet.VALUE, value);
        exchange(kind, remote, rkey, Long.BYTES, 0);
        if (region != null) {
            packet.memory.set(JAVA_LONG, Packet.HEADER, packet.get(Packet.VALUE));
            copyLocally(kind, region, local, Long.BYTES);
        }
        return complete(options, tries, tag);
    }

    private boolean hasRoom(int options, boolean tries) {
        require((options & ~ALL_OPTIONS) == 0, "Unknown options");
        requireHealthy();
        if (socket == null) {
            throw new IllegalStateException("Call connect before posting");
        }
        if (!tries || (options & ASKS_FOR_TAG) == 0 || freeSlots(options) > 0) {
            return true;
        }
        if ((options & Post.SKIP_SLOT_CHECK) != 0) {
            throw new IllegalStateException("The queue is full, so the count of free slots was wrong");
        }
        stalls++;
        return false;
    }

    private SockRegion localRegion(Operation kind, long address, int lkey, long bytes) {
        SockRegion region = regions.find(RegionTable.LOCAL, lkey);
        if (region == null || !region.covers(address, bytes) || (kind != PUT && !region.isWritable())) {
            fail(new PostFailedException(Status.LOCAL_PROTECTION, kind, peer, ""));
        }
        return region;
    }

    private void copyLocally(Operation kind, SockRegion region, long address, long bytes) {
        if (failure == null && !region.copy(kind != PUT, address, packet, bytes)) {
            fail(new PostFailedException(Status.LOCAL_PROTECTION, kind, peer, ""));
        }
    }

    /** Sends the packet and waits for the answer. Returns false only if the peer has no room for a message. */
    private boolean exchange(Operation kind, long remote, int rkey, long remaining, long bytes) {
        packet.set(Packet.KIND, kind.ordinal()).set(Packet.ADDRESS, remote).set(Packet.KEY, rkey);
        packet.set(Packet.REMAINING, remaining).set(Packet.BYTES, bytes);
        long start = System.nanoTime();
        long received = failure == null && socket.send(packet, kind == GET ? 0 : bytes) ? socket.receive(packet) : 0;
        while (received == Socket.NOTHING_YET) {
            GdaException end = endOfWait(start);
            if (end != null) {
                abort(end);
            }
            received = socket.receive(packet);
        }
        if (received == 0) {
            fail(new PeerFailedException(PeerFailedException.NO_RANK, "Lost the connection to " + peer));
        } else if (packet.get(Packet.KIND) == Packet.REFUSED) {
            fail(new PostFailedException(Status.REMOTE_ACCESS, kind, peer, ""));
        }
        return received == 0 || packet.get(Packet.KIND) != Packet.NO_ROOM;
    }

    private boolean complete(int options, boolean tries, long tag) {
        requests++;
        reportIfLast = false;
        if (tries && (options & ASKS_FOR_TAG) != 0) {
            tags[(int) (tagged % tags.length)] = tag;
            outcomes[(int) (tagged % tags.length)] = failure;
            reportIfLast = (options & Post.COMPLETION) == 0 && failure == null;
            tagged += reportIfLast ? 0 : 1;
        }
        if ((options & Post.DEFER_DOORBELL) == 0) {
            ring();
        }
        return true;
    }

    private void ring() {
        tagged += reportIfLast ? 1 : 0;
        reportIfLast = false;
        doorbells++;
    }

    /** Returns why a wait that began at {@code start} must end, or null. */
    private GdaException endOfWait(long start) {
        if (Thread.currentThread().isInterrupted()) {
            return new GdaException("Interrupted while waiting for " + peer);
        }
        return System.nanoTime() - start > timeoutNanos ? new GdaTimeoutException("Timed out waiting for " + peer) : null;
    }

    private void fail(GdaException cause) {
        if (failure == null) {
            failure = cause;
        }
    }

    private void requireHealthy() {
        GdaException failed = failure;
        if (closed) {
            throw new IllegalStateException("The queue pair to " + peer + " is closed");
        }
        if (failed != null) {
            throw failed;
        }
    }

    private static void require(boolean valid, String message) {
        if (!valid) {
            throw new IllegalArgumentException(message);
        }
    }
}
