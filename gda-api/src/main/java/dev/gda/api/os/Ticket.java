package dev.gda.api.os;

import static java.lang.foreign.ValueLayout.JAVA_BYTE;
import static java.lang.foreign.ValueLayout.JAVA_LONG;

import dev.gda.api.GdaException;
import dev.gda.api.PeerFailedException;
import dev.gda.api.concurrent.Waiter;
import dev.gda.api.wire.WireReader;
import dev.gda.api.wire.WireWriter;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.UUID;

/**
 * The right to what a {@code DescriptorServer} offers.
 *
 * @param server the server's name, which anyone on the host can list
 * @param token the secret
 */
public record Ticket(UUID server, UUID token) {
    // The server's answers.
    static final byte GRANTED = 1;
    static final byte REFUSED = 2;

    private static final int NONE = -1;
    private static final int POLL_MILLIS = 50;

    public static Ticket read(WireReader in) {
        return new Ticket(new UUID(in.getLong(), in.getLong()), new UUID(in.getLong(), in.getLong()));
    }

    public void write(WireWriter out) {
        out.putLong(server.getMostSignificantBits()).putLong(server.getLeastSignificantBits());
        out.putLong(token.getMostSignificantBits()).putLong(token.getLeastSignificantBits());
    }

    /**
     * Gets the offered descriptors.
     *
     * @param what what the ticket is for, in errors
     * @param limit how long to wait for an answer; zero means for ever
     * @throws PeerFailedException if the server is gone
     * @throws GdaException if the ticket has been withdrawn
     */
    public Grant redeem(String what, Duration limit) {
        int[] received = {NONE, NONE};
        int socket = ask(what, limit, "GDA_STARTUP", received);
        int process = UnixSocket.peerProcess(socket);
        Libc.call("close", socket);
        List<Integer> descriptors = new ArrayList<>();
        for (int descriptor : received) {
            if (descriptor != NONE) {
                descriptors.add(descriptor);
            }
        }
        return new Grant(descriptors, process);
    }

    /** As {@link #redeem}, for an offer of a connection: returns a non-blocking socket. */
    public int connect(String what, Duration limit) {
        return ask(what, limit, "GDA_LIVENESS", new int[0]);
    }

    /** Returns the error for a ticket that its owner has withdrawn. */
    public static GdaException withdrawn(String what) {
        return new GdaException("Cannot reach " + what
                + ": its owner has closed it. The descriptor is stale; get a new one from the peer.");
    }

    @Override
    public String toString() {
        return "a ticket of " + server;
    }

    private int ask(String what, Duration limit, String setting, int[] descriptors) {
        Waiter waiter = new Waiter(limit);
        int socket = NONE;
        try (Arena arena = Arena.ofConfined()) {
            MemorySegment secret =
                    arena.allocateFrom(JAVA_LONG, token.getMostSignificantBits(), token.getLeastSignificantBits());
            MemorySegment verdict = arena.allocate(1);
            for (long wait = Waiter.slowBegin(); ; ) {
                if (socket == NONE) {
                    socket = present(secret, what);
                }
                if (socket != NONE
                        && !Poll.readable(List.of(socket), POLL_MILLIS).isEmpty()) {
                    long bytes = UnixSocket.receive(socket, verdict, descriptors);
                    if (bytes == 1 && verdict.get(JAVA_BYTE, 0) == GRANTED) {
                        return socket;
                    } else if (bytes == 1) {
                        throw withdrawn(what);
                    } else if (bytes == -Libc.EMFILE) {
                        throw new GdaException(
                                "Cannot reach " + what + ": " + Libc.describe(bytes) + ". Raise 'ulimit -n'.");
                    }
                    Libc.call("close", socket); // a crowded server dropped it
                    socket = NONE;
                }
                wait = waiter.pause(wait);
                if (Waiter.needsReport(wait)) {
                    wait = waiter.report(wait, "the owner of " + what + " to answer (the limit is " + setting + ")");
                }
            }
        } catch (RuntimeException e) {
            if (socket != NONE) {
                Libc.call("close", socket);
            }
            throw e;
        }
    }

    /** Returns a socket on which the secret has gone out, or NONE if the server is busy. */
    private int present(MemorySegment secret, String what) {
        int socket = UnixSocket.connect(server);
        if (socket == -Libc.EAGAIN) {
            return NONE;
        }
        if (socket < 0) {
            throw new PeerFailedException(
                    PeerFailedException.NO_RANK,
                    "Cannot reach " + what + ": " + Libc.describe(socket) + ". Its owner has ended, so the descriptor"
                            + " is stale, or it is on another host or in another network namespace, where shared"
                            + " memory does not reach.");
        }
        UnixSocket.send(socket, secret);
        return socket;
    }

    /**
     * What a ticket got. Closing it closes the descriptors; a mapping made from one stays.
     *
     * @param descriptors those offered, in order
     * @param process the server's process id, or 0 if this PID namespace cannot see it
     */
    public record Grant(List<Integer> descriptors, int process) implements AutoCloseable {
        @Override
        public void close() {
            for (int descriptor : descriptors) {
                Libc.call("close", descriptor);
            }
        }
    }
}
