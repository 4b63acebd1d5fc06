package dev.gda.rdmacore;

import dev.gda.api.os.Poll;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.util.ArrayDeque;
import java.util.Deque;
import java.util.List;
import java.util.Map;
import java.util.stream.Collectors;
import org.slf4j.LoggerFactory;

/**
 * What a device reports outside any completion: the reason why it stopped a queue pair, or that a link went down. The
 * kernel keeps events until they are read, so no thread waits for them; they are read when a failure needs its cause.
 * Thread-safe.
 */
final class AsyncEvents {
    private static final int KEPT = 256;

    private static final Map<Integer, String> OF_QUEUE_PAIR = Map.of(
            Ibv.EVENT_QP_FATAL, "a fatal error of this queue pair",
            Ibv.EVENT_QP_REQ_ERR, "that it refused an invalid request from the peer",
            Ibv.EVENT_QP_ACCESS_ERR, "that it refused a request from the peer for its key, range or rights");
    private static final Map<Integer, String> OF_PORT = Map.of(
            Ibv.EVENT_PORT_ERR, "that its link went down",
            Ibv.EVENT_PORT_ACTIVE, "that its link came up",
            Ibv.EVENT_LID_CHANGE, "that its LID changed",
            Ibv.EVENT_PKEY_CHANGE, "that its partitions changed",
            Ibv.EVENT_GID_CHANGE, "that its addresses changed");
    private static final Map<Integer, String> OF_DEVICE = Map.of(
            Ibv.EVENT_CQ_ERR, "that a completion queue overran",
            Ibv.EVENT_DEVICE_FATAL, "a fatal error of the device, of which 'dmesg' tells more");

    /** {@code queuePair} is 0 for an event that concerns all. */
    private record Event(long number, long queuePair, String text) {}

    private final RdmaLibrary verbs;
    private final long context;
    private final Port port;
    private final Deque<Event> recent = new ArrayDeque<>();
    private long count;
    private boolean closed;

    AsyncEvents(RdmaLibrary verbs, long context, Port port) {
        this.verbs = verbs;
        this.context = context;
        this.port = port;
    }

    /** Returns a mark that stands for all events so far. */
    synchronized long mark() {
        read();
        return count;
    }

    /** Says what has befallen an {@code ibv_qp} or its port since the mark, or nothing. */
    synchronized String since(long mark, long queuePair) {
        read();
        String texts = recent.stream()
                .filter(event -> event.number >= mark && (event.queuePair == 0 || event.queuePair == queuePair))
                .map(Event::text)
                .distinct()
                .collect(Collectors.joining(", then "));
        return texts.isEmpty() ? "" : port + " reported " + texts;
    }

    /** Call it before the device is closed. */
    synchronized void close() {
        closed = true;
    }

    private void read() {
        try (Arena arena = Arena.ofConfined()) {
            MemorySegment event = arena.allocate(Ibv.AsyncEvent.SIZE, Long.BYTES);
            // The call blocks if there is no event.
            while (!closed
                    && !Poll.readable(List.of((int) Ibv.Context.ASYNC_FD.read(context)), 0)
                            .isEmpty()
                    && verbs.call("ibv_get_async_event", context, event.address())
                                    .status()
                            == 0) {
                // At once, since destroying a queue pair waits until its events are acknowledged.
                verbs.call("ibv_ack_async_event", event.address());
                keep(event);
            }
        }
    }

    private void keep(MemorySegment event) {
        int type = Ibv.AsyncEvent.EVENT_TYPE.getInt(event);
        boolean ownPort = Ibv.AsyncEvent.ELEMENT__PORT_NUM.get(event) == port.number;
        String text = OF_QUEUE_PAIR.getOrDefault(
                type, ownPort && OF_PORT.containsKey(type) ? OF_PORT.get(type) : OF_DEVICE.get(type));
        if (text != null) {
            LoggerFactory.getLogger(AsyncEvents.class).debug("{} reports {}", port, text);
            long queuePair = OF_QUEUE_PAIR.containsKey(type) ? Ibv.AsyncEvent.ELEMENT__QP.get(event) : 0;
            recent.add(new Event(count++, queuePair, text));
            if (recent.size() > KEPT) {
                recent.remove();
            }
        }
    }
}
