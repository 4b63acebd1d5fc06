package dev.gda.shm;

import static java.lang.foreign.ValueLayout.JAVA_LONG;
import static java.lang.foreign.ValueLayout.JAVA_LONG_UNALIGNED;

import dev.gda.api.MessageHandler;
import dev.gda.api.PeerFailedException;
import dev.gda.api.QueuePairOptions;
import dev.gda.api.Settings;
import dev.gda.api.base.AbstractQueuePair;
import dev.gda.api.concurrent.Waiter;
import dev.gda.api.failure.Cleanup;
import dev.gda.api.os.Ticket;
import dev.gda.api.wire.WireReader;
import dev.gda.api.wire.WireWriter;
import java.lang.foreign.MemorySegment;
import java.lang.invoke.VarHandle;
import java.util.concurrent.ThreadLocalRandom;

/**
 * The posting thread carries a request out there and then, so the doorbell has nothing to do. A request that needs the
 * owner's help goes to the {@link Courier}, and so do all behind it until the courier has caught up.
 */
final class ShmQueuePair extends AbstractQueuePair {
    private final ShmDevice device;
    private final Messages.Depths depths;
    private final Board.Cell cell;
    private final long id = ThreadLocalRandom.current().nextLong(1, Long.MAX_VALUE);
    private final Object gate = new Object();
    private boolean halted;
    private boolean connected;

    // Set by connectTo, before any hook that uses them can run.
    @SuppressWarnings("NullAway.Init")
    private PeerBoards.Cell peerCell;

    @SuppressWarnings("NullAway.Init")
    private Route route;

    @SuppressWarnings("NullAway.Init")
    private Messages messages;

    @SuppressWarnings("NullAway.Init")
    private Attach attach;

    @SuppressWarnings("NullAway.Init")
    private Courier courier;

    ShmQueuePair(ShmDevice device, QueuePairOptions options) {
        super(device, options);
        this.device = device;
        this.depths = new Messages.Depths(options.depth(), options.receiveDepth());
        this.cell = device.board.allocate(PairLayout.bytes(options.depth()), PairLayout.ALIGNMENT);
    }

    @Override
    protected void describe(WireWriter out) {
        out.putLong(id).putInt(depths.send()).putInt(depths.receive()).putBoolean(device.barrier.isAvailable());
        device.help.write(out);
        cell.describe(out);
    }

