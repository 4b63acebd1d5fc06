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
 * @param nic tells its NIC from others that share the socket
 * @param host the host that its rank pretends to be on
 * @param network equal for NICs that reach each other
 */
record SimAddress(UUID port, long token, int rail, long nic, String host, int network) {
    static SimAddress read(WireReader in) {
        return new SimAddress(
                new UUID(in.getLong(), in.getLong()),
                in.getLong(),
                in.getInt(),
                in.getLong(),
                in.getString(),
                in.getInt());
    }

    void write(WireWriter out) {
        out.putLong(port.getMostSignificantBits()).putLong(port.getLeastSignificantBits());
        out.putLong(token).putInt(rail).putLong(nic).putString(host).putInt(network);
    }
}
