package dev.gda.verbs;

import static dev.gda.api.QueuePair.MESSAGE_LIMIT;
import static java.lang.foreign.ValueLayout.JAVA_INT;
import static java.lang.foreign.ValueLayout.JAVA_LONG;

import dev.gda.api.MessageHandler;
import dev.gda.api.Operation;
import dev.gda.api.PostFailedException;
import dev.gda.api.Status;
import dev.gda.api.failure.Failures;
import dev.gda.api.os.Libc;
import dev.gda.rdmacore.Ibv;
import dev.gda.verbs.IbvWork.RecvWr;
import dev.gda.verbs.IbvWork.Sge;
import java.lang.foreign.MemorySegment;
import java.util.function.UnaryOperator;
import org.jspecify.annotations.Nullable;

/** Keeps a receive posted for each message buffer that no handler is reading. For one thread at a time. */
final class PostedReceives {
    private static final long SGE = RecvWr.SIZE;
    private static final long STRIDE = SGE + Sge.SIZE;

    private final String peer;
    private final UnaryOperator<String> explain;
    private final QueueResources.Call post;
    private final Completions arrived;
    private final MemorySegment messages;
    private final MemorySegment requests;
    private final MemorySegment refused;
    private long firstFree;
    private int next;
    private int count;
    private @Nullable PostFailedException failure;

    PostedReceives(QueueResources queues, int depth, String peer, UnaryOperator<String> explain) {
        this.explain = explain;
        this.peer = peer;
        post = queues.bind(Ibv.Context.OPS__POST_RECV, queues.queuePair);
        arrived = new Completions(queues, queues.receiveCompletions);
        messages = queues.messages.asReadOnly();
        requests = queues.allocate(depth * STRIDE);
        refused = queues.allocate(Long.BYTES);
        for (long buffer = 0; buffer < depth; buffer++) {
            long at = buffer * STRIDE;
            requests.set(JAVA_LONG, at + RecvWr.WR_ID, buffer);
            requests.set(JAVA_LONG, at + RecvWr.SG_LIST, requests.address() + at + SGE);
            requests.set(JAVA_INT, at + RecvWr.NUM_SGE, 1);
            requests.set(JAVA_LONG, at + SGE + Sge.ADDR, messages.address() + buffer * MESSAGE_LIMIT);
            requests.set(JAVA_INT, at + SGE + Sge.LENGTH, MESSAGE_LIMIT);
            requests.set(JAVA_INT, at + SGE + Sge.LKEY, queues.messagesLkey);
            free(buffer);
        }
        postFree();
        if (failure != null) {
            throw Failures.here(failure);
        }
    }

    /** Returns why no more messages will come, or null. */
    @Nullable
    PostFailedException failure() {
        return failure;
    }

    int deliver(int limit, MessageHandler handler) {
        int delivered = 0;
        try {
            while (delivered < limit && hasMessage()) {
                int entry = next++;
                long buffer = arrived.id(entry);
                delivered++;
                try {
                    handler.onMessage(arrived.immediate(entry), messages, buffer * MESSAGE_LIMIT, arrived.bytes(entry));
                } finally {
                    free(buffer);
                }
            }
        } finally {
            postFree();
        }
        return delivered;
    }

    private boolean hasMessage() {
        if (!requests.scope().isAlive()) {
            return false;
        }
        if (next == count) {
            int polled = arrived.poll();
            next = 0;
            count = Math.max(0, polled);
            if (polled < 0) {
                fail(Status.GENERAL, "ibv_poll_cq returned " + polled);
            }
        }
        if (next < count && !arrived.succeeded(next)) {
            if (failure == null) {
                fail(arrived.status(next), arrived.detail(next));
            }
            return false;
        }
        return next < count;
    }

    private void free(long buffer) {
        // The handler may have closed the queue pair.
        if (requests.scope().isAlive()) {
            requests.set(JAVA_LONG, buffer * STRIDE + RecvWr.NEXT, firstFree);
            firstFree = requests.address() + buffer * STRIDE;
        }
    }

    private void postFree() {
        if (firstFree != 0 && requests.scope().isAlive()) {
            int status = post.invoke(firstFree, refused.address());
            firstFree = 0;
            if (status != 0) {
                fail(Status.LOCAL_OPERATION, "ibv_post_recv: " + Libc.describe(status));
            }
        }
    }

    private void fail(Status status, String detail) {
        if (failure == null) {
            failure = new PostFailedException(status, Operation.RECEIVE, peer, explain.apply(detail));
        }
    }
}
