package dev.gda.api.base;

import dev.gda.api.Capabilities;
import dev.gda.api.GdaException;
import dev.gda.api.MessageHandler;
import dev.gda.api.Operation;
import dev.gda.api.Post;
import dev.gda.api.PostFailedException;
import dev.gda.api.QueuePairOptions;
import dev.gda.api.Status;
import dev.gda.api.concurrent.PosterFlag;
import dev.gda.api.concurrent.Waiter;
import dev.gda.api.failure.Cleanup;
import dev.gda.api.wire.Descriptor;
import dev.gda.api.wire.WireReader;
import dev.gda.api.wire.WireWriter;
import java.lang.foreign.MemorySegment;
import java.lang.foreign.ValueLayout;
import java.lang.invoke.MethodHandle;
import java.lang.invoke.MethodHandles;
import java.lang.invoke.MethodType;
import java.util.Objects;
import org.jspecify.annotations.Nullable;

/**
 * What all queue pairs share. A provider only writes requests, rings, and reads completions; this class checks
 * arguments, splits long transfers, waits for room and holds the results of atomics, on top of {@link SendQueue}.
 *
 * <p>Each write hook writes exactly one request, for which there is room. Its {@code flags} are {@link #SIGNALLED} and
 * {@link #FENCED}. Keys are in host order. A transfer of 0 bytes must not look at its keys or addresses. A hook that
 * throws has written nothing that counts. For threads as {@link dev.gda.api.QueuePair} says.
 */
public abstract class AbstractQueuePair extends SendQueue {
    /** A flag of atomic requests: nobody reads the old value, so a provider that can may skip delivering it. */
    protected static final int RESULT_UNUSED = 1 << 29;

    private static final String ROOM = "room behind";

    /** Not final, so that the JIT cannot see through it. */
    @SuppressWarnings("FieldCanBeFinal")
    private static MethodHandle putLongWaiting = findPutLongWaiting();

    private final AbstractDevice device;
    private final int inlineLimit;
    private final long largestMessage;
    private final Object lifecycle = new Object();
    private @Nullable ResultSlots results;
    private long peerInstance;
    private boolean closed;

    /** Makes a queue pair that is not connected yet. */
    protected AbstractQueuePair(AbstractDevice device, QueuePairOptions options) {
        super(device.waiter(), options);
        this.device = device;
        this.inlineLimit = device.capabilities().inlineLimit();
        this.largestMessage = device.capabilities().largestMessage();
    }

    /** Writes what the peer's {@link #connectTo} needs. */
    protected abstract void describe(WireWriter out);

    /** Connects, without waiting for the peer to do the same. If it throws, it may be called again. */
    protected abstract void connectTo(WireReader in);

    /** A write from registered memory, of up to the largest message. */
    protected abstract void writePut(long localAddress, int lkey, long remoteAddress, int rkey, long bytes, int flags);

    /** The range lies within {@code source} and the inline limit. */
    protected abstract void writeInline(
            MemorySegment source, long offset, long remoteAddress, int rkey, int bytes, int flags);

    /** An inline put of 8 bytes in host order. */
    protected abstract void writeLong(long value, long remoteAddress, int rkey, int flags);

    /**
     * A short cut that a provider may offer if it needs no request to be {@link #SIGNALLED}: does the work of
     * {@link #writeLong} for the leading puts of a run, and returns for how many. It leaves out any that would fail.
     */
    protected int writeLongs(long[] values, long[] remoteAddresses, int rkey, int count) {
        return 0;
    }

    /** A read into registered memory, of up to the largest message. */
    protected abstract void writeGet(long localAddress, int lkey, long remoteAddress, int rkey, long bytes, int flags);

    /** Both addresses are aligned. The old value goes to the local one. */
    protected abstract void writeFetchAdd(
            long localAddress, int lkey, long remoteAddress, int rkey, long value, int flags);

    /** As {@link #writeFetchAdd}, but sets the word to {@code value} if it holds {@code expected}. */
    protected abstract void writeCompareSwap(
            long localAddress, int lkey, long remoteAddress, int rkey, long expected, long value, int flags);

    /** The range lies within {@code payload} and the message limit, and must be copied now. */
    protected abstract void writeSend(int immediate, MemorySegment payload, long offset, int bytes, int flags);

    /** May run beside the send side's hooks. A message whose handler throws counts as delivered. */
    protected abstract int deliverMessages(int limit, MessageHandler handler);

