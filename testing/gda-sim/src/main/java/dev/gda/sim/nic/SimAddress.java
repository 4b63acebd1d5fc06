package dev.gda.sim.nic;

import dev.gda.api.wire.WireReader;
import dev.gda.api.wire.WireWriter;
import java.util.UUID;

/**
 * Where a simulated queue pair is.
 *
 * @param port names its NIC's socket
 * @param token tells it from all others; whoever calls must know it
 * @param rail its NIC's number within the rank
 */
record SimAddress(UUID port, long token, int rail) {
    static SimAddress read(WireReader in) {
        return new SimAddress(new UUID(in.getLong(), in.getLong()), in.getLong(), in.getInt());
    }

    void write(WireWriter out) {
        out.putLong(port.getMostSignificantBits()).putLong(port.getLeastSignificantBits());
        out.putLong(token).putInt(rail);
    }
}
