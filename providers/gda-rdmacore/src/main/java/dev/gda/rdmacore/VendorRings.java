package dev.gda.rdmacore;

import dev.gda.api.wire.WireReader;
import dev.gda.api.wire.WireWriter;
import dev.gda.ring.Ring;
import dev.gda.ring.Rings;
import java.lang.foreign.MemorySegment;

/** The queues of a real NIC; see {@link Rings} for the components. */
public record VendorRings(
        VendorParts parts,
        Connection connection,
        Ring send,
        Ring sendCompletions,
        Ring receive,
        Ring receiveCompletions,
        MemorySegment retransmitTable,
        int firmwareVersion)
        implements Rings {

    /** For a family with no table and one firmware version. */
    public VendorRings(
            VendorParts parts,
            Connection connection,
            Ring send,
            Ring sendCompletions,
            Ring receive,
            Ring receiveCompletions) {
        this(parts, connection, send, sendCompletions, receive, receiveCompletions, MemorySegment.NULL, 0);
    }

    public VendorRings withRetransmitTable(MemorySegment table) {
        return new VendorRings(
                parts, connection, send, sendCompletions, receive, receiveCompletions, table, firmwareVersion);
    }

    public VendorRings withFirmwareVersion(int version) {
        return new VendorRings(
                parts, connection, send, sendCompletions, receive, receiveCompletions, retransmitTable, version);
    }

    @Override
    public void describe(WireWriter out) {
        connection.describe(out);
    }

    @Override
    public void connect(WireReader in) {
        connection.connect(in);
    }

    @Override
    public int pathMtu() {
        return connection.pathMtu();
    }

    @Override
    public int firstPsn() {
        return connection.firstPsn();
    }

    @Override
    public boolean hasFailed() {
        return connection.hasFailed();
    }

    @Override
    public void halt() {
        connection.halt();
    }

    @Override
    public void release() {
        parts.free();
    }
}
