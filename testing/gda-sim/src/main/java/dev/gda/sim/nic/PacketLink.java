package dev.gda.sim.nic;

import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import org.jspecify.annotations.Nullable;

/** Carries one queue pair's requests one way and their answers the other. It never blocks. */
abstract class PacketLink {
    private static final int BUFFER_BYTES = 2 * (Packet.BYTES + Packet.MOST_PAYLOAD);

    private final MemorySegment in;
    private final MemorySegment out;
    private long inStart;
    private long inEnd;
    private long outEnd;
    private boolean ended;
    private boolean closed;

    PacketLink(Arena arena) {
        this.in = arena.allocate(BUFFER_BYTES);
        this.out = arena.allocate(BUFFER_BYTES);
    }

    /** Sends as many bytes as can go now, and returns how many. */
    abstract long send(MemorySegment bytes);

    /** Puts what has arrived into the {@link #room}, and calls {@link #received}. */
    abstract void receive();

    /** Has the poller wake the thread when the link can go on. */
    abstract void watch(SocketPoller poller);

    abstract void disconnect();

    /** Returns the next packet if all of it has arrived. It stays the next until {@link #consume}. */
    @Nullable
    Packet peek() {
        Packet packet = buffered();
        if (packet == null && !ended) {
            receive();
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

    /** Returns whether the other end has gone, and all that it sent has been received. */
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

    /** Sends what the link takes, and returns whether that was all. */
    boolean flush() {
        if (outEnd > 0 && !closed) {
            long sent = send(out.asSlice(0, outEnd));
            MemorySegment.copy(out, sent, out, 0, outEnd - sent);
            outEnd -= sent;
        }
        return outEnd == 0;
    }

    boolean isClosed() {
        return closed;
    }

    void close() {
        if (!closed) {
            closed = true;
            ended = true;
            disconnect();
        }
    }

    private @Nullable Packet buffered() {
        if (inEnd - inStart < Packet.BYTES) {
            return null;
        }
        Packet packet = Packet.read(in, inStart);
        return inEnd - inStart - Packet.BYTES < packet.payload() ? null : packet;
    }

    /** Returns where the next bytes that arrive go. */
    MemorySegment room() {
        MemorySegment.copy(in, inStart, in, 0, inEnd - inStart);
        inEnd -= inStart;
        inStart = 0;
        return in.asSlice(inEnd);
    }

    void received(long bytes, boolean last) {
        inEnd += bytes;
        ended = last;
    }
}