    /** Frees everything. Called once, after {@link #halt}. A racing hook must not crash; see {@link #awaitHooks}. */
    protected abstract void release();

    @Override
    protected void writeMarker() {
        writePut(0, 0, 0, 0, 0, SIGNALLED);
    }

    /** Returns the peer device's {@link AbstractDevice#instance()}, from {@link #connectTo} on. */
    public final long peerInstance() {
        return peerInstance;
    }

    @Override
    public final @Nullable Status overrun(long local, int lkey, long remote, int rkey, long bytes) {
        return bytes <= largestMessage ? null : device.overrun(peerInstance, local, lkey, remote, rkey, bytes);
    }

    @Override
    public final Capabilities capabilities() {
        return device.capabilities();
    }

    @Override
    public final byte[] endpoint() {
        synchronized (lifecycle) {
            requireNotEnded();
            WireWriter out = new WireWriter().putLong(device.instance());
            describe(out);
            return Descriptor.ENDPOINT.seal(device.dialect(), out);
        }
    }

    @Override
    public final void connect(byte[] peerEndpoint) {
        WireReader in = Descriptor.ENDPOINT.open(device.dialect(), peerEndpoint);
        synchronized (lifecycle) {
            requireNotEnded();
            if (results != null) {
                throw new IllegalStateException("This queue pair is connected already. Create another for a new peer.");
            }
            ResultSlots slots = new ResultSlots(device);
            try {
                peerInstance = in.getLong();
                connectTo(in);
            } catch (RuntimeException e) {
                slots.close();
                throw e;
            }
            results = slots;
            markConnected();
        }
    }

    @Override
    public final void put(long localAddress, int lkey, long remoteAddress, int rkey, long bytes, int options) {
        transfer(Operation.PUT, localAddress, lkey, remoteAddress, rkey, bytes, checked(options, 0));
    }

    @Override
    public final void put(
            MemorySegment source, long offset, int lkey, long remoteAddress, int rkey, long bytes, int options) {
        Objects.checkFromIndexSize(offset, bytes, source.byteSize());
        if (bytes <= inlineLimit && !device.isInFile(lkey, source.address() + offset)) {
            putInline(source, offset, remoteAddress, rkey, (int) bytes, options);
        } else if (!source.scope().isAlive()) {
            throw new IllegalStateException("The source of this put cannot be used: it has been freed or closed");
        } else if (source.isNative()) {
            put(source.address() + offset, lkey, remoteAddress, rkey, bytes, options);
        } else {
            throw new IllegalArgumentException("A put of " + bytes + " bytes is over the inline limit of " + inlineLimit
                    + ", so its source must be registered native memory. Copy it into a Region.");
        }
    }

    @Override
    public final void putInline(
            MemorySegment source, long offset, long remoteAddress, int rkey, int bytes, int options) {
        if (bytes == Long.BYTES) {
            putLong(source.get(ValueLayout.JAVA_LONG_UNALIGNED, offset), remoteAddress, rkey, options);
            return;
        }
        long wait = Waiter.BEGIN;
        while (!postCopied(Operation.PUT, source, offset, remoteAddress, rkey, bytes, checked(options, 0), 0)) {
            wait = pause(wait, ROOM);
        }
    }

    /**
     * A provider may override this with a mere call of it. The JIT then knows the class at each caller, and inlines the
     * hooks however many providers have run here.
     */
    @Override
    public void putLong(long value, long remoteAddress, int rkey, int options) {
        boolean plain;
        PosterFlag flag = enter(options);
        try {
            plain = isPlain(options);
            if (plain) {
                writeLong(value, remoteAddress, rkey, 0);
                commitPlain(options);
            }
        } finally {
            flag.leave();
        }
        if (!plain) {
            putLongApart(value, remoteAddress, rkey, options);
        }
    }

    @Override
    public final int tryPutLongs(long[] values, long[] remoteAddresses, int rkey, int count) {
        int options = Post.DEFER_DOORBELL | Post.SKIP_SLOT_CHECK;
        PosterFlag flag = enter(options);
        try {
            int done = hasRoom(count, options) ? writeLongs(values, remoteAddresses, rkey, count) : 0;
            commitDeferred(done);
            return done;
        } finally {
            flag.leave();
        }
    }

    @Override
    public final void get(long localAddress, int lkey, long remoteAddress, int rkey, long bytes, int options) {
        transfer(Operation.GET, localAddress, lkey, remoteAddress, rkey, bytes, checked(options, 0));
    }

