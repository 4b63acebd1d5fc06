package dev.gda.bnxt;

import static dev.gda.ring.Fields.LE32;
import static java.lang.foreign.ValueLayout.JAVA_BYTE;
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
import dev.gda.testing.ring.Vector;
import java.util.List;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.MethodSource;

/** Polls each completion that rdma-core polled, and expects the same conclusions. */
class BnxtCompletionVectorTest {
    private static final int RECEIVED_WRITE = 129;

    static List<Vector> rows() {
        return Vector.read(BnxtCompletionVectorTest.class, "bnxt-cqe.tsv");
    }

    @ParameterizedTest(name = "{0}")
    @MethodSource("rows")
    void readsWhatRdmaCoreRead(Vector row) {
        PlainRings rings = PlainRings.of("bnxt", 7);
        int depth = row.integer("cq_depth");
        Ring completions =
                rings.ring(depth, 32, row.integer("cqn"), row.number("consumer") + (row.flag("phase") ? 0 : depth));
        Outcome.place(Outcome.passed(completions, 24), completions.start(), row.bytes("cqe_hex"));
        if (row.integer("type") == BnxtCompletions.RECEIVE || !row.flag("outstanding")) {
            rings.receiveCompletions = completions;
            checkReceive(row, rings);
        } else {
            rings.sendCompletions = completions;
            checkSend(row, rings);
        }
    }

    private static void checkSend(Vector row, PlainRings rings) {
        int depth = row.integer("sq_depth");
        int outstanding = row.integer("outstanding");
        rings.send = rings.ring(depth, 16, 7, 3 * row.number("sq_done"));
        rings.requestsBefore = row.number("sq_done");
        rings.retransmitTable = rings.memory(8L * Integer.highestOneBit(depth - 1));
        try (QueuePair queuePair = PlainNic.connected(new BnxtFormat(), rings, outstanding)) {
            Outcome.postWrites(queuePair, outstanding);

            Outcome outcome = Outcome.poll(queuePair);

            assertAcknowledged(row, rings.sendCompletions);
            assertThat(outcome.succeeded()).isEqualTo(row.integer("completed") + beforeTheFailedSlot(row));
            assertThat(outcome.succeeded() + outcome.failures().size()).isEqualTo(row.integer("wc_count"));
            if (row.flag("wc_status")) {
                assertThat(outcome.statuses().getFirst()).isEqualTo(row.status("wc_status"));
                assertThat(outcome.statuses().stream().skip(1)).allMatch(Status.FLUSHED::equals);
                assertThat(rings.halted).isTrue();
            }
        }
    }

    /** rdma-core blames the oldest request for any failure. Like Linux, we believe the slot that the NIC names. */
    private static int beforeTheFailedSlot(Vector row) {
        if (!row.flag("wc_status") || row.status("wc_status") == Status.FLUSHED) {
            return 0;
        }
        for (int earlier = 0; earlier < row.integer("outstanding"); earlier++) {
            if (3 * (row.number("sq_done") + earlier) % row.number("sq_depth") == row.number("con_indx")) {
                return earlier;
            }
        }
        return 0;
    }

    private static void checkReceive(Vector row, PlainRings rings) {
        boolean written = row.integer("wc_opcode") == RECEIVED_WRITE;
        long bytes = written ? 0 : row.number("byte_len");
        try (QueuePair queuePair = PlainNic.connected(new BnxtFormat(), rings, 1)) {
            rings.receiveCompletions.doorbell().fill((byte) 0);
            if (!row.flag("valid")) {
                assertThat(Message.receive(queuePair)).isEmpty();
            } else if (!row.has("wc_opcode")) {
                assertThatExceptionOfType(PostFailedException.class)
                        .isThrownBy(() -> Message.receive(queuePair))
                        .extracting(PostFailedException::status)
                        .isEqualTo(row.has("wc_status") ? row.status("wc_status") : Status.FLUSHED);
            } else {
                Message.expect(queuePair, row.integer("imm"), bytes, new byte[0]);
            }
            assertAcknowledged(row, rings.receiveCompletions);
            if (row.has("wc_opcode")) {
                Message.expectDecoded(new BnxtReceives(rings), row, written);
            }
        }
    }

    private static void assertAcknowledged(Vector row, Ring completions) {
        assertThat(completions.doorbell().toArray(JAVA_BYTE))
                .isEqualTo(row.has("doorbell_hex") ? row.bytes("doorbell_hex") : new byte[8]);
        if (row.flag("valid")) {
            assertThat(completions.doorbell().get(LE32, 0))
                    .isEqualTo((1 - row.integer("next_phase")) << 24 | row.integer("next_consumer"));
        }
    }
}
