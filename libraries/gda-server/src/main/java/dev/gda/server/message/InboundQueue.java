package dev.gda.server.message;

import dev.gda.api.GdaException;
import java.util.ArrayDeque;
import java.util.Deque;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.SequencedSet;
import org.jspecify.annotations.Nullable;

/** The messages that a connection has received, and the receivers that wait for them, each in order. Thread-safe. */
public final class InboundQueue {
    /** Gets one message, or the end of the connection. */
    interface Receiver {
        /** Called under the queue's lock, with one of the two. */
        void assign(byte @Nullable [] message, @Nullable GdaException end);

        /** Runs the callbacks, which may block. Called without the lock, any number of times. */
        void deliver();
    }

    private final FlowControl flow;
    private final Deque<byte[]> messages = new ArrayDeque<>();
    private final SequencedSet<Receiver> waiting = new LinkedHashSet<>();
    private @Nullable GdaException end;

    public InboundQueue(FlowControl flow) {
        this.flow = flow;
    }

    public synchronized void add(byte[] message) {
        flow.arrived(message);
        messages.addLast(message);
        serveWaiting();
    }

    /** What has arrived can still be received. */
    public synchronized void end(GdaException cause) {
        end = cause;
        serveWaiting();
    }

    /** Takes back a message that its receiver never saw. */
    synchronized void putBack(byte[] message) {
        flow.returned(message);
        messages.addFirst(message);
        serveWaiting();
    }

    /** Assigns the next message or the end, and returns false if there is neither. */
    synchronized boolean poll(Receiver receiver) {
        byte[] message = messages.poll();
        if (message != null) {
            flow.taken(message);
            receiver.assign(message, null);
        } else if (end != null) {
            receiver.assign(null, end);
        }
        return message != null || end != null;
    }

    /** A receiver that is in line already keeps its place. */
    synchronized void enlist(Receiver receiver) {
        waiting.add(receiver);
        serveWaiting();
    }

    synchronized void withdraw(Receiver receiver) {
        waiting.remove(receiver);
    }

    synchronized List<Receiver> behind(Receiver receiver) {
        return waiting.stream()
                .dropWhile(other -> !other.equals(receiver))
                .skip(1)
                .toList();
    }

    private void serveWaiting() {
        while (!waiting.isEmpty() && poll(waiting.getFirst())) {
            Thread.startVirtualThread(waiting.removeFirst()::deliver);
        }
    }
}