    @Override
    public final void atomicAdd(long remoteAddress, int rkey, long value, int options) {
        atomic(
                Operation.ATOMIC_ADD,
                ResultSlots.DISCARD,
                remoteAddress,
                rkey,
                0,
                value,
                checked(options, RESULT_UNUSED));
    }

    @Override
    public final long atomicFetchAdd(long remoteAddress, int rkey, long value, int options) {
        return fetch(Operation.ATOMIC_ADD, remoteAddress, rkey, 0, value, checked(options, 0));
    }

    @Override
    public final void atomicCompareSet(long remoteAddress, int rkey, long expected, long value, int options) {
        int all = checked(options, RESULT_UNUSED);
        atomic(Operation.ATOMIC_COMPARE_SWAP, ResultSlots.DISCARD, remoteAddress, rkey, expected, value, all);
    }

    @Override
    public final long atomicCompareSwap(long remoteAddress, int rkey, long expected, long value, int options) {
        return fetch(Operation.ATOMIC_COMPARE_SWAP, remoteAddress, rkey, expected, value, checked(options, 0));
    }

    @Override
    public final void send(int immediate, MemorySegment payload, long offset, int bytes, int options) {
        long wait = Waiter.BEGIN;
        while (!postCopied(Operation.SEND, payload, offset, 0, immediate, bytes, checked(options, 0), 0)) {
            wait = pause(wait, ROOM);
        }
    }

    @Override
    public final boolean tryPut(
            long localAddress, int lkey, long remoteAddress, int rkey, long bytes, int options, long tag) {
        int all = checked(options, TAGGED);
        return postPieces(Operation.PUT, localAddress, lkey, remoteAddress, rkey, bytes, 0, all, tag) != Pieces.NO_ROOM;
    }

    @Override
    public final boolean tryPutInline(
            MemorySegment source, long offset, long remoteAddress, int rkey, int bytes, int options, long tag) {
        return postCopied(Operation.PUT, source, offset, remoteAddress, rkey, bytes, checked(options, TAGGED), tag);
    }

    @Override
    public final boolean tryGet(
            long localAddress, int lkey, long remoteAddress, int rkey, long bytes, int options, long tag) {
        int all = checked(options, TAGGED);
        return postPieces(Operation.GET, localAddress, lkey, remoteAddress, rkey, bytes, 0, all, tag) != Pieces.NO_ROOM;
    }

    @Override
    public final boolean tryAtomicAdd(long remoteAddress, int rkey, long value, int options, long tag) {
        return tryDiscarding(Operation.ATOMIC_ADD, remoteAddress, rkey, 0, value, options, tag);
    }

    @Override
    public final boolean tryAtomicFetchAdd(
            long localAddress, int lkey, long remoteAddress, int rkey, long value, int options, long tag) {
        int all = checked(options, TAGGED);
        return postAtomic(Operation.ATOMIC_ADD, localAddress, lkey, remoteAddress, rkey, 0, value, all, tag);
    }

    @Override
    public final boolean tryAtomicCompareSet(
            long remoteAddress, int rkey, long expected, long value, int options, long tag) {
        return tryDiscarding(Operation.ATOMIC_COMPARE_SWAP, remoteAddress, rkey, expected, value, options, tag);
    }

    @Override
    public final boolean tryAtomicCompareSwap(
            long localAddress,
            int lkey,
            long remoteAddress,
            int rkey,
            long expected,
            long value,
            int options,
            long tag) {
        Operation swap = Operation.ATOMIC_COMPARE_SWAP;
        int all = checked(options, TAGGED);
        return postAtomic(swap, localAddress, lkey, remoteAddress, rkey, expected, value, all, tag);
    }

    @Override
    public final boolean trySend(int immediate, MemorySegment payload, long offset, int bytes, int options, long tag) {
        return postCopied(Operation.SEND, payload, offset, 0, immediate, bytes, checked(options, TAGGED), tag);
    }

    @Override
    public final int receive(int limit, MessageHandler handler) {
        requireUsable();
        try {
            return deliverMessages(limit, handler);
        } catch (PostFailedException e) {
            if (e.operation() == Operation.RECEIVE && e.status() == Status.FLUSHED) {
                // A close or an abort flushes the receives before it publishes its cause, and holds this monitor.
                synchronized (this) {
                    requireNotEnded();
                }
            }
            throw e;
        }
    }

