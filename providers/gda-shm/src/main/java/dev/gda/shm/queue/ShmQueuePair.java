package dev.gda.shm.queue;

import dev.gda.api.MessageHandler;
import dev.gda.api.Operation;
import dev.gda.api.PeerFailedException;
import dev.gda.api.PieceList;
import dev.gda.api.Post;
import dev.gda.api.QueuePairOptions;
import dev.gda.api.base.AbstractDevice;
import dev.gda.api.base.AbstractQueuePair;
import dev.gda.api.base.MemoryFaultException;
import dev.gda.api.concurrent.Waiter;
import dev.gda.api.failure.Cleanup;
import dev.gda.api.os.Ticket;
import dev.gda.api.wire.WireReader;
import dev.gda.api.wire.WireWriter;
import dev.gda.shm.agent.Opcode;
import dev.gda.shm.control.ControlArea;
import dev.gda.shm.control.PeerSlot;
import dev.gda.shm.control.QueuePairLayout;
import dev.gda.shm.control.RemoteWriters;
import dev.gda.shm.control.SharedWords;
import dev.gda.shm.region.LocalRegion;
import dev.gda.shm.region.MemoryRange;
import dev.gda.shm.region.PeerRegion;
import dev.gda.shm.region.RequestError;
import java.lang.foreign.MemorySegment;
import java.lang.invoke.VarHandle;
import java.util.concurrent.ThreadLocalRandom;

/**
 * The posting thread carries a request out there and then, so the doorbell has nothing to do. A request that cannot be
 * goes to the {@link AsyncWorker}, and so do all behind it until the worker has caught up.
 */
@SuppressWarnings("NullAway.Init")
public final class ShmQueuePair extends AbstractQueuePair {
    private final DeviceResources context;
    private final MessageRings.Depths depths;
    private final ControlArea.Slot slot;
    private final long id = ThreadLocalRandom.current().nextLong(1, Long.MAX_VALUE);
    private final Object stateLock = new Object();
    private boolean halted;
    private boolean connected;

    // Set by connectTo, before any hook that uses them can run.
    private PeerSlot peerSlot;
    private DataPath path;
    private MessageRings messages;
    private KernelGets kernel;
    private AsyncWorker worker;

    public ShmQueuePair(AbstractDevice device, DeviceResources context, QueuePairOptions options) {
        super(device, options);
        this.context = context;
        this.depths = new MessageRings.Depths(options.depth(), options.receiveDepth());
        this.slot =
                context.regions().control().allocate(QueuePairLayout.bytes(options.depth()), QueuePairLayout.ALIGNMENT);
    }

    @Override
    protected void describe(WireWriter out) {
        out.putLong(id)
                .putInt(depths.send())
                .putInt(depths.receive())
                .putBoolean(context.barrier().isAvailable());
        context.agent().write(out);
        slot.describe(out);
    }

    @Override
    protected void connectTo(WireReader in) {
        long peerId = in.getLong(1, Long.MAX_VALUE);
        MessageRings.Depths peerDepths = new MessageRings.Depths(
                in.getInt(1, QueuePairOptions.MAX_DEPTH), in.getInt(1, QueuePairOptions.MAX_DEPTH));
        boolean peerBarriers = in.getBoolean();
        Ticket agent = Ticket.read(in);
        peerSlot = PeerSlot.open(
                in,
                QueuePairLayout.bytes(peerDepths.send()),
                "the queue pair of " + peer(),
                context.regions().startup());
        path = new DataPath(context, slot.memory, id, peerSlot, peerInstance(), peerBarriers);
        messages = new MessageRings(slot.memory, depths, peerSlot.memory, peerDepths);
        kernel = new KernelGets(path, context.copier(), context.attaches() ? peerSlot.process() : 0);
        worker = new AsyncWorker(context, path, messages, agent, depths.send());
        context.regions().writers().add(peerSlot);
        synchronized (stateLock) {
            connected = true;
            if (!halted) {
                SharedWords.release(slot.memory, QueuePairLayout.STATE, peerId);
            }
        }
    }

    @Override
    protected void writePut(long localAddress, int localKey, long remoteAddress, int remoteKey, long bytes, int flags) {
        if (bytes == 0) {
            writeNothing();
            return;
        }
        try {
            LocalRegion from = path.local(localKey, localAddress, bytes, false);
            PeerRegion to = path.remote(remoteKey, remoteAddress, bytes, MemoryRange.WRITE);
            MemorySegment mapped = to.mapped;
            if (mapped == null
                    || from.gpu != null
                    || !worker.isIdle()
                    || !path.put(from, localAddress, to, mapped, remoteAddress, bytes)) {
                worker.transfer(Opcode.PUT, written(), from, localAddress, to, remoteAddress, bytes);
            }
        } catch (RequestError | MemoryFaultException | IllegalStateException e) {
            refuse(e, localKey);
        }
    }

