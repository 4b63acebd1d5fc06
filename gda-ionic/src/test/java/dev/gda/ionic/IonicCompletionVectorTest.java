package dev.gda.ionic;

import static dev.gda.ring.Fields.LE64;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatExceptionOfType;

import dev.gda.api.PostFailedException;
import dev.gda.api.QueuePair;
import dev.gda.api.Status;
import dev.gda.ring.Ring;
import dev.gda.testing.ring.Message;
import dev.gda.testing.ring.Outcome;
import dev.gda.testing.ring.PlainNic;
import dev.gda.testing.ring.PlainRings;
import dev.gda.testing.ring.Request;
import dev.gda.testing.ring.Vector;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.MethodSource;

/** Polls each completion that rdma-core polled, and expects the same conclusions. */
class IonicCompletionVectorTest {
    private static final int RECEIVED_WRITE = 129;

    static List<Vector> rows() {
        return Vector.read(IonicCompletionVectorTest.class, "ionic-cqe.tsv");
    }

    @ParameterizedTest(name = "{0}")
    @MethodSource("rows")
    void readsWhatRdmaCoreRead(Vector row) {
        PlainRings rings = PlainRings.of("ionic", row.integer("qpn"));
        Ring completions = rings.ring(row.integer("cq_depth"), 32, 9, row.number("cq_consumer"));
        Outcome.place(Outcome.passed(completions, 31), completions.start(), row.bytes("cqe_hex"));
        completions.doorbell().set(LE64, 0, 9L << 24 | completions.start() % completions.depth());
        assertDecoded(row, new IonicCompletions(completions));
        if (row.flag("rq_pending") && (row.integer("type") == IonicCompletions.RECEIVE || !row.flag("sq_pending"))) {
            rings.receiveCompletions = completions;
            checkReceive(row, rings);
        } else {
            rings.sendCompletions = completions;
            checkSend(row, rings);
        }
    }

    private static void assertDecoded(Vector row, IonicCompletions reader) {
        assertThat(reader.ready()).isEqualTo(row.flag("ready"));
        if (row.flag("ready")) {
            assertThat(reader.type()).isEqualTo(row.integer("type"));
            assertThat(reader.isError()).isEqualTo(row.flag("error"));
            assertThat(reader.queuePair()).isEqualTo(row.integer("qid"));
        }
        if (row.has("msn")) {
            assertThat(reader.msn()).isEqualTo(row.integer("msn"));
        }
    }

    private static void checkSend(Vector row, PlainRings rings) {
        int pending = row.integer("sq_pending");
        rings.send = rings.ring(row.integer("sq_depth"), 64, row.integer("qpn"), row.number("sq_done"));
        try (QueuePair queuePair = PlainNic.connected(new IonicFormat(), rings, Math.max(1, pending))) {
            Outcome.postWrites(queuePair, pending);
            if (pending == 0) {
                ((IonicQueuePair) queuePair).reap(); // a poll does not look while nothing is outstanding
            }

            Outcome outcome = pending == 0 ? new Outcome(0, List.of()) : Outcome.poll(queuePair);

            assertConsumed(row, rings.sendCompletions);
            assertThat(outcome.succeeded()).isEqualTo(row.integer("succeeded"));
            if (row.text("poll").equals("EIO")) {
                assertThatExceptionOfType(PostFailedException.class)
                        .isThrownBy(queuePair::quiet)
                        .withMessageContaining("fits no outstanding request");
                return;
            }
            List<Status> expected = new ArrayList<>(Collections.nCopies(row.integer("flushed"), Status.FLUSHED));
            if (row.has("failed_wr")) {
                expected.addFirst(row.status("wc_status"));
                assertThat(row.integer("sq_done") + outcome.succeeded()).isEqualTo(row.integer("failed_wr"));
                assertThat(outcome.failures().getFirst())
                        .hasMessageContaining("(ionic status %d)", row.number("vendor_err"));
            }
            assertThat(outcome.statuses()).isEqualTo(expected);
        }
    }

    private static void checkReceive(Vector row, PlainRings rings) {
        int pending = row.integer("rq_pending");
        rings.receive = rings.ring(Integer.highestOneBit(pending) * 2, 64, row.integer("qpn"), 0);
        boolean written = row.integer("wc_opcode") == RECEIVED_WRITE;
        long bytes = written ? 0 : row.number("byte_len");
        try (QueuePair queuePair =
                PlainNic.connected(new IonicFormat(), rings, 32, Request.QUEUE.withReceiveDepth(pending))) {
            if (!row.flag("ready")) {
                assertThat(Message.receive(queuePair)).isEmpty();
            } else if (!row.flag("succeeded")) {
                Status status = row.has("wc_status")
                        ? row.status("wc_status")
                        : row.flag("flushed") ? Status.FLUSHED : Status.GENERAL;
                assertThatExceptionOfType(PostFailedException.class)
                        .isThrownBy(() -> Message.receive(queuePair))
                        .withMessageContaining(row.has("vendor_err") ? "status " + row.number("vendor_err") + ")" : "")
                        .extracting(PostFailedException::status)
                        .isEqualTo(status);
            } else {
                Message.expect(queuePair, row.integer("imm"), bytes, new byte[0]);
            }
            if (row.text("poll").equals("ok")) {
                assertConsumed(row, rings.receiveCompletions);
            }
            if (row.flag("succeeded")) {
                Message.expectDecoded(new IonicReceives(rings), row, written);
            }
        }
    }

    private static void assertConsumed(Vector row, Ring completions) {
        long next = (completions.start() + row.number("consumed")) % completions.depth();
        assertThat(completions.doorbell().get(LE64, 0)).isEqualTo(9L << 24 | next);
    }
}
