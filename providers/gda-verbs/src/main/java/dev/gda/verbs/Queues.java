package dev.gda.verbs;

import dev.gda.api.Access;
import dev.gda.api.QueuePair;
import dev.gda.api.base.LocalMemory;
import dev.gda.api.base.Registration;
import dev.gda.api.failure.Cleanup;
import dev.gda.api.os.Arenas;
import dev.gda.api.os.Libc;
import dev.gda.rdmacore.Connection;
import dev.gda.rdmacore.Field;
import dev.gda.rdmacore.RdmaContext;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.util.ArrayDeque;
import java.util.Deque;

/** Owns the native objects of one queue pair: itself, its two completion queues and the buffer for messages. */
final class Queues implements AutoCloseable {
    private static final int CACHE_LINE = 64;

    final long queuePair;
    final long sendCompletions;
    final long receiveCompletions;
    final Connection connection;
    final MemorySegment messages;
    final int messagesKey;

    private final RdmaContext context;
    private final Arena scratch = Arena.ofShared();
    private final Arena buffers = Arena.ofShared();
    private final Deque<Runnable> undo = new ArrayDeque<>();

    Queues(RdmaContext context, int requests, int receives, int inlineBytes) {
        this.context = context;
        try (Arena arena = Arena.ofConfined()) {
            undo.push(() -> Arenas.close(buffers));
            messages = buffers.allocate((long) receives * QueuePair.MESSAGE_LIMIT, CACHE_LINE);
            Registration registration = context.register(
                    new LocalMemory(messages.address(), messages.byteSize(), Access.NONE, messages, null, null));
            undo.push(registration::release);
            messagesKey = registration.key();

            // After a failure every request completes, signalled or not, so there is an entry for each.
            sendCompletions = completionQueue(requests);
            receiveCompletions = completionQueue(receives);
            long made = context.createQueuePair(
                    context.domain(),
                    RdmaContext.queuePairAttributes(
                            arena, sendCompletions, receiveCompletions, requests, receives, inlineBytes));
            undo.push(() -> context.destroyQueuePair(made));
            queuePair = made;
            connection = context.prepare(made);
        } catch (RuntimeException e) {
            try (Queues _ = this) {
                throw e;
            }
        }
    }

    /** Returns zeroed memory for requests and completions, which lives as long as the queues do. */
    MemorySegment allocate(long bytes) {
        return scratch.allocate(bytes, CACHE_LINE);
    }

    /** Binds one of the driver's data-path functions to one of these queues. */
    Call bind(Field function, long queue) {
        return new Call(Libc.memoryAt(function.read(context.context()), 0, scratch), queue);
    }

    @Override
    public void close() {
        // This waits for calls that are inside the driver, and makes later ones throw.
        Arenas.close(scratch);
        Cleanup cleanup = new Cleanup();
        while (!undo.isEmpty()) {
            cleanup.run(undo.pop());
        }
        cleanup.finish();
    }

    private long completionQueue(int entries) {
        long queue = context.createCompletionQueue(entries);
        undo.push(() -> context.destroyCompletionQueue(queue));
        return queue;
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