    @Override
    protected void writeInline(
            MemorySegment source, long offset, long remoteAddress, int remoteKey, int bytes, int flags) {
        if (bytes == 0) {
            writeNothing();
            return;
        }
        try {
            PeerRegion to = path.remote(remoteKey, remoteAddress, bytes, MemoryRange.WRITE);
            MemorySegment mapped = to.mapped;
            if (mapped == null
                    || !worker.isIdle()
                    || !path.putInline(source, offset, to, mapped, remoteAddress, bytes)) {
                worker.inline(written(), source, offset, to, remoteAddress, bytes);
            }
        } catch (RequestError error) {
            refuse(error);
        }
    }

    @Override
    protected void writeLong(long value, long remoteAddress, int remoteKey, int flags) {
        try {
            PeerRegion to = path.remote(remoteKey, remoteAddress, Long.BYTES, MemoryRange.WRITE);
            MemorySegment mapped = to.mapped;
            if (mapped == null || !worker.isIdle() || !path.putLong(value, to, mapped, remoteAddress)) {
                worker.putLong(written(), value, to, remoteAddress);
            }
        } catch (RequestError error) {
            refuse(error);
        }
    }

    @Override
    protected int writeLongs(long[] values, long[] remoteAddresses, int remoteKey, int count) {
        try {
            PeerRegion to = path.remote(remoteKey, remoteAddresses[0], Long.BYTES, MemoryRange.WRITE);
            MemorySegment mapped = to.mapped;
            return mapped != null && worker.isIdle() ? path.putLongs(values, remoteAddresses, count, to, mapped) : 0;
        } catch (RequestError reportedByWriteLong) {
            return 0;
        }
    }

    @Override
    protected void writeGet(long localAddress, int localKey, long remoteAddress, int remoteKey, long bytes, int flags) {
        if (bytes == 0) {
            writeNothing();
            return;
        }
        try {
            LocalRegion to = path.local(localKey, localAddress, bytes, true);
            PeerRegion from = path.remote(remoteKey, remoteAddress, bytes, MemoryRange.READ);
            MemorySegment mapped = from.mapped;
            if (to.gpu == null
                    && worker.isIdle()
                    && (mapped != null
                            ? path.get(to, localAddress, from, mapped, remoteAddress, bytes)
                            : kernel.tryGet(to, localAddress, from, remoteAddress, bytes))) {
                retireUpTo(written() + 1);
            } else {
                if ((flags & FENCED) != 0) {
                    worker.fence();
                }
                worker.transfer(Opcode.GET, written(), to, localAddress, from, remoteAddress, bytes);
            }
        } catch (RequestError | MemoryFaultException | IllegalStateException e) {
            refuse(e, localKey);
        }
    }

    @Override
    public int tryCopyPieces(
            Operation operation, long localAddress, int localKey, long remoteAddress, int remoteKey, PieceList pieces) {
        if (!connected) {
            return 0;
        }
        boolean isGet = operation == Operation.GET;
        ListCopy list;
        try {
            LocalRegion local = path.local(localKey, localAddress, 0, isGet);
            PeerRegion remote = path.remote(remoteKey, remoteAddress, 0, isGet ? MemoryRange.READ : MemoryRange.WRITE);
            list = new ListCopy(isGet, local, localAddress, remote, remoteAddress, pieces);
        } catch (RequestError reportedByThePost) {
            return 0;
        }
        if (!list.isForGpu()) {
            return worker.isIdle() ? list.copyOnHost(path, kernel, context.copier()) : 0;
        }
        // The list rides on a request for one byte at the two addresses, which gives it a place in the queue.
        worker.attach(pieces);
        try {
            boolean posted = isGet
                    ? tryGet(localAddress, localKey, remoteAddress, remoteKey, 1, Post.DEFAULT, 0)
                    : tryPut(localAddress, localKey, remoteAddress, remoteKey, 1, Post.DEFAULT, 0);
            return posted ? pieces.count() : 0;
        } finally {
            worker.attach(null);
        }
    }

    @Override
    protected void writeFetchAdd(
            long localAddress, int localKey, long remoteAddress, int remoteKey, long value, int flags) {
        writeAtomic(true, localAddress, localKey, remoteAddress, remoteKey, 0, value, flags);
    }

    @Override
    protected void writeCompareSwap(
            long localAddress, int localKey, long remoteAddress, int remoteKey, long expected, long value, int flags) {
        writeAtomic(false, localAddress, localKey, remoteAddress, remoteKey, expected, value, flags);
    }

    @Override
    protected void writeSend(int immediate, MemorySegment payload, long offset, int bytes, int flags) {
        try {
            boolean open = path.isOpen();
            long count = messages.write(written(), immediate, payload, offset, bytes);
            if (open && worker.isIdle()) {
                messages.publish(count);
            } else {
                worker.send(written(), count);
            }
        } catch (RequestError error) {
            refuse(error);
        }
    }

