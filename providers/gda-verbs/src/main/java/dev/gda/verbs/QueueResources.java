package dev.gda.verbs;

import dev.gda.api.Access;
import dev.gda.api.QueuePair;
import dev.gda.api.base.LocalMemory;
import dev.gda.api.base.Registration;
import dev.gda.api.failure.Cleanup;
import dev.gda.api.failure.ResourceStack;
import dev.gda.api.os.Arenas;
import dev.gda.api.os.Libc;
import dev.gda.rdmacore.Field;
import dev.gda.rdmacore.Ibv;
import dev.gda.rdmacore.RcConnection;
import dev.gda.rdmacore.RdmaContext;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;

/** Owns the native objects of one queue pair: itself, its two completion queues and the buffer for messages. */
final class QueueResources implements AutoCloseable {
    private static final int CACHE_LINE = 64;

    final long queuePair;
    final long sendCompletions;
    final long receiveCompletions;
    final RcConnection connection;
    final MemorySegment messages;
    final int messagesLkey;

    private final RdmaContext context;
    private final Arena scratch = Arena.ofShared();
    private final ResourceStack resources = new ResourceStack();

    @SuppressWarnings("MustBeClosedChecker") // close closes the arena
    QueueResources(RdmaContext context, int requests, int receives, int inlineBytes) {
        this.context = context;
        try {
            Arena buffers = resources.add(Arena.ofShared(), Arenas::close);
            messages = buffers.allocate((long) receives * QueuePair.MESSAGE_LIMIT, CACHE_LINE);
            messagesLkey = resources
                    .add(context.register(new LocalMemory(messages, Access.NONE)), Registration::release)
                    .key();

            // After a failure every WQE completes, signalled or not, so there is a CQE for each.
            sendCompletions = resources.add(context.createCompletionQueue(requests), context::destroyCompletionQueue);
            receiveCompletions =
                    resources.add(context.createCompletionQueue(receives), context::destroyCompletionQueue);
            MemorySegment attributes = RdmaContext.queuePairAttributes(
                    allocate(Ibv.QpInitAttr.ROOM),
                    sendCompletions,
                    receiveCompletions,
                    requests,
                    receives,
                    inlineBytes);
            queuePair = resources.add(context.createQueuePair(context.domain(), attributes), context::destroyQueuePair);
            connection = context.prepare(queuePair);
        } catch (RuntimeException e) {
            throw Cleanup.after(e, this::close);
        }
    }

    /** Returns zeroed memory for requests and completions, which lives as long as the queues do. */
    MemorySegment allocate(long bytes) {
        return scratch.allocate(bytes, CACHE_LINE);
    }

    /** Binds one of the driver's data-path functions to one of these queues. */
    Call bind(Field function, long queue) {
        return new Call(Libc.memoryAt(context.operation(function), 0, scratch), queue);
    }

    @Override
    public void close() {
        // This waits for calls that are inside the driver, and makes later ones throw.
        Arenas.close(scratch);
        resources.close();
    }

    /**
     * A function of the driver with its queue. The JDK holds the arena of {@code function} open during a call, which is what
     * keeps a racing close from destroying the queue under it.
     */
    record Call(MemorySegment function, long queue) {
        int invoke(long second, long third) {
            return (int) Libc.invoke(function, queue, second, third);
        }
    }
}
