package dev.gda.sim.nic;

import dev.gda.api.Settings;
import dev.gda.api.concurrent.RunningClock;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;

/**
 * Tells when bytes from one NIC would reach another. A host has one cable for each NIC, which the ranks of this process
 * share, and a packet takes its turn on the sender's and on the receiver's.
 */
final class Pacer {
    private record Plug(String host, int rail, boolean outgoing) {}

    /** One direction of a cable. */
    private static final class Wire {
        private long freeAt = RunningClock.nanos();

        /** Returns when a packet has passed that takes so long, and cannot have passed before {@code earliest}. */
        synchronized long pass(long nanos, long earliest) {
            freeAt = freeAt + nanos - earliest > 0 ? freeAt + nanos : earliest;
            return freeAt;
        }
    }

    private static final Map<Plug, Wire> WIRES = new ConcurrentHashMap<>();

    final long latencyNanos;
    private final int bitsPerNano;
    private final Wire out;
    private final Wire in;

    Pacer(Settings settings, SimAddress from, SimAddress to) {
        latencyNanos = settings.get(SimSettings.LATENCY).toNanos();
        bitsPerNano = settings.get(SimSettings.RATE);
        out = WIRES.computeIfAbsent(new Plug(from.host(), from.rail(), true), _ -> new Wire());
        in = WIRES.computeIfAbsent(new Plug(to.host(), to.rail(), false), _ -> new Wire());
    }

    /**
     * Books a packet that has been ready since {@code ready}, and returns when its last byte arrives. That may have
     * passed, so a thread that comes late catches up with the link.
     */
    long arrival(long ready, long bytes) {
        if (bitsPerNano == 0 || bytes == 0) {
            return ready + latencyNanos;
        }
        long nanos = Math.ceilDiv(bytes * Byte.SIZE, bitsPerNano);
        return in.pass(nanos, out.pass(nanos, ready + nanos) + latencyNanos);
    }
}