    @Override
    public final void close() {
        synchronized (lifecycle) {
            if (closed) {
                return;
            }
            closed = true;
            ResultSlots slots = results;
            Cleanup cleanup = new Cleanup()
                    .run(() -> endWith(new IllegalStateException("The queue pair to " + peer + " is closed")))
                    .run(this::release);
            if (slots != null) {
                cleanup.run(slots::close);
            }
            device.forget(this);
            cleanup.finish();
        }
    }

    /** Posts piece by piece, so that a transfer may be longer than the whole queue. */
    private void transfer(Operation operation, long local, int lkey, long remote, int rkey, long bytes, int options) {
        long wait = Waiter.BEGIN;
        for (long done = 0; ; ) {
            long next = postPieces(operation, local, lkey, remote, rkey, bytes, done, options, 0);
            if (next == bytes) {
                return;
            }
            wait = next == Pieces.NO_ROOM ? pause(wait, ROOM) : Waiter.BEGIN;
            done = Math.max(done, next);
        }
    }

    /** Posts the next piece, or if it is tagged all of them or none. Returns what {@link Pieces#tryNext} does. */
    private long postPieces(
            Operation operation,
            long local,
            int lkey,
            long remote,
            int rkey,
            long bytes,
            long done,
            int options,
            long tag) {
        if (bytes < 0) {
            throw new IllegalArgumentException("Cannot transfer " + bytes + " bytes: a length must not be negative");
        }
        PosterFlag flag = enter(options);
        try {
            if (bytes > largestMessage) {
                return writePieces(operation, local, lkey, remote, rkey, bytes, done, options, tag);
            } else if (!hasRoom(1, options)) {
                return Pieces.NO_ROOM;
            }
            writePiece(operation, local, lkey, remote, rkey, bytes, options, tag);
            return bytes;
        } finally {
            flag.leave();
        }
    }

    private long writePieces(
            Operation operation,
            long local,
            int lkey,
            long remote,
            int rkey,
            long bytes,
            long from,
            int options,
            long tag) {
        long pieces = (options & TAGGED) == 0 ? 1 : Math.ceilDiv(bytes, largestMessage);
        if (!hasRoom(pieces, options)) {
            return Pieces.NO_ROOM;
        }
        long done = from;
        for (; pieces > 0; pieces--) {
            long piece = Pieces.length(this, bytes, done);
            long at = Pieces.offset(this, local, lkey, remote, rkey, bytes, done);
            done += piece;
            int pieceOptions = done == bytes ? options : leadingPiece(options);
            writePiece(operation, local + at, lkey, remote + at, rkey, piece, pieceOptions, tag);
        }
        return done;
    }

    private void writePiece(
            Operation operation, long local, int lkey, long remote, int rkey, long bytes, int options, long tag) {
        int flags = flagsFor(operation, options);
        if (operation == Operation.PUT) {
            writePut(local, lkey, remote, rkey, bytes, flags);
        } else {
            writeGet(local, lkey, remote, rkey, bytes, flags);
        }
        commit(flags, options, tag);
    }

    private static int leadingPiece(int options) {
        return (options & ~(Post.COMPLETION | Post.COMPLETION_IF_LAST)) | Post.DEFER_DOORBELL;
    }

    /** Posts what is copied during the call: an inline put, or a send, whose {@code rkeyOrImmediate} is the latter. */
    private boolean postCopied(
            Operation operation,
            MemorySegment source,
            long offset,
            long remote,
            int rkeyOrImmediate,
            int bytes,
            int options,
            long tag) {
        Objects.checkFromIndexSize(offset, bytes, source.byteSize());
        if (bytes > (operation == Operation.PUT ? inlineLimit : MESSAGE_LIMIT)) {
            throw tooLong(operation, bytes);
        }
        PosterFlag flag = enter(options);
        try {
            if (!hasRoom(1, options)) {
                return false;
            }
            int flags = flagsFor(operation, options);
            if (operation == Operation.PUT) {
                writeInline(source, offset, remote, rkeyOrImmediate, bytes, flags);
            } else {
                writeSend(rkeyOrImmediate, source, offset, bytes, flags);
            }
            commit(flags, options, tag);
            return true;
        } finally {
            flag.leave();
        }
    }

