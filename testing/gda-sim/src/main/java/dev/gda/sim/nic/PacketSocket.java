package dev.gda.sim.nic;

import dev.gda.api.os.Libc;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import org.jspecify.annotations.Nullable;

/** A socket that carries one queue pair's requests one way and their answers the other. It never blocks. */
final class PacketSocket implements SocketPoller.Watched {
    private static final int BUFFER_BYTES = 2 * (Packet.BYTES + Packet.MOST_PAYLOAD);

    private final Sockets sockets;
    private final int socket;
    private final MemorySegment in;
    private final MemorySegment out;
    private long inStart;
    private long inEnd;
    private long outEnd;
    private boolean readable = true;
    private boolean writable = true;
    private boolean ended;
    private boolean closed;

    PacketSocket(Sockets sockets, int socket, Arena arena) {
        this.sockets = sockets;
        this.socket = socket;
        this.in = arena.allocate(BUFFER_BYTES);
        this.out = arena.allocate(BUFFER_BYTES);
    }

    /** Returns the next packet if all of it has arrived. It stays the next until {@link #consume}. */
    @Nullable
    Packet peek() {
        Packet packet = buffered();
        if (packet == null && readable && !ended) {
            fill();
            return buffered();
        }
        return packet;
    }

    MemorySegment payload(Packet packet) {
        return in.asSlice(inStart + Packet.BYTES, packet.payload());
    }

    void consume(Packet packet) {
        inStart += Packet.BYTES + packet.payload();
    }

    /** Returns whether the other end has gone, and all that it sent has been taken from the socket. */
    boolean hasEnded() {
        return ended;
    }

    /** Returns where the payload of the next packet goes, or null while there is no room for that. */
    @Nullable
    MemorySegment reserve(long payload) {
        if (outEnd + Packet.BYTES + payload > BUFFER_BYTES) {
            flush();
        }
        return outEnd + Packet.BYTES + payload > BUFFER_BYTES ? null : out.asSlice(outEnd + Packet.BYTES, payload);
    }

    /** Queues a packet whose payload has been put in its {@link #reserve}d place. */
    void commit(Packet packet) {
        packet.write(out, outEnd);
        outEnd += Packet.BYTES + packet.payload();
    }

    /** Sends what the socket takes, and returns whether that was all. */
    boolean flush() {
        if (outEnd > 0 && writable && !closed) {
            long result = sockets.send(socket, out.asSlice(0, outEnd));
            // Any error but "later" means that the other end has gone, which reading finds out after its last words.
            long sent = result >= 0 ? result : result == -Libc.EAGAIN ? 0 : outEnd;
            MemorySegment.copy(out, sent, out, 0, outEnd - sent);
            outEnd -= sent;
            writable = outEnd == 0;
        }
        return outEnd == 0;
    }

    /** Asks for the events that are not known already, so that a link that is held back does not spin. */
    void watch(SocketPoller poller) {
        boolean reads = !readable && !ended;
        if (!closed && (reads || !writable)) {
            poller.watch(socket, reads, !writable, this);
        }
    }

    @Override
    public void ready(boolean toRead, boolean toWrite) {
        readable |= toRead;
        writable |= toWrite;
    }

    void close() {
        if (!closed) {
            closed = true;
            ended = true;
            sockets.close(socket);
        }
    }

    private @Nullable Packet buffered() {
        if (inEnd - inStart < Packet.BYTES) {
            return null;
        }
        Packet packet = Packet.read(in, inStart);
        return inEnd - inStart - Packet.BYTES < packet.payload() ? null : packet;
    }

    private void fill() {
        MemorySegment.copy(in, inStart, in, 0, inEnd - inStart);
        inEnd -= inStart;
        inStart = 0;
        long room = BUFFER_BYTES - inEnd;
        long result = sockets.receive(socket, in.asSlice(inEnd));
        inEnd += Math.max(0, result);
        ended = result <= 0 && result != -Libc.EAGAIN;
        // Short of a full buffer, the poller says when there is more.
        readable = result == room;
    }
}
