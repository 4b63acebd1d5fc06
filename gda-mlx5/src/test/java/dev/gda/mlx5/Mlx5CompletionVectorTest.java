package dev.gda.mlx5;

import static dev.gda.ring.Fields.BE32;
import static java.lang.foreign.ValueLayout.JAVA_BYTE;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatExceptionOfType;

import dev.gda.api.Access;
import dev.gda.api.Operation;
import dev.gda.api.Post;
import dev.gda.api.PostFailedException;
import dev.gda.api.QueuePair;
import dev.gda.api.QueuePairOptions;
import dev.gda.api.Region;
import dev.gda.ring.ReceiveCqe;
import dev.gda.ring.Ring;
import dev.gda.ring.RingDevice;
import dev.gda.ring.RingQueuePair;
import dev.gda.testing.ring.Message;
import dev.gda.testing.ring.Outcome;
import dev.gda.testing.ring.PlainNic;
import dev.gda.testing.ring.PlainRings;
import dev.gda.testing.ring.Request;
import dev.gda.testing.ring.Vector;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.util.Arrays;
import java.util.List;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.MethodSource;

/** Polls each completion that rdma-core polled, and expects the same conclusions. */
class Mlx5CompletionVectorTest {
    static List<Vector> rows() {
        return Vector.read(Mlx5CompletionVectorTest.class, "mlx5-cqe.tsv");
    }

    @ParameterizedTest(name = "{0}")
    @MethodSource("rows")
    void readsWhatRdmaCoreRead(Vector row) {
        byte[] entry = row.bytes("cqe_hex");
        int kind = entry[entry.length - 1] >> 4 & 0xf;
        boolean received = (kind >= 1 && kind <= 3) || kind == 14;
        if (received || !row.flag("polled")) {
            checkReceive(row);
        }
        if (!received) {
            checkSend(row, 0);
            checkSend(row, Math.min(3, row.integer("wq_depth") - 1));
        }
    }

    /** The finished request comes behind {@code earlier} others, which its completion vouches for. */
    private static void checkSend(Vector row, int earlier) {
        PlainRings rings = PlainRings.of("mlx5", row.integer("qpn"));
        long start = (1L << 32) + row.number("wqe_counter") - earlier;
        rings.send = rings.ring(row.integer("wq_depth"), 64, row.integer("qpn"), start);
        rings.sendCompletions = completions(rings, row);
        RingDevice device = PlainNic.device(new Mlx5Format(), rings, Mlx5Format.INLINE_LIMIT);
        try (RingQueuePair queuePair =
                PlainNic.connected(new Mlx5Format(), device, rings, QueuePairOptions.DEFAULT.withDepth(4))) {
            Region result = device.register(Arena.ofAuto().allocate(64, 64), Access.NONE);
            Outcome.postWrites(queuePair, earlier);
            Operation operation = post(row, queuePair, result, earlier);
            if (row.flag("polled")) {
                assertThat(rings.send.entries().get(BE32, 64 * row.number("slot")) >>> 8)
                        .isEqualTo(row.integer("wqe_counter"));
            }

            Outcome outcome = Outcome.poll(queuePair);

            assertAcknowledged(row, rings.sendCompletions);
            if (!row.flag("polled")) {
                assertThat(outcome).isEqualTo(new Outcome(0, List.of()));
            } else if (row.flag("status")) {
                assertThat(outcome.succeeded()).isEqualTo(earlier);
                assertThat(outcome.failures())
                        .singleElement()
                        .satisfies(failure -> assertFailure(row, failure, operation));
            } else {
                assertThat(outcome).isEqualTo(new Outcome(earlier + 1, List.of()));
                assertThat(result.segment().toArray(JAVA_BYTE)).isEqualTo(Arrays.copyOf(row.bytes("scatter_hex"), 64));
            }
        }
    }

