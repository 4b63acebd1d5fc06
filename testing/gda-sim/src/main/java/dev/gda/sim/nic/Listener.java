package dev.gda.sim.nic;

import dev.gda.api.os.Libc;
import dev.gda.api.os.UnixSocket;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.util.ArrayList;
import java.util.List;
import java.util.UUID;
import java.util.concurrent.TimeUnit;

/** A NIC's socket. It takes calls, and passes on those that begin with a greeting. */
final class Listener {
    /** Returns whether it keeps the socket. */
    interface Callee {
        boolean answer(Packet greeting, int socket);
    }

    private record Call(int socket, long deadline) {}

    private static final int MOST_CALLS = 256;
    private static final long GREETING_NANOS = TimeUnit.MINUTES.toNanos(1);
    private static final long RETRY_NANOS = TimeUnit.MILLISECONDS.toNanos(50);

    private final Sockets sockets;
    private final int socket;
    private final MemorySegment greeting;
    private final List<Call> calls = new ArrayList<>();
    private boolean ringing;
    private final Poller.Watched ring = (_, _) -> ringing = true;
    private long retryAt = System.nanoTime();

    Listener(Sockets sockets, UUID port, Arena arena) {
        this.sockets = sockets;
        this.greeting = arena.allocate(Packet.BYTES);
        this.socket = Sockets.required(UnixSocket.listen(port));
    }

    void step(Pass pass, Callee callee) {
        while (ringing && calls.size() < MOST_CALLS && pass.reached(retryAt)) {
            int accepted = UnixSocket.accept(socket);
            if (accepted >= 0) {
                calls.add(new Call(accepted, pass.now() + GREETING_NANOS));
            } else if (accepted == -Libc.EAGAIN) {
                ringing = false;
            } else {
                retryAt = pass.now() + RETRY_NANOS; // out of descriptors
            }
        }
        boolean full = calls.size() == MOST_CALLS;
        if (calls.removeIf(call -> settle(call, pass, callee)) && full) {
            pass.again();
        }
    }

    void watch(Poller poller) {
        if (!ringing) {
            poller.watch(socket, true, false, ring);
        }
        for (Call call : calls) {
            poller.watch(call.socket, true, false, ring);
        }
    }

    void close() {
        calls.forEach(call -> sockets.close(call.socket));
        sockets.close(socket);
    }

    /** A greeting is the first thing sent on an empty socket, so it arrives whole. */
    private boolean settle(Call call, Pass pass, Callee callee) {
        long bytes = sockets.receive(call.socket, greeting);
        if (bytes == -Libc.EAGAIN && !pass.reached(call.deadline)) {
            return false;
        }
        Packet packet = Packet.read(greeting, 0);
        if (bytes != Packet.BYTES || packet.type() != Packet.GREETING || !callee.answer(packet, call.socket)) {
            sockets.close(call.socket);
        }
        return true;
    }
}
