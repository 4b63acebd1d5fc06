package dev.gda.sim.queue;

import static java.lang.foreign.ValueLayout.JAVA_BYTE;

import dev.gda.ring.RingSizes;
import dev.gda.testing.ring.Vector;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.util.List;

/** A send ring in a vector's state, with the vector's bytes in it. A test may change those before it rings. */
final class Posted {
    final Queues queues;
    final byte[] entry;
    final byte[] doorbell;
    final byte[] record;
    final byte[] msnEntry;
    private final Vector row;

    Posted(String family, Vector row) {
        this(family, row, 972, 1L << 31);
    }

    Posted(String family, Vector row, int inlineLimit, long largestMessage) {
        this.row = row;
        boolean bnxt = family.equals("bnxt");
        int depth = row.integer("depth");
        long start = row.number("producer") + (bnxt ? row.number("epoch") * depth : 0);
        QueueConfig config = new QueueConfig(
                row.integer("qpn"), new RingSizes(3, inlineLimit, depth, 3), start, largestMessage, false, 2);
        queues = switch (family) {
            case "mlx5" -> new Mlx5Queues(Arena.ofAuto(), config);
            case "ionic" -> new IonicQueues(Arena.ofAuto(), config);
            default ->
                new BnxtQueues(Arena.ofAuto(), config, depth, row.integer("mtu"), row.number("psn"), row.number("msn"));
        };
        entry = row.bytes("wqe_hex");
        byte[] mask = row.bytes("mask_hex");
        for (int i = 0; i < entry.length; i++) {
            entry[i] = (byte) (entry[i] & mask[i] | 0x5a & ~mask[i]); // junk wherever a driver may leave any
        }
        doorbell = row.bytes("doorbell_hex");
        record = family.equals("mlx5") ? row.bytes("dbrec_hex") : new byte[0];
        msnEntry = bnxt ? row.bytes("msn_hex") : new byte[0];
    }

    static List<Vector> vectors(String family, String kind) {
        return Vector.readOwn(Posted.class, family + "-" + kind + ".tsv");
    }

    /** Writes everything but the doorbell. */
    void write() {
        MemorySegment ring = queues.send().entries();
        long offset = queues.send().start() * queues.send().stride();
        for (int i = 0; i < entry.length; i++) {
            ring.set(JAVA_BYTE, (offset + i) % ring.byteSize(), entry[i]);
        }
        store(record, queues.send().record(), 0);
        store(msnEntry, queues.table(), msnEntry.length == 0 ? 0 : row.number("msn") * Long.BYTES);
    }

    Wqe ringAndFetch() {
        write();
        store(doorbell, queues.send().doorbell(), 0);
        return queues.fetch();
    }

    static void store(byte[] bytes, MemorySegment to, long offset) {
        MemorySegment.copy(bytes, 0, to, JAVA_BYTE, offset, bytes.length);
    }
}
