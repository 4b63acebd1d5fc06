package dev.gda.proxy.staging;

import dev.gda.api.GdaException;
import dev.gda.api.MessageHandler;
import dev.gda.api.Operation;
import dev.gda.api.PostFailedException;
import dev.gda.api.Status;
import dev.gda.proxy.consumer.ProxyThread;
import dev.gda.proxy.posting.BatchedQueuePair;
import java.lang.foreign.MemorySegment;
import java.util.concurrent.TimeUnit;

/** The staging thread's turn on one connection: both halves, over one queue pair of the plain device. */
final class StagedLink implements ProxyThread.Work, MessageHandler {
    private static final long PROBE_NANOS = TimeUnit.MILLISECONDS.toNanos(100);

    /** Few, so that the peer hears of free room while later pieces are still being copied. */
    private static final int ORDERS_PER_REPLY = 2;

    private final BatchedQueuePair link;
    private final RequestPipeline requests;
    private final OrderResponder responder;
    private boolean nextIsUsers;
    private boolean sending;
    private long heardAt = System.nanoTime();

    StagedLink(BatchedQueuePair link, RequestPipeline requests, OrderResponder responder) {
        this.link = link;
        this.requests = requests;
        this.responder = responder;
    }

    @Override
    public boolean step() {
        if (link.failure() != null) {
            return false;
        }
        try {
            boolean worked = link.target.receive(ORDERS_PER_REPLY, this) > 0;
            worked |= responder.reply();
            worked |= requests.advance();
            // Some providers move a message on only while its sender asks about it.
            sending = !link.hasCompleted(link.mark());
            probeIfSilent(worked);
            return worked;
        } catch (RuntimeException e) {
            fail(e);
            return true;
        }
    }

    @Override
    public boolean isBusy() {
        return link.failure() == null && (sending || requests.finished < requests.published);
    }

    @Override
    public void onMessage(int immediate, MemorySegment payload, long offset, int bytes) {
        int kind = immediate & (Orders.ALIGNMENT - 1);
        if (nextIsUsers) {
            nextIsUsers = false;
            responder.onUsersMessage(immediate, payload, offset, bytes);
        } else if (immediate == Orders.MESSAGE) {
            nextIsUsers = true;
        } else if (bytes == Orders.BYTES && immediate == Orders.REPLY) {
            requests.onReply(payload.asSlice(offset, bytes));
        } else if (bytes == Orders.BYTES && kind >= Orders.WRITE && kind <= Orders.COMPARE_SWAP && immediate >= 0) {
            responder.onOrder(kind, immediate - kind, payload.asSlice(offset, bytes));
        } else {
            throw new GdaException("Staging got a message of an unknown kind from " + link.peer
                    + ". Run the same release of GDA on both sides.");
        }
    }

    /** A wait for a reply leaves nothing on the wire that would fail if the peer had gone, so an empty put goes. */
    private void probeIfSilent(boolean worked) {
        if (worked) {
            heardAt = System.nanoTime();
        } else if (!sending && isBusy() && System.nanoTime() - heardAt > PROBE_NANOS && link.takeRoom(1)) {
            heardAt = System.nanoTime();
            link.target.put(0, 0, 0, 0, 0, BatchedQueuePair.BATCHED);
            link.ringDoorbell();
        }
    }

    private void fail(RuntimeException error) {
        RuntimeException cause = error;
        try {
            requests.finish();
            // A NIC flushes its receives when a request fails. That request's own completion says why, and throws here.
            if (error instanceof PostFailedException post
                    && post.operation() == Operation.RECEIVE
                    && post.status() == Status.FLUSHED
                    && !link.hasCompleted(link.mark())) {
                return;
            }
        } catch (RuntimeException ofOldest) {
            cause = ofOldest;
        }
        link.fail(cause);
    }
}