    /** A marker must not fail what has already landed, as it would if it looked for a peer that has closed since. */
    @Override
    protected void writeMarker() {}

    @Override
    protected void ring() {}

    @Override
    protected void reap() {
        // A completed put is visible to all before this thread loads anything more.
        VarHandle.fullFence();
        path.dropFenceIfAllowed();
        worker.poll();
        long unfinished = worker.firstUnfinished();
        RequestError error = worker.error();
        if (error != null) {
            fail(worker.firstUnfinished(), error);
        } else if (!retireUpTo(Math.min(written(), unfinished))) {
            failIfReceiverIsLost(unfinished);
        }
    }

    @Override
    protected int deliverMessages(int limit, MessageHandler handler) {
        // Asked first, so that all the peer sent before it died is still handed over.
        boolean died = path.peerDied();
        int delivered = messages.deliver(limit, handler);
        if (died && delivered == 0 && limit > 0) {
            abort(peerFailure("has died"));
            throw peerFailure("has died");
        }
        return delivered;
    }

    @Override
    protected void halt() {
        synchronized (stateLock) {
            halted = true;
            SharedWords.release(slot.memory, QueuePairLayout.STATE, QueuePairLayout.HALTED);
            if (connected) {
                path.halt();
                worker.halt();
            }
        }
    }

    @Override
    protected void release() {
        Cleanup cleanup = new Cleanup();
        if (connected) {
            cleanup.run(worker::close).run(this::awaitOwnWrite);
        }
        SharedWords.release(slot.memory, QueuePairLayout.STATE, QueuePairLayout.RELEASED);
        if (connected) {
            cleanup.run(() -> context.regions().writers().remove(peerSlot));
        }
        cleanup.run(slot::free).finish();
    }

    private void writeNothing() {
        try {
            if (!path.isOpen()) {
                worker.nothing(written(), null);
            }
        } catch (RequestError error) {
            refuse(error);
        }
    }

    private void writeAtomic(
            boolean add, long local, int localKey, long remote, int remoteKey, long expected, long value, int flags) {
        try {
            LocalRegion result = (flags & RESULT_UNUSED) != 0 ? null : path.local(localKey, local, Long.BYTES, true);
            PeerRegion to = path.remote(remoteKey, remote, Long.BYTES, MemoryRange.ATOMIC);
            MemorySegment mapped = to.mapped;
            if (mapped != null
                    && (result == null || result.gpu == null)
                    && worker.isIdle()
                    && path.atomic(add, result, local, to, mapped, remote, expected, value)) {
                retireUpTo(written() + 1);
            } else {
                Opcode opcode = add ? Opcode.ADD : Opcode.COMPARE_SWAP;
                worker.atomic(opcode, written(), result, local, to, remote, expected, value);
            }
        } catch (RequestError | MemoryFaultException | IllegalStateException e) {
            refuse(e, localKey);
        }
    }

    /** Returns false if a message that the peer has no room for stands in the way. */
    private boolean retireUpTo(long count) {
        long held = messages.firstHeld();
        retire(Math.min(count, held));
        return held >= count;
    }

    private void failIfReceiverIsLost(long unfinished) {
        try {
            var _ = path.isOpen();
        } catch (RequestError error) {
            // The peer may have received the messages just before it went.
            if (!retireUpTo(Math.min(written(), unfinished))) {
                fail(completed(), error);
            }
        }
    }

    /** An arena that closes under the copy fails the request if it is the local region's. A closed import throws. */
    private void refuse(RuntimeException e, int localKey) {
        LocalRegion local = context.locals().find(localKey);
        if (!(e instanceof IllegalStateException)) {
            refuse(RequestError.of(e));
        } else if (!path.isHalted() && (local == null || !local.memory.isPresent(local.address, 0))) {
            refuse(RequestError.localMemoryGone());
        } else {
            throw e;
        }
    }

    /** Fails the request being written, once those before it have had their turn. */
    private void refuse(RequestError error) {
        if (worker.isIdle()) {
            fail(written(), error);
        } else {
            worker.nothing(written(), error);
        }
    }

    private void fail(long request, RequestError error) {
        if (path.isHalted()) {
            return;
        }
        if (error.isPeerLost()) {
            retireUpTo(request);
            abort(peerFailure(error.detail));
        } else {
            failRequest(request, error.status, error.detail);
        }
    }

    private PeerFailedException peerFailure(String what) {
        return new PeerFailedException(PeerFailedException.NO_RANK, "Lost the connection: " + peer() + " " + what);
    }

    /** The barrier also shows the halted state to the peer, or the peer's write to {@link RemoteWriters#remove}. */
    private void awaitOwnWrite() {
        context.barrier().issue();
        while (SharedWords.acquire(slot.memory, QueuePairLayout.WRITING) != QueuePairLayout.NOTHING) {
            Waiter.giveWay();
        }
    }
}