    /** Where the queue is often full, the JIT would inline the wait, and then find {@link #putLong} too big to inline. */
    private void putLongApart(long value, long remote, int rkey, int options) {
        try {
            putLongWaiting.invokeExact(this, value, remote, rkey, options);
        } catch (RuntimeException | Error e) {
            throw e;
        } catch (Throwable e) {
            throw new AssertionError(e);
        }
    }

    private static MethodHandle findPutLongWaiting() {
        MethodType type = MethodType.methodType(void.class, long.class, long.class, int.class, int.class);
        try {
            return MethodHandles.lookup().findVirtual(AbstractQueuePair.class, "putLongWaiting", type);
        } catch (ReflectiveOperationException e) {
            throw new LinkageError(e.toString(), e);
        }
    }

    void putLongWaiting(long value, long remote, int rkey, int options) {
        long wait = Waiter.BEGIN;
        while (!postLong(value, remote, rkey, checked(options, 0))) {
            wait = pause(wait, ROOM);
        }
    }

    private boolean postLong(long value, long remote, int rkey, int options) {
        PosterFlag flag = enter(options);
        try {
            if (!hasRoom(1, options)) {
                return false;
            }
            int flags = flagsFor(Operation.PUT, options);
            writeLong(value, remote, rkey, flags);
            commit(flags, options, 0);
            return true;
        } finally {
            flag.leave();
        }
    }

    private long fetch(Operation operation, long remote, int rkey, long expected, long value, int options) {
        ResultSlots slots = results();
        boolean shared = (options & Post.THREAD_SAFE) != 0;
        long wait = Waiter.BEGIN;
        int slot;
        while ((slot = slots.claim(shared)) == ResultSlots.NONE_FREE) {
            wait = pause(wait, "a result slot behind");
        }
        try {
            atomic(operation, slot, remote, rkey, expected, value, options | Post.COMPLETION);
            await(mark(options), options);
            return slots.value(slot);
        } finally {
            slots.free(slot, shared);
        }
    }

    private void atomic(Operation operation, int slot, long remote, int rkey, long expected, long value, int options) {
        ResultSlots slots = results();
        long wait = Waiter.BEGIN;
        while (!postAtomic(operation, slots.address(slot), slots.key(), remote, rkey, expected, value, options, 0)) {
            wait = pause(wait, ROOM);
        }
    }

    private boolean tryDiscarding(
            Operation operation, long remote, int rkey, long expected, long value, int options, long tag) {
        ResultSlots slots = results();
        int all = checked(options, TAGGED | RESULT_UNUSED);
        return postAtomic(
                operation, slots.address(ResultSlots.DISCARD), slots.key(), remote, rkey, expected, value, all, tag);
    }

    private boolean postAtomic(
            Operation operation,
            long local,
            int lkey,
            long remote,
            int rkey,
            long expected,
            long value,
            int options,
            long tag) {
        if (((local | remote) & (Long.BYTES - 1)) != 0 || !capabilities().nativeAtomics()) {
            throw refusedAtomic(local, remote);
        }
        PosterFlag flag = enter(options);
        try {
            if (!hasRoom(1, options)) {
                return false;
            }
            int flags = flagsFor(operation, options) | (options & RESULT_UNUSED);
            if (operation == Operation.ATOMIC_ADD) {
                writeFetchAdd(local, lkey, remote, rkey, value, flags);
            } else {
                writeCompareSwap(local, lkey, remote, rkey, expected, value, flags);
            }
            commit(flags, options, tag);
            return true;
        } finally {
            flag.leave();
        }
    }

    private ResultSlots results() {
        requireUsable();
        return Objects.requireNonNull(results);
    }

    private RuntimeException refusedAtomic(long local, long remote) {
        if (!capabilities().nativeAtomics()) {
            return new GdaException(device + " has no working atomics. The proxy can emulate them.");
        }
        boolean remoteIsOff = remote % Long.BYTES != 0;
        return new IllegalArgumentException("Misaligned atomic: the " + (remoteIsOff ? "remote" : "local")
                + " address 0x" + Long.toHexString(remoteIsOff ? remote : local) + " must be a multiple of 8");
    }

    private IllegalArgumentException tooLong(Operation operation, int bytes) {
        String limit = operation == Operation.PUT
                ? "An inline put takes at most " + inlineLimit
                : "A message takes at most " + MESSAGE_LIMIT;
        return new IllegalArgumentException(limit + " bytes, not " + bytes + ". Use a put from registered memory.");
    }
}
