package dev.gda.ring;

import static dev.gda.api.QueuePair.MESSAGE_LIMIT;

import dev.gda.api.Access;
import dev.gda.api.MessageHandler;
import dev.gda.api.Operation;
import dev.gda.api.PostFailedException;
import dev.gda.api.QueuePairOptions;
import dev.gda.api.Status;
import dev.gda.api.base.LocalMemory;
import dev.gda.api.base.Registration;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import org.jspecify.annotations.Nullable;

/** The receive side of a ring queue pair: keeps its buffers posted, and hands over what arrives in them. */
final class Inbox {
    private final ReceiveQueue queue;
    private final String peer;
    private final MemorySegment buffers;
    private final MemorySegment message;
    private final Arrival arrival = new Arrival();
    private @Nullable Registration registration;
    private int key;
    private long next;

    Inbox(ReceiveQueue queue, QueuePairOptions options) {
        this.queue = queue;
        this.peer = options.peer();
        Arena arena = Arena.ofAuto();
        buffers = arena.allocate((long) options.receiveDepth() * MESSAGE_LIMIT, MESSAGE_LIMIT);
        message = arena.allocate(MESSAGE_LIMIT, Long.BYTES);
    }

    void open(RingDevice device) {
        registration = device.registerPrivate(
                new LocalMemory(buffers.address(), buffers.byteSize(), Access.NONE, buffers, null, null));
        key = registration.key();
        for (long at = 0; at < buffers.byteSize(); at += MESSAGE_LIMIT) {
            queue.post(buffers.address() + at, key, MESSAGE_LIMIT);
        }
        queue.announce();
    }

    int deliver(RingQueuePair owner, int limit, MessageHandler handler) {
        int handed = 0;
        boolean consumed = false;
        try {
            while (handed < limit && arrival.failure() == null && isOpen() && queue.poll(arrival)) {
                consumed = true;
                if (!isMessage()) {
                    break;
                }
                int bytes = arrival.written() ? 0 : (int) arrival.bytes();
                // A copy lets the buffer be posted again first, whatever the handler then does.
                arrival.copyPayload(buffers, next, message, bytes);
                queue.post(buffers.address() + next, key, MESSAGE_LIMIT);
                next = next + MESSAGE_LIMIT == buffers.byteSize() ? 0 : next + MESSAGE_LIMIT;
                handed++;
                handler.onMessage(arrival.immediate(), message, 0, bytes);
            }
        } finally {
            if (consumed && isOpen()) {
                queue.announce();
            }
        }
        Status failure = arrival.failure();
        if (failure != null && handed == 0) {
            throw failed(owner, failure);
        }
        return handed;
    }

    void close() {
        Registration open = registration;
        registration = null;
        if (open != null) {
            open.release();
        }
    }

    /** A handler may close the queue pair. */
    private boolean isOpen() {
        return registration != null;
    }

    private boolean isMessage() {
        if (arrival.failure() == null && !arrival.written() && arrival.bytes() > MESSAGE_LIMIT) {
            arrival.fail(Status.LOCAL_LENGTH, "the NIC reports a message of " + arrival.bytes() + " bytes");
        }
        return arrival.failure() == null;
    }

    private PostFailedException failed(RingQueuePair owner, Status status) {
        PostFailedException failure =
                new PostFailedException(status, Operation.RECEIVE, peer, owner.explain(arrival.detail()));
        // A flush only follows some other failure. If a send was the cause, its own status must not be hidden.
        if (status != Status.FLUSHED) {
            owner.abort(new PostFailedException(failure, null));
        }
        return failure;
    }
}
