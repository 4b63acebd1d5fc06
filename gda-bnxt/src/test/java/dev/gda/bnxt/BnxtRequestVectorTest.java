package dev.gda.bnxt;

import static dev.gda.ring.Fields.LE32;
import static dev.gda.ring.Fields.LE64;
import static java.lang.foreign.ValueLayout.JAVA_BYTE;
import static org.assertj.core.api.Assertions.assertThat;

import dev.gda.api.Post;
import dev.gda.api.QueuePair;
import dev.gda.ring.Ring;
import dev.gda.testing.ring.PlainNic;
import dev.gda.testing.ring.PlainRings;
import dev.gda.testing.ring.Request;
import dev.gda.testing.ring.Vector;
import java.lang.foreign.MemorySegment;
import java.util.List;
import java.util.function.Consumer;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.MethodSource;

/** Posts each request that rdma-core posted, and expects its bytes, its MSN entry and its doorbell. */
class BnxtRequestVectorTest {
    static List<Vector> rows() {
        return Request.rows(BnxtRequestVectorTest.class, "bnxt-wqe.tsv");
    }

    @ParameterizedTest(name = "{0}")
    @MethodSource("rows")
    void writesWhatRdmaCoreWrote(Vector row) {
        Request request = new Request(row);
        List<Consumer<QueuePair>> forms = request.publicForms();
        // A queue pair gives even an empty write or read a scatter entry.
        if (forms.isEmpty() || (request.operation.matches("write|read") && !request.hasLocalBuffer())) {
            forms = List.of(queuePair -> write(request, (BnxtQueuePair) queuePair));
        }
        forms.forEach(form -> Request.FILLS.forEach(fill -> check(row, request, form, fill)));
    }

    private static void check(Vector row, Request request, Consumer<QueuePair> form, byte fill) {
        PlainRings rings = PlainRings.of("bnxt", row.integer("qpn"));
        int depth = row.integer("depth");
        Ring send = rings.ring(depth, 16, row.integer("qpn"), row.number("epoch") * depth + row.number("producer"));
        MemorySegment table = rings.memory(8 * row.number("msn_size")).fill(fill);
        send.entries().fill(fill);
        rings.send = send;
        rings.retransmitTable = table;
        rings.requestsBefore = row.number("msn");
        rings.pathMtu = row.integer("mtu");
        rings.firstPsn = row.integer("psn");
        try (QueuePair queuePair = PlainNic.connected(new BnxtFormat(), rings, request.inlineLimit(), Request.QUEUE)) {
            form.accept(queuePair);

            assertThat(row.bytes("wqe_hex")).hasSize(16 * row.integer("slots"));
            request.requireIn(send, 16 * row.number("producer"), fill);
            assertThat(send.doorbell().toArray(JAVA_BYTE)).isEqualTo(row.bytes("doorbell_hex"));
            assertThat(send.doorbell().get(LE32, 0))
                    .isEqualTo(row.integer("next_epoch") << 24 | row.integer("next_producer"));
            MemorySegment entry = table.asSlice(8 * row.number("msn"), 8);
            assertThat(entry.toArray(JAVA_BYTE)).isEqualTo(row.bytes("msn_hex"));
            entry.fill(fill);
            assertThat(table.mismatch(rings.memory(table.byteSize()).fill(fill)))
                    .isEqualTo(-1);

            queuePair.putLong(0, 0, 0, Post.DEFAULT);
            long psn = row.number("next_psn");
            assertThat(table.getAtIndex(LE64, row.number("next_msn")))
                    .isEqualTo(row.number("next_producer") << 48 | ((psn + 1) & 0xffffff) << 24 | psn);
        }
    }

    private static void write(Request r, BnxtQueuePair to) {
        switch (r.operation) {
            case "write" -> to.writeTransfer(BnxtQueuePair.WRITE, 2, r.remote, r.remoteKey, 0, r.options);
            case "read" -> to.writeTransfer(BnxtQueuePair.READ, 2, r.remote, r.remoteKey, 0, r.options);
            case "fetch_add", "cmp_swap" -> r.write(to::writeAtomic);
            default -> r.write(to::writeSend);
        }
        to.ring();
    }
}
