package dev.gda.mlx5;

import static dev.gda.ring.Fields.BE32;
import static java.lang.foreign.ValueLayout.JAVA_BYTE;
import static org.assertj.core.api.Assertions.assertThat;

import dev.gda.api.Post;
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

/** Posts each request that rdma-core posted, and expects its bytes. BlueFlame is not used, so neither is its column. */
class Mlx5RequestVectorTest {
    static List<Vector> rows() {
        return Request.rows(Mlx5RequestVectorTest.class, "mlx5-wqe.tsv");
    }

    @ParameterizedTest(name = "{0}")
    @MethodSource("rows")
    void writesWhatRdmaCoreWrote(Vector row) {
        Request request = new Request(row);
        request.checkEveryForm(
                to -> write(request, (Mlx5QueuePair) to), (form, fill) -> check(row, request, form, fill));
    }

    private static void check(Vector row, Request request, Consumer<QueuePair> form, byte fill) {
        PlainRings rings = PlainRings.of("mlx5", row.integer("qpn"));
        Ring send = rings.send = rings.ring(row.integer("depth"), 64, row.integer("qpn"), row.number("producer"));
        send.entries().fill(fill);
        send.record().fill(fill);
        try (QueuePair queuePair = PlainNic.connected(new Mlx5Format(), rings, request.inlineLimit(), Request.QUEUE)) {
            form.accept(queuePair);

            assertThat(row.bytes("wqe_hex")).hasSize(64 * row.integer("blocks"));
            request.requireIn(send, 64 * row.number("slot"), fill);
            assertThat(send.doorbell().toArray(JAVA_BYTE)).isEqualTo(row.bytes("doorbell_hex"));
            assertThat(send.record().toArray(JAVA_BYTE)).isEqualTo(row.bytes("dbrec_hex"));

            queuePair.putLong(0, 0, 0, Post.DEFAULT);
            long next = row.number("next_producer");
            assertThat(send.entries().get(BE32, next % send.depth() * 64)).isEqualTo((int) (next & 0xffff) << 8 | 0x08);
        }
    }

    private static void write(Request r, Mlx5QueuePair to) {
        switch (r.operation) {
            case "fetch_add", "cmp_swap" -> r.write(to::writeAtomic);
            default -> r.write(to::writeSend);
        }
        to.ring();
    }
}
