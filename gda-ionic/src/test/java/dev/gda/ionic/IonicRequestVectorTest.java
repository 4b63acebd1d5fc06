package dev.gda.ionic;

import static java.lang.foreign.ValueLayout.JAVA_BYTE;
import static org.assertj.core.api.Assertions.assertThat;

import dev.gda.api.QueuePair;
import dev.gda.ring.Ring;
import dev.gda.testing.ring.PlainNic;
import dev.gda.testing.ring.PlainRings;
import dev.gda.testing.ring.Request;
import dev.gda.testing.ring.Vector;
import java.util.List;
import java.util.function.Consumer;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.MethodSource;

/** Posts each request that rdma-core posted, and expects its bytes and its doorbell. */
class IonicRequestVectorTest {
    static List<Vector> rows() {
        return Request.rows(IonicRequestVectorTest.class, "ionic-wqe.tsv").stream()
                // A queue pair never flags an empty send as inline.
                .filter(row -> !row.text("op").equals("send_imm") || !row.flag("inline") || row.number("length") > 0)
                .toList();
    }

    @ParameterizedTest(name = "{0}")
    @MethodSource("rows")
    void writesWhatRdmaCoreWrote(Vector row) {
        Request request = new Request(row);
        request.checkEveryForm(
                to -> write(request, (IonicQueuePair) to), (form, fill) -> check(row, request, form, fill));
    }

    private static void check(Vector row, Request request, Consumer<QueuePair> form, byte fill) {
        PlainRings rings = PlainRings.of("ionic", row.integer("qpn"));
        int stride = row.integer("stride");
        Ring send = rings.send = rings.ring(row.integer("depth"), stride, row.integer("qpn"), row.number("producer"));
        rings.firmwareVersion = row.integer("version");
        send.entries().fill(fill);
        try (QueuePair queuePair = PlainNic.connected(new IonicFormat(), rings, stride - 32, Request.QUEUE)) {
            form.accept(queuePair);

            request.requireIn(send, row.number("wqe_offset"), fill);
            assertThat(send.entries().get(JAVA_BYTE, row.number("wqe_offset") + 11) >> 4 & 1)
                    .isEqualTo(row.integer("colour"));
            assertThat(send.doorbell().toArray(JAVA_BYTE)).isEqualTo(row.bytes("doorbell_hex"));
        }
    }

    private static void write(Request r, IonicQueuePair to) {
        switch (r.operation) {
            case "fetch_add", "cmp_swap" -> r.write(to::writeAtomic);
            default -> r.write(to::writeSend);
        }
        to.ring();
    }
}
