package dev.gda.sim.nic;

import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import org.jspecify.annotations.Nullable;

/** One end of a link between NICs that share a thread. Its packets can name the requester's memory, and carry no copy. */
final class LocalLink extends PacketLink {
    private @Nullable LocalLink other;
    private Runnable onOtherClosed = () -> {};

    LocalLink(Arena arena) {
        super(arena);
    }

    /** {@code onHangUp} runs when the requester's end closes, after which its memory must not be touched. */
    void answer(LocalLink requester, Runnable onHangUp) {
        other = requester;
        requester.other = this;
        onOtherClosed = onHangUp;
    }

    @Override
    long send(MemorySegment bytes) {
        if (other == null || other.isClosed()) {
            return bytes.byteSize();
        }
        MemorySegment room = other.room();
        long sent = Math.min(room.byteSize(), bytes.byteSize());
        MemorySegment.copy(bytes, 0, room, 0, sent);
        other.received(sent, false);
        return sent;
    }

    @Override
    void receive() {
        received(0, other == null || other.isClosed());
    }

    @Override
    void watch(SocketPoller poller) {}

    @Override
    void disconnect() {
        if (other != null) {
            other.onOtherClosed.run();
        }
    }
}