    private static Operation post(Vector row, QueuePair to, Region result, long tag) {
        long local = result.address();
        int key = result.key();
        switch (row.text("opcode")) {
            case "RDMA_READ" -> {
                assertThat(to.tryGet(local, key, 8, 1, row.number("byte_len"), Post.COMPLETION, tag))
                        .isTrue();
                return Operation.GET;
            }
            case "FETCH_ADD" -> {
                assertThat(to.tryAtomicFetchAdd(local, key, 8, 1, 1, Post.COMPLETION, tag))
                        .isTrue();
                return Operation.ATOMIC_ADD;
            }
            case "COMP_SWAP" -> {
                assertThat(to.tryAtomicCompareSwap(local, key, 8, 1, 0, 1, Post.COMPLETION, tag))
                        .isTrue();
                return Operation.ATOMIC_COMPARE_SWAP;
            }
            case "SEND" -> {
                assertThat(to.trySend(1, MemorySegment.NULL, 0, 0, Post.COMPLETION, tag))
                        .isTrue();
                return Operation.SEND;
            }
            default -> {
                assertThat(to.tryPut(local, key, 8, 1, 8, Post.COMPLETION, tag)).isTrue();
                return Operation.PUT;
            }
        }
    }

    private static void checkReceive(Vector row) {
        PlainRings rings = PlainRings.of("mlx5", row.integer("qpn"));
        rings.receive = rings.ring(row.integer("wq_depth"), 16, row.integer("qpn"), row.number("slot"));
        rings.receiveCompletions = completions(rings, row);
        boolean written = row.text("opcode").equals("RECV_RDMA_WITH_IMM");
        long bytes = written ? 0 : row.number("byte_len");
        try (QueuePair queuePair = PlainNic.connected(new Mlx5Format(), rings, 92, Request.QUEUE.withReceiveDepth(1))) {
            if (!row.flag("polled")) {
                assertThat(Message.receive(queuePair)).isEmpty();
            } else if (row.flag("status")) {
                assertThatExceptionOfType(PostFailedException.class)
                        .isThrownBy(() -> Message.receive(queuePair))
                        .satisfies(failure -> assertFailure(row, failure, Operation.RECEIVE));
            } else {
                Message.expect(queuePair, row.integer("imm"), bytes, row.bytes("scatter_hex"));
            }
            assertAcknowledged(row, rings.receiveCompletions);
            if (row.flag("polled") && !row.flag("status")) {
                assertDecoded(row, rings, written);
            }
        }
    }

    private static void assertDecoded(Vector row, PlainRings rings, boolean written) {
        ReceiveCqe arrival = Message.expectDecoded(new Mlx5Receives(rings), row, written);
        byte[] payload = new byte[row.bytes("scatter_hex").length];
        arrival.copyPayload(MemorySegment.NULL, 0, MemorySegment.ofArray(payload), payload.length);
        assertThat(payload).isEqualTo(row.bytes("scatter_hex"));
    }

    private static Ring completions(PlainRings rings, Vector row) {
        Ring ring = rings.ring(row.integer("cq_depth"), row.integer("cqe_size"), 1, row.number("consumer"));
        ring.entries().fill((byte) 0xf0);
        ring.record().set(BE32, 0, row.integer("consumer") & 0xffffff);
        Outcome.place(ring, ring.start(), row.bytes("cqe_hex"));
        return ring;
    }

    private static void assertAcknowledged(Vector row, Ring completions) {
        assertThat(completions.record().toArray(JAVA_BYTE)).isEqualTo(row.bytes("cq_dbrec_hex"));
        assertThat(completions.record().get(BE32, 0)).isEqualTo(row.integer("next_consumer") & 0xffffff);
    }

    private static void assertFailure(Vector row, PostFailedException failure, Operation operation) {
        assertThat(failure.status()).isEqualTo(row.status("status"));
        assertThat(failure.operation()).isEqualTo(operation);
        assertThat(failure)
                .hasMessageContaining(row.status("status").explanation())
                .hasMessageContaining("vendor code 0x%02x", row.integer("vendor_err"));
    }
}
