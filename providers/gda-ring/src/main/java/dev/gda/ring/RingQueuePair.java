package dev.gda.ring;

import dev.gda.api.GdaException;
import dev.gda.api.MessageHandler;
import dev.gda.api.Operation;
import dev.gda.api.PostFailedException;
import dev.gda.api.QueuePairOptions;
import dev.gda.api.Status;
import dev.gda.api.base.AbstractDevice;
import dev.gda.api.base.AbstractQueuePair;
import dev.gda.api.base.LocalMemory;
import dev.gda.api.base.MemoryFaultException;
import dev.gda.api.failure.Cleanup;
import dev.gda.api.wire.WireReader;
import dev.gda.api.wire.WireWriter;
import java.lang.foreign.MemorySegment;
import java.util.List;

/**
 * What the direct providers' queue pairs share: the life of their rings, and receiving. A family adds the bytes of its
 * WQEs, its doorbell and the reading of its CQEs. For threads as {@link dev.gda.api.QueuePair} says.
 */
public abstract class RingQueuePair extends AbstractQueuePair {
    private final String family;
    private final AbstractDevice device;
    private final Rings rings;
    private final ReceiveBuffers receives;

    /** Takes over the rings of {@code family}, and posts nothing. */
    protected RingQueuePair(
            String family, AbstractDevice device, Rings rings, ReceiveQueue receives, QueuePairOptions options) {
        super(device, options);
        this.family = family;
        this.device = device;
        this.rings = rings;
        this.receives = new ReceiveBuffers(receives, options.receiveDepth());
    }

    /**
     * Gives the send queue, its completion queue and their doorbells to another poster, such as a GPU kernel, in the
     * state that {@link Ring#start()} describes. From then on posts on this object throw; it still receives, and closing
     * it still frees the rings, so stop the other poster first.
     *
     * @throws IllegalStateException unless the queue pair is connected and has never been posted to or given away
     */
    public final SendSide detachSendSide() {
        stopPosting();
        return new SendSide(family, rings.send(), rings.sendCompletions(), rings.table(), kernelParameters());
    }

    /** Returns the {@link SendSide#parameters()} of a connected queue pair that has posted nothing. None by default. */
    protected List<Long> kernelParameters() {
        return List.of();
    }

    /** Writes a compare-swap, or else a fetch-add, for which {@code expected} is 0. */
    protected abstract void writeAtomic(
            boolean swaps,
            long localAddress,
            int lkey,
            long remoteAddress,
            int rkey,
            long expected,
            long value,
            int flags);

    /** Applies the present send CQE, and tells whether to pass it. */
    protected abstract boolean complete();

    /** Applies the one CQE of a collapsed queue, for a family that has such queues. */
    protected void completeCollapsed() {
        failInconsistent("is collapsed, which " + family + " cannot read");
    }

    /** The work of {@link #reap}: gives {@link #complete} each new CQE, or calls {@link #completeCollapsed}. */
    protected final void drain(CqeReader completions) {
        if (completions.isCollapsed()) {
            completeCollapsed();
        } else if (completions.ready()) {
            while (complete()) {
                completions.advance();
                if (hasEnded() || !completions.ready()) {
                    break;
                }
            }
            completions.acknowledge();
        }
    }

    /**
     * Copies a result that came in a CQE to registered host memory, in the NIC's place and with its checks.
     *
     * @return false if no writable region with this lkey holds the range
     */
    protected final boolean scatter(MemorySegment source, long offset, int bytes, long address, int lkey) {
        LocalMemory target = device.findLocal(lkey);
        try {
            if (target != null) {
                target.write(source, offset, address, bytes);
            }
            return target != null;
        } catch (MemoryFaultException refused) {
            return false;
        }
    }

    /** Translates a hook's {@code flags} into the two bits that a family's WQE has for them. */
    protected static int wqeFlags(int flags, int signalledBit, int fenceBit) {
        return ((flags & SIGNALLED) != 0 ? signalledBit : 0) | ((flags & FENCED) != 0 ? fenceBit : 0);
    }

    /** Called when the path's parameters in {@code rings} have become known. */
    protected void onConnected(Rings rings) {}

    /** Fails the queue pair over a CQE that makes no sense, since nothing later can be trusted either. */
    protected final void failInconsistent(String what) {
        failRequest(completed(), Status.GENERAL, device + " wrote a completion that " + what);
    }

    /** Copies inline data to offset {@code at} of a ring, carrying on at its start if need be. */
    protected static void copyWrapping(MemorySegment source, long offset, MemorySegment ring, long at, int bytes) {
        long beforeEnd = Math.min(bytes, ring.byteSize() - at);
        MemorySegment.copy(source, offset, ring, at, beforeEnd);
        if (beforeEnd < bytes) {
            MemorySegment.copy(source, offset + beforeEnd, ring, 0, bytes - beforeEnd);
        }
    }

    /** Refuses rings that the family's code would misread. */
    protected static void requireShape(boolean holds, String expected) {
        if (!holds) {
            throw new GdaException(
                    "The NIC's library made rings of an unknown shape: " + expected + ". Use the verbs provider.");
        }
    }

    /** Tells whether the ring's depth is a power of two. */
    protected static boolean isPowerOfTwo(Ring ring) {
        return Integer.bitCount(ring.depth()) == 1;
    }

    /** Posts the receive buffers, once. */
    public final void postReceives() {
        receives.open(device);
    }

    @Override
    protected final void writeFetchAdd(
            long localAddress, int lkey, long remoteAddress, int rkey, long value, int flags) {
        writeAtomic(false, localAddress, lkey, remoteAddress, rkey, 0, value, flags);
    }

    @Override
    protected final void writeCompareSwap(
            long localAddress, int lkey, long remoteAddress, int rkey, long expected, long value, int flags) {
        writeAtomic(true, localAddress, lkey, remoteAddress, rkey, expected, value, flags);
    }

    /** Public for whoever has {@linkplain #detachSendSide the send side}, and so sees the error CQE. Any thread. */
    @Override
    public final String diagnosis() {
        return rings.diagnosis();
    }

    @Override
    protected final boolean hasUnreapedFailure() {
        return completed() < written() && rings.hasFailed();
    }

    @Override
    protected final void describe(WireWriter out) {
        rings.describe(out);
    }

    @Override
    protected final void connectTo(WireReader in) {
        rings.connect(in);
        onConnected(rings);
    }

    @Override
    protected final int deliverMessages(int limit, MessageHandler handler) {
        int delivered = receives.deliver(limit, handler);
        Status status = receives.cqe.failure();
        if (status == null || delivered > 0) {
            return delivered;
        }
        PostFailedException failure =
                new PostFailedException(status, Operation.RECEIVE, peer(), explain(receives.cqe.detail()));
        // A flush only follows some other failure. If a send was the cause, its own status must not be hidden.
        if (status != Status.FLUSHED) {
            abort(new PostFailedException(failure, null));
        }
        throw failure;
    }

    @Override
    protected final void halt() {
        rings.halt();
    }

    @Override
    protected final void release() {
        awaitHooks();
        new Cleanup().run(rings::release).run(receives::close).finish();
    }
}
