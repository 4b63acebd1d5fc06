package dev.gda.ring;

import static dev.gda.api.QueuePair.MESSAGE_LIMIT;

import dev.gda.api.Access;
import dev.gda.api.Device;
import dev.gda.api.MessageHandler;
import dev.gda.api.Region;
import dev.gda.api.Status;
import dev.gda.api.os.Arenas;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import org.jspecify.annotations.Nullable;

/** The receive side of a ring queue pair: keeps its buffers posted, and hands over what arrives in them. */
final class ReceiveBuffers {
    /** The latest CQE, which stays once it is a failure. */
    final ReceiveCqe cqe = new ReceiveCqe();

    private final ReceiveQueue queue;
    private final MemorySegment buffers;
    private final MemorySegment message = Arena.ofAuto().allocate(MESSAGE_LIMIT, Long.BYTES);
    private @Nullable Region region;
    private int lkey;
    private long next;

    ReceiveBuffers(ReceiveQueue queue, int depth) {
        this.queue = queue;
        buffers = Arenas.allocate((long) depth * MESSAGE_LIMIT, MESSAGE_LIMIT);
    }

    void open(Device device) {
        region = device.register(buffers, Access.NONE);
        lkey = region.key();
        for (long at = 0; at < buffers.byteSize(); at += MESSAGE_LIMIT) {
            queue.post(buffers.address() + at, lkey, MESSAGE_LIMIT);
        }
        queue.ringDoorbell();
    }

    int deliver(int limit, MessageHandler handler) {
        int handed = 0;
        boolean consumed = false;
        try {
            while (handed < limit && cqe.failure() == null && isOpen() && queue.poll(cqe)) {
                consumed = true;
                if (!isMessage()) {
                    break;
                }
                int bytes = cqe.written() ? 0 : (int) cqe.bytes();
                // A copy lets the buffer be posted again first, whatever the handler then does.
                cqe.copyPayload(buffers, next, message, bytes);
                queue.post(buffers.address() + next, lkey, MESSAGE_LIMIT);
                next = next + MESSAGE_LIMIT == buffers.byteSize() ? 0 : next + MESSAGE_LIMIT;
                handed++;
                handler.onMessage(cqe.immediate(), message, 0, bytes);
            }
        } finally {
            if (consumed && isOpen()) {
                queue.ringDoorbell();
            }
        }
        return handed;
    }

    void close() {
        Region open = region;
        region = null;
        if (open != null) {
            open.close();
        }
    }

    /** A handler may close the queue pair. */
    private boolean isOpen() {
        return region != null;
    }

    private boolean isMessage() {
        if (cqe.failure() == null && !cqe.written() && cqe.bytes() > MESSAGE_LIMIT) {
            cqe.fail(Status.LOCAL_LENGTH, "the NIC reports a message of " + cqe.bytes() + " bytes");
        }
        return cqe.failure() == null;
    }
}
