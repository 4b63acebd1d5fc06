package dev.gda.ucx;

import dev.gda.api.GdaException;
import dev.gda.api.os.Libc;
import java.util.Arrays;

/** Buffers of one packet each, for the links that are waiting to send. Guarded by the engine's lock. */
final class Staging {
    private long[] spare = new long[4];
    private int spares;

    /** Returns a buffer that holds the packet's header and then its payload. */
    long copyOf(Packet packet) {
        long buffer = spares > 0
                ? spare[--spares]
                : Libc.callLong("malloc", Packet.MAX_HEADER_BYTES + Packet.MAX_PAYLOAD_BYTES);
        if (buffer == 0) {
            throw new GdaException("There is no native memory for a send buffer");
        }
        Memory.load(packet.header(), buffer, packet.headerBytes());
        Memory.load(packet.payload(), buffer + packet.headerBytes(), packet.payloadBytes());
        return buffer;
    }

    void giveBack(long buffer) {
        if (spares == spare.length) {
            spare = Arrays.copyOf(spare, 2 * spares);
        }
        spare[spares++] = buffer;
    }

    void close() {
        while (spares > 0) {
            Libc.call("free", spare[--spares]);
        }
    }
}
