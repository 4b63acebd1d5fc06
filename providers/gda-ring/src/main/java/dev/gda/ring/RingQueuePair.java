package dev.gda.ring;

import dev.gda.api.GdaException;
import dev.gda.api.MessageHandler;
import dev.gda.api.QueuePairOptions;
import dev.gda.api.Status;
import dev.gda.api.base.AbstractQueuePair;
import dev.gda.api.failure.Cleanup;
import dev.gda.api.wire.WireReader;
import dev.gda.api.wire.WireWriter;
import java.lang.foreign.MemorySegment;
import java.util.List;

/**
 * What the direct providers' queue pairs share: the life of their rings, and receiving. A family adds the bytes of its
 * requests, its doorbell and the reading of its completions.
 */
public abstract class RingQueuePair extends AbstractQueuePair {
    private final RingDevice device;
    private final Rings rings;
    private final Inbox inbox;

    protected RingQueuePair(RingDevice device, Rings rings, ReceiveQueue receives, QueuePairOptions options) {
        super(device, options);
        this.device = device;
        this.rings = rings;
        this.inbox = new Inbox(receives, options);
    }

    public final RingDevice device() {
        return device;
    }

    /**
     * Gives the send ring, its completion ring and their doorbells to another poster, such as a GPU kernel, in the
     * state that {@link Ring#start()} describes. From then on posts on this object throw; it still receives, and closing
     * it still frees the rings, so stop the other poster first.
     *
     * @throws IllegalStateException unless the queue pair is connected and has never been posted to or given away
     */
    public final Rings surrenderSendSide() {
        stopPosting();
        return rings;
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
        return new SendSide(
                device.family(), rings.send(), rings.sendCompletions(), rings.retransmitTable(), kernelParameters());
    }

    /** Returns the {@link SendSide#parameters()} of a connected queue pair that has posted nothing. None by default. */
    protected List<Long> kernelParameters() {
        return List.of();
    }

    /** Writes a compare-swap, or else a fetch-add, for which {@code expected} is 0. */
    protected abstract void writeAtomic(
            boolean swaps,
            long localAddress,
            int localKey,
            long remoteAddress,
            int remoteKey,
            long expected,
            long value,
            int flags);

    /** Applies the present send completion, and tells whether to pass it. */
    protected abstract boolean complete();

    /** Gives {@link #complete} each new entry of a ring that is not collapsed. */
    protected final void drain(CompletionReader completions) {
        if (completions.ready()) {
            while (complete()) {
                completions.advance();
                if (hasEnded() || !completions.ready()) {
                    break;
                }
            }
            completions.acknowledge();
        }
    }

    /** Called when the path's parameters in {@code rings} have become known. */
    protected void onConnected(Rings rings) {}

    /** Fails the queue pair over a completion that makes no sense, since nothing later can be trusted either. */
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

    protected static boolean isPowerOfTwo(Ring ring) {
        return Integer.bitCount(ring.depth()) == 1;
    }

    /** Posts the receive buffers, once. */
    public final void postReceives() {
        inbox.open(device);
    }

    @Override
    protected final void writeFetchAdd(
            long localAddress, int localKey, long remoteAddress, int remoteKey, long value, int flags) {
        writeAtomic(false, localAddress, localKey, remoteAddress, remoteKey, 0, value, flags);
    }

    @Override
    protected final void writeCompareSwap(
            long localAddress, int localKey, long remoteAddress, int remoteKey, long expected, long value, int flags) {
        writeAtomic(true, localAddress, localKey, remoteAddress, remoteKey, expected, value, flags);
    }

    @Override
    protected final String explain(String detail) {
        String diagnosis = rings.diagnosis();
        return diagnosis.isEmpty() ? detail : detail + "; " + diagnosis;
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
        return inbox.deliver(this, limit, handler);
    }

    @Override
    protected final void halt() {
        rings.halt();
    }

    @Override
    protected final void release() {
        awaitHooks();
        new Cleanup().run(rings::release).run(inbox::close).finish();
    }
}
