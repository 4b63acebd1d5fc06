package dev.gda.ucx.progress;

import dev.gda.api.GdaException;
import dev.gda.api.os.Libc;
import dev.gda.ucx.protocol.AmPacket;
import dev.gda.ucx.protocol.RawMemory;
import java.util.Arrays;

/** Buffers of one packet each, for the endpoints that are waiting to send. Guarded by the engine's lock. */
final class SendBuffers {
    private long[] spare = new long[4];
    private int spares;

    /** Returns a buffer that holds the packet's header and then its payload. */
    long copyOf(AmPacket packet) {
        long buffer = spares > 0
                ? spare[--spares]
                : Libc.callLong("malloc", AmPacket.MAX_HEADER_BYTES + AmPacket.MAX_PAYLOAD_BYTES);
        if (buffer == 0) {
            throw new GdaException("There is no native memory for a send buffer");
        }
        RawMemory.copy(packet.header(), buffer, packet.headerBytes());
        RawMemory.copy(packet.payload(), buffer + packet.headerBytes(), packet.payloadBytes());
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
