package dev.gda.rdmacore;

import dev.gda.api.wire.WireReader;
import dev.gda.api.wire.WireWriter;
import dev.gda.ring.Ring;
import dev.gda.ring.Rings;
import java.lang.foreign.MemorySegment;
import java.util.Map;

/** The queues of a real NIC; see {@link Rings} for the components. */
record VendorRings(
        RcConnection connection,
        Ring send,
        Ring sendCompletions,
        Ring receive,
        Ring receiveCompletions,
        MemorySegment table,
        Map<String, Long> properties,
        Runnable free)
        implements Rings {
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
    public String diagnosis() {
        return connection.diagnosis();
    }

    @Override
    public void halt() {
        connection.halt();
    }

    @Override
    public void release() {
        free.run();
    }
}
