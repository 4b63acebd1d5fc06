package dev.gda.sim.nic;

import dev.gda.api.GdaException;
import dev.gda.api.os.Libc;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;

/** Moves bytes over non-blocking sockets, for one thread at a time. Failures are negated errno values. */
final class Sockets {
    private static final int MSG_NOSIGNAL = 0x4000;

    private final MemorySegment send = Libc.function("send");
    private final MemorySegment recv = Libc.function("recv");
    private final MemorySegment state;

    Sockets(Arena arena) {
        state = Libc.newCallState(arena);
    }

    /** Returns a descriptor that a NIC cannot open without. */
    static int required(int descriptor) {
        if (descriptor < 0) {
            throw new GdaException("Cannot open a simulated NIC: " + Libc.describe(descriptor)
                    + ". Raise 'ulimit -n', or allow Unix sockets and eventfd in the sandbox.");
        }
        return descriptor;
    }

    long send(int socket, MemorySegment bytes) {
        return transfer(send, socket, bytes, MSG_NOSIGNAL);
    }

    long receive(int socket, MemorySegment bytes) {
        return transfer(recv, socket, bytes, 0);
    }

    void close(int socket) {
        Libc.call("close", socket);
    }

    private long transfer(MemorySegment function, int socket, MemorySegment bytes, int flags) {
        long result = Libc.invoke(function, state, socket, bytes.address(), bytes.byteSize(), flags, 0, 0);
        return result == -1 ? -Libc.errno(state) : result;
    }
}