    @Override
    protected void connectTo(WireReader in) {
        long peerId = in.getLong(1, Long.MAX_VALUE);
        Messages.Depths peerDepths =
                new Messages.Depths(in.getInt(1, QueuePairOptions.MAX_DEPTH), in.getInt(1, QueuePairOptions.MAX_DEPTH));
        boolean peerBarriers = in.getBoolean();
        Ticket help = Ticket.read(in);
        peerCell = device.peerBoards.open(in, PairLayout.bytes(peerDepths.send()), "the queue pair of " + peer());
        route = new Route(device, cell.memory, id, peerCell, peerInstance(), peerBarriers);
        messages = new Messages(cell.memory, depths, peerCell.memory, peerDepths);
        attach = new Attach(route, device.secondReader, device.attaches ? peerCell.process() : 0);
        courier = new Courier(route, messages, help, device.settings().get(Settings.LIVENESS), depths.send());
        device.writers.add(peerCell);
        synchronized (gate) {
            connected = true;
            if (!halted) {
                Words.release(cell.memory, PairLayout.GATE, peerId);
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
            LocalRegion from = route.local(localKey, localAddress, bytes, false);
            PeerRegion to = route.remote(remoteKey, remoteAddress, bytes, Extent.WRITE);
            MemorySegment mapped = to.memory;
            if (mapped != null && from.gpu == null && courier.isIdle()) {
                route.put(from.memory, localAddress - from.address, to, mapped, remoteAddress, bytes);
                from.raiseFault();
            } else {
                courier.transfer(Errand.Kind.PUT, written(), from, localAddress, to, remoteAddress, bytes);
            }
        } catch (Refusal refusal) {
            refuse(refusal);
        } catch (InternalError fault) {
            refuse(Refusal.cutShort());
        }
    }

    @Override
    protected void writeInline(
            MemorySegment source, long offset, long remoteAddress, int remoteKey, int bytes, int flags) {
        if (bytes == Long.BYTES) {
            writeLong(source.get(JAVA_LONG_UNALIGNED, offset), remoteAddress, remoteKey, flags);
        } else if (bytes == 0) {
            writeNothing();
        } else {
            writeBytes(source, offset, remoteAddress, remoteKey, bytes);
        }
    }

    @Override
    protected void writeLong(long value, long remoteAddress, int remoteKey, int flags) {
        try {
            PeerRegion to = route.remote(remoteKey, remoteAddress, Long.BYTES, Extent.WRITE);
            MemorySegment mapped = to.memory;
            if (mapped != null && courier.isIdle()) {
                route.putLong(value, to, mapped, remoteAddress);
            } else {
                courier.word(Errand.Kind.PUT_WORD, written(), null, 0, to, remoteAddress, 0, value);
            }
        } catch (Refusal refusal) {
            refuse(refusal);
        }
    }

    @Override
    protected int writeLongs(long[] values, long[] remoteAddresses, int remoteKey, int count) {
        try {
            PeerRegion to = route.remote(remoteKey, remoteAddresses[0], Long.BYTES, Extent.WRITE);
            MemorySegment mapped = to.memory;
            return mapped != null && courier.isIdle() ? route.putLongs(values, remoteAddresses, count, to, mapped) : 0;
        } catch (Refusal reportedByWriteLong) {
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
            LocalRegion to = route.local(localKey, localAddress, bytes, true);
            PeerRegion from = route.remote(remoteKey, remoteAddress, bytes, Extent.READ);
            MemorySegment mapped = from.memory;
            boolean now = to.gpu == null && from.gpu == null && courier.isIdle();
            if (now && mapped != null) {
                route.get(to, localAddress, from, mapped, remoteAddress, bytes);
                to.raiseFault();
                retireUpTo(written() + 1);
            } else if (now && attach.tryGet(to, localAddress, from, remoteAddress, bytes)) {
                retireUpTo(written() + 1);
            } else {
                courier.transfer(Errand.Kind.GET, written(), to, localAddress, from, remoteAddress, bytes);
            }
        } catch (Refusal refusal) {
            refuse(refusal);
        } catch (InternalError fault) {
            refuse(Refusal.cutShort());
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
            route.requireOpen();
            long count = messages.write(written(), immediate, payload, offset, bytes);
            if (courier.isIdle()) {
                messages.publish(count);
            } else {
                courier.send(written(), count);
            }
        } catch (Refusal refusal) {
            refuse(refusal);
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
        route.dropFenceIfAllowed();
        long unfinished = courier.firstUnfinished();
        Refusal refusal = courier.refusal();
        if (refusal != null) {
            fail(courier.firstUnfinished(), refusal);
        } else if (!retireUpTo(Math.min(written(), unfinished))) {
            failIfReceiverIsLost(unfinished);
        }
    }

    @Override
    protected int deliverMessages(int limit, MessageHandler handler) {
        // Asked first, so that all the peer sent before it died is still handed over.
        boolean died = route.peerDied();
        int delivered = messages.deliver(limit, handler);
        if (died && delivered == 0 && limit > 0) {
            abort(peerFailure("has died"));
            throw peerFailure("has died");
        }
        return delivered;
    }

    @Override
    protected void halt() {
        synchronized (gate) {
            halted = true;
            Words.release(cell.memory, PairLayout.GATE, PairLayout.HALTED);
            if (connected) {
                route.halt();
                courier.halt();
            }
        }
    }

    @Override
    protected void release() {
        Cleanup cleanup = new Cleanup();
        if (connected) {
            cleanup.run(courier::close).run(this::awaitOwnWrite);
        }
        Words.release(cell.memory, PairLayout.GATE, PairLayout.RELEASED);
        if (connected) {
            cleanup.run(() -> device.writers.remove(peerCell));
        }
        cleanup.run(cell::free).finish();
    }

    private void writeNothing() {
        try {
            route.requireOpen();
        } catch (Refusal refusal) {
            refuse(refusal);
        }
    }

    private void writeBytes(MemorySegment source, long offset, long remoteAddress, int remoteKey, int bytes) {
        try {
            PeerRegion to = route.remote(remoteKey, remoteAddress, bytes, Extent.WRITE);
            MemorySegment mapped = to.memory;
            if (mapped != null && courier.isIdle()) {
                route.put(source, offset, to, mapped, remoteAddress, bytes);
            } else {
                courier.inline(written(), source, offset, to, remoteAddress, bytes);
            }
        } catch (Refusal refusal) {
            refuse(refusal);
        }
    }

    private void writeAtomic(
            boolean add, long local, int localKey, long remote, int remoteKey, long expected, long value, int flags) {
        try {
            LocalRegion result = (flags & RESULT_UNUSED) != 0 ? null : route.local(localKey, local, Long.BYTES, true);
            PeerRegion to = route.remote(remoteKey, remote, Long.BYTES, Extent.ATOMIC);
            MemorySegment mapped = to.memory;
            if (mapped != null && (result == null || result.gpu == null) && courier.isIdle()) {
                long old = route.atomic(add, to, mapped, remote, expected, value);
                if (result != null) {
                    result.memory.set(JAVA_LONG, local - result.address, old);
                    result.raiseFault();
                }
                retireUpTo(written() + 1);
            } else {
                Errand.Kind kind = add ? Errand.Kind.ADD : Errand.Kind.COMPARE_SWAP;
                courier.word(kind, written(), result, local, to, remote, expected, value);
            }
        } catch (Refusal refusal) {
            refuse(refusal);
        } catch (InternalError fault) {
            refuse(Refusal.cutShort());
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
            route.requireOpen();
        } catch (Refusal refusal) {
            // The peer may have received the messages just before it went.
            if (!retireUpTo(Math.min(written(), unfinished))) {
                fail(completed(), refusal);
            }
        }
    }

    /** Fails the request being written, once those before it have had their turn. */
    private void refuse(Refusal refusal) {
        if (courier.isIdle()) {
            fail(written(), refusal);
        } else {
            courier.refuse(written(), refusal);
        }
    }

    private void fail(long request, Refusal refusal) {
        if (route.isHalted()) {
            return;
        }
        if (refusal.isPeerLost()) {
            retireUpTo(request);
            abort(peerFailure(refusal.detail));
        } else {
            failRequest(request, refusal.status, refusal.detail);
        }
    }

    private PeerFailedException peerFailure(String what) {
        return new PeerFailedException(PeerFailedException.NO_RANK, "Lost the connection: " + peer() + " " + what);
    }

    /** The barrier also shows the closed gate to the peer, or the peer's write to {@link Writers#remove}. */
    private void awaitOwnWrite() {
        device.barrier.issue();
        while (Words.acquire(cell.memory, PairLayout.WRITING) != PairLayout.NOTHING) {
            Waiter.giveWay();
        }
    }
}
