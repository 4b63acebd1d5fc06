package dev.gda.sim.nic;

import dev.gda.api.os.Libc;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;

/** A link to a NIC of another thread or process. */
final class SocketLink extends PacketLink implements SocketPoller.Watched {
    private final Sockets sockets;
    private final int socket;
    private boolean readable = true;
    private boolean writable = true;

    SocketLink(Sockets sockets, int socket, Arena arena) {
        super(arena);
        this.sockets = sockets;
        this.socket = socket;
    }

    /** Asks for the events that are not known already, so that a link that is held back does not spin. */
    @Override
    void watch(SocketPoller poller) {
        boolean reads = !readable && !hasEnded();
        if (!isClosed() && (reads || !writable)) {
            poller.watch(socket, reads, !writable, this);
        }
    }

    @Override
    public void ready(boolean toRead, boolean toWrite) {
        readable |= toRead;
        writable |= toWrite;
    }

    @Override
    long send(MemorySegment bytes) {
        if (!writable) {
            return 0;
        }
        long result = sockets.send(socket, bytes);
        // Any error but "later" means that the other end has gone, which reading finds out after its last words.
        long sent = result >= 0 ? result : result == -Libc.EAGAIN ? 0 : bytes.byteSize();
        writable = sent == bytes.byteSize();
        return sent;
    }

    @Override
    void receive() {
        if (readable) {
            MemorySegment room = room();
            long result = sockets.receive(socket, room);
            received(Math.max(0, result), result <= 0 && result != -Libc.EAGAIN);
            // Short of a full buffer, the poller says when there is more.
            readable = result == room.byteSize();
        }
    }

    @Override
    void disconnect() {
        sockets.close(socket);
    }
}
