package dev.gda.verbs;

import dev.gda.api.GdaException;
import dev.gda.api.MessageHandler;
import dev.gda.api.PostFailedException;
import dev.gda.api.QueuePairOptions;
import dev.gda.api.Status;
import dev.gda.api.base.AbstractDevice;
import dev.gda.api.base.AbstractQueuePair;
import dev.gda.api.failure.Failures;
import dev.gda.api.os.Libc;
import dev.gda.api.wire.WireReader;
import dev.gda.api.wire.WireWriter;
import java.lang.foreign.MemorySegment;
import java.util.concurrent.TimeUnit;

/** A reliable-connected queue pair. A request's id is its number, so a completion says how far the queue has got. */
final class VerbsQueuePair extends AbstractQueuePair {
    private static final long CAUSE_GRACE_NANOS = TimeUnit.SECONDS.toNanos(1);

    private final QueueResources queues;
    private final RequestChain chain;
    private final Completions completions;
    private final PostedReceives receives;
    private boolean receivesEnded;
    private long receivesEndedAt;

    VerbsQueuePair(AbstractDevice device, QueuePairOptions options, QueueResources queues) {
        super(device, options);
        this.queues = queues;
        chain = new RequestChain(
                queues, requestsInFlight(options), device.capabilities().inlineLimit());
        completions = new Completions(queues, queues.sendCompletions);
        receives = new PostedReceives(queues, options.receiveDepth(), options.peer(), this::explain);
    }

    @Override
    protected void describe(WireWriter out) {
        queues.connection.describe(out);
    }

    @Override
    protected void connectTo(WireReader in) {
        queues.connection.connect(in);
    }

    @Override
    protected void writePut(long localAddress, int lkey, long remoteAddress, int rkey, long bytes, int flags) {
        chain.data(localAddress, lkey, bytes);
        chain.target(remoteAddress, rkey);
        append(IbvWork.WR_RDMA_WRITE, 0, flags);
    }

    @Override
    protected void writeInline(MemorySegment source, long offset, long remoteAddress, int rkey, int bytes, int flags) {
        chain.inlineData(source, offset, bytes);
        chain.target(remoteAddress, rkey);
        append(IbvWork.WR_RDMA_WRITE, IbvWork.SEND_INLINE, flags);
    }

    @Override
    protected void writeLong(long value, long remoteAddress, int rkey, int flags) {
        chain.inlineData(value);
        chain.target(remoteAddress, rkey);
        append(IbvWork.WR_RDMA_WRITE, IbvWork.SEND_INLINE, flags);
    }

    @Override
    protected void writeGet(long localAddress, int lkey, long remoteAddress, int rkey, long bytes, int flags) {
        chain.data(localAddress, lkey, bytes);
        chain.target(remoteAddress, rkey);
        append(IbvWork.WR_RDMA_READ, 0, flags);
    }

    @Override
    protected void writeFetchAdd(long localAddress, int lkey, long remoteAddress, int rkey, long value, int flags) {
        chain.data(localAddress, lkey, Long.BYTES);
        chain.atomicTarget(remoteAddress, rkey, value, 0);
        append(IbvWork.WR_ATOMIC_FETCH_AND_ADD, 0, flags);
    }

    @Override
    protected void writeCompareSwap(
            long localAddress, int lkey, long remoteAddress, int rkey, long expected, long value, int flags) {
        chain.data(localAddress, lkey, Long.BYTES);
        chain.atomicTarget(remoteAddress, rkey, expected, value);
        append(IbvWork.WR_ATOMIC_CMP_AND_SWP, 0, flags);
    }

    @Override
    protected void writeSend(int immediate, MemorySegment payload, long offset, int bytes, int flags) {
        chain.inlineData(payload, offset, bytes);
        chain.immediate(immediate);
        append(IbvWork.WR_SEND_WITH_IMM, IbvWork.SEND_INLINE, flags);
    }

    @Override
    protected void ring() {
        if (!chain.isEmpty()) {
            int status = chain.post();
            if (status != 0) {
                failRefused(status);
            }
        }
    }

    @Override
    protected void reap() {
        int count;
        do {
            count = completions.poll();
            for (int entry = 0; entry < count; entry++) {
                if (!completions.succeeded(entry)) {
                    failCompleted(entry);
                    return;
                }
                retire(completions.id(entry) + 1);
            }
        } while (count == Completions.BATCH);
        if (count < 0) {
            abort(new GdaException("The completion queue for " + peer() + " is broken: ibv_poll_cq returned " + count
                    + ". Look for the driver's complaint in 'dmesg'."));
        }
    }

    @Override
    protected int deliverMessages(int limit, MessageHandler handler) {
        int delivered = receives.deliver(limit, handler);
        PostFailedException failure = receives.failure();
        if (delivered == 0 && failure != null && !sendSideMayKnowBetter()) {
            throw Failures.here(failure);
        }
        return delivered;
    }

    @Override
    protected String diagnosis() {
        return queues.connection.diagnosis();
    }

    @Override
    protected boolean hasUnreapedFailure() {
        return completed() < written() && queues.connection.hasFailed();
    }

    @Override
    protected void halt() {
        queues.connection.halt();
    }

    @Override
    protected void release() {
        queues.close();
    }

    private void append(int opcode, int inline, int flags) {
        int signalled = (flags & SIGNALLED) != 0 ? IbvWork.SEND_SIGNALED : 0;
        int fenced = (flags & FENCED) != 0 ? IbvWork.SEND_FENCE : 0;
        chain.append(written(), opcode, inline | signalled | fenced);
        if (chain.isFull()) {
            ring();
        }
    }

    private void failCompleted(int entry) {
        Status status = completions.status(entry);
        // A flush says nothing of those before it: not every driver reports the unsignalled requests that it drops.
        failRequest(status == Status.FLUSHED ? completed() : completions.id(entry), status, completions.detail(entry));
    }

    private void failRefused(int errno) {
        // Some drivers refuse posts once the queue pair has failed. Then the cause is in a completion, and comes first.
        reap();
        abort(new PostFailedException(
                Status.LOCAL_OPERATION, chain.refusedOperation(), peer(), "ibv_post_send: " + Libc.describe(errno)));
    }

    /**
     * A failed send flushes the receives too, but only its own completion names the cause. So the sender gets a moment to
     * find that. The counters are another thread's; a stale value merely changes which error is seen first.
     */
    private boolean sendSideMayKnowBetter() {
        if (!receivesEnded) {
            receivesEnded = true;
            receivesEndedAt = System.nanoTime();
        }
        return completed() < written() && System.nanoTime() - receivesEndedAt < CAUSE_GRACE_NANOS;
    }
}
