package dev.gda.api.os;

import static java.lang.foreign.ValueLayout.JAVA_LONG;

import dev.gda.api.GdaException;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.UUID;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.locks.LockSupport;
import java.util.function.IntConsumer;

/**
 * Hands file descriptors to processes on this host that hold the matching {@link Ticket}. It listens in the abstract
 * name space, so it leaves nothing in any file system, and works across users and PID namespaces but not across network
 * namespaces. Thread-safe; one thread serves all.
 */
public final class DescriptorServer implements AutoCloseable {
    /** Anyone may connect, so only this many may stay silent, and the oldest is dropped. A real client then tries again. */
    private static final int MAX_SILENT = 64;

    private static final long ACCEPT_RETRY_NANOS = TimeUnit.MILLISECONDS.toNanos(10);

    private final UUID name = UUID.randomUUID();
    private final Map<UUID, Offer> offers = new HashMap<>();
    private final List<Integer> silent = new ArrayList<>();
    private final int listener;
    private final Thread thread;
    private volatile boolean closed;

    public DescriptorServer() {
        listener = UnixSocket.listen(name);
        if (listener < 0) {
            throw new GdaException("Cannot listen on a Unix socket: " + Libc.describe(listener)
                    + ". Allow abstract Unix sockets in the sandbox.");
        }
        thread = Threads.startDaemon("gda-descriptors", this::serve);
    }

    /** Offers one or two descriptors, which the caller keeps open until it has withdrawn the ticket. */
    public Ticket offer(int... descriptors) {
        if (descriptors.length > UnixSocket.MAX_DESCRIPTORS) {
            throw new IllegalArgumentException("A ticket covers at most two descriptors, not " + descriptors.length);
        }
        int[] offered = descriptors.clone();
        return add(socket -> {
            answer(socket, Ticket.GRANTED, offered);
            Libc.call("close", socket);
        });
    }

    /** Offers {@link Ticket#connect}. The handler owns the non-blocking socket that it gets, and must not wait. */
    public Ticket offerConnection(IntConsumer handler) {
        return add(socket -> {
            answer(socket, Ticket.GRANTED);
            handler.accept(socket);
        });
    }

    /** After this returns, the ticket gets nothing. */
    public synchronized void withdraw(Ticket ticket) {
        offers.remove(ticket.token());
    }

    @Override
    public void close() {
        synchronized (this) {
            if (closed) {
                return;
            }
            closed = true;
            offers.clear();
        }
        Libc.call("shutdown", listener, Libc.SHUT_RDWR);
        Threads.join(thread);
        Libc.call("close", listener);
    }

    private synchronized Ticket add(Offer offer) {
        Ticket ticket = new Ticket(name, UUID.randomUUID());
        offers.put(ticket.token(), offer);
        return ticket;
    }

    private void serve() {
        while (!closed) {
            List<Integer> watched = new ArrayList<>(silent);
            watched.add(listener);
            for (Integer socket : Poll.readable(watched, Poll.FOR_EVER)) {
                if (socket == listener) {
                    accept();
                } else if (tryAnswer(socket)) {
                    silent.remove(/* element */ socket);
                }
            }
        }
        for (int socket : silent) {
            Libc.call("close", socket);
        }
    }

    private void accept() {
        int socket = UnixSocket.accept(listener);
        if (socket >= 0 && !tryAnswer(socket)) {
            silent.add(socket);
        }
        boolean starved = socket < 0 && socket != -Libc.EAGAIN && !closed;
        if (silent.size() > (starved ? 0 : MAX_SILENT)) {
            Libc.call("close", silent.removeFirst());
        } else if (starved) {
            LockSupport.parkNanos(ACCEPT_RETRY_NANOS);
        }
    }

    /** Returns false if the client has said nothing yet; otherwise the socket is dealt with. */
    private boolean tryAnswer(int socket) {
        try (Arena arena = Arena.ofConfined()) {
            MemorySegment token = arena.allocate(JAVA_LONG, 2);
            long bytes = UnixSocket.receive(socket, token, new int[0]);
            if (bytes == -Libc.EAGAIN) {
                return false;
            }
            synchronized (this) {
                Offer offer = offers.get(new UUID(token.getAtIndex(JAVA_LONG, 0), token.getAtIndex(JAVA_LONG, 1)));
                if (bytes == token.byteSize() && offer != null) {
                    offer.grant(socket);
                    return true;
                }
            }
            answer(socket, Ticket.REFUSED);
            Libc.call("close", socket);
            return true;
        }
    }

    private static void answer(int socket, byte verdict, int... descriptors) {
        try (Arena arena = Arena.ofConfined()) {
            UnixSocket.send(socket, arena.allocate(1).fill(verdict), descriptors);
        }
    }

    private interface Offer {
        void grant(int socket);
    }
}
