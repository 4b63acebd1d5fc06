package dev.gda.sim.nic;

import dev.gda.api.concurrent.RunningClock;
import dev.gda.api.os.Libc;
import dev.gda.api.os.UnixSocket;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.util.ArrayList;
import java.util.List;
import java.util.UUID;
import java.util.concurrent.TimeUnit;

/** A NIC's socket. It accepts connections, and passes on those that begin with a hello packet. */
final class Listener {
    /** Returns whether it keeps the socket. */
    interface Acceptor {
        boolean accept(Packet hello, int socket);
    }

    private record Pending(int socket, long deadline) {}

    private static final int MOST_PENDING = 256;
    private static final long HELLO_NANOS = TimeUnit.MINUTES.toNanos(1);
    private static final long RETRY_NANOS = TimeUnit.MILLISECONDS.toNanos(50);

    private final Sockets sockets;
    private final int socket;
    private final MemorySegment hello;
    private final List<Pending> pending = new ArrayList<>();
    private boolean readable;
    private final SocketPoller.Watched onReadable = (_, _) -> readable = true;
    private long retryAt = RunningClock.nanos();

    Listener(Sockets sockets, UUID port, Arena arena) {
        this.sockets = sockets;
        this.hello = arena.allocate(Packet.BYTES);
        this.socket = Sockets.required(UnixSocket.listen(port));
    }

    void step(PollCycle cycle, Acceptor acceptor) {
        while (readable && pending.size() < MOST_PENDING && cycle.reached(retryAt)) {
            int accepted = UnixSocket.accept(socket);
            if (accepted >= 0) {
                pending.add(new Pending(accepted, cycle.now() + HELLO_NANOS));
            } else if (accepted == -Libc.EAGAIN) {
                readable = false;
            } else {
                retryAt = cycle.now() + RETRY_NANOS; // out of descriptors
            }
        }
        boolean full = pending.size() == MOST_PENDING;
        if (pending.removeIf(connection -> settle(connection, cycle, acceptor)) && full) {
            cycle.again();
        }
    }

    void watch(SocketPoller poller) {
        if (!readable) {
            poller.watch(socket, true, false, onReadable);
        }
        for (Pending connection : pending) {
            poller.watch(connection.socket, true, false, onReadable);
        }
    }

    void close() {
        pending.forEach(connection -> sockets.close(connection.socket));
        sockets.close(socket);
    }

    /** A hello is the first thing sent on an empty socket, so it arrives whole. */
    private boolean settle(Pending connection, PollCycle cycle, Acceptor acceptor) {
        long bytes = sockets.receive(connection.socket, hello);
        if (bytes == -Libc.EAGAIN && !cycle.reached(connection.deadline)) {
            return false;
        }
        Packet packet = Packet.read(hello, 0);
        if (bytes != Packet.BYTES || packet.type() != Packet.HELLO || !acceptor.accept(packet, connection.socket)) {
            sockets.close(connection.socket);
        }
        return true;
    }
}
