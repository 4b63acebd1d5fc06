package dev.gda.sim.queue;

import static java.lang.foreign.ValueLayout.JAVA_BYTE;
import static org.assertj.core.api.Assertions.assertThat;

import dev.gda.api.Status;
import dev.gda.ring.RingSizes;
import dev.gda.testing.ring.Vector;
import java.lang.foreign.Arena;
import java.nio.ByteBuffer;
import java.util.Arrays;
import java.util.stream.Stream;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.MethodSource;

/** For each entry that rdma-core decoded and that these NICs can write, they write the same in the fields it read. */
class CompletionVectorsTest {
    /** Not those with the payload in the entry. */
    static Stream<Vector> mlx5() {
        return Posted.vectors("mlx5", "cqe").stream()
                .filter(row -> row.number("polled") == 1 && row.number("cqe_size") == 64 && !row.has("scatter_hex"));
    }

    /** Not terminal entries. */
    static Stream<Vector> bnxt() {
        return Posted.vectors("bnxt", "cqe").stream()
                .filter(row -> row.number("valid") == 1 && row.number("type") <= 1);
    }

    /** Not those that finish nothing. */
    static Stream<Vector> ionic() {
        return Posted.vectors("ionic", "cqe").stream()
                .filter(row -> row.number("consumed") == 1 && (row.number("succeeded") + row.number("error") > 0));
    }

    @ParameterizedTest
    @MethodSource
    void mlx5(Vector row) {
        byte[] expected = row.bytes("cqe_hex");
        long start = row.number("consumer");
        Queues queues = new Mlx5Queues(Arena.ofAuto(), config(row.integer("qpn"), row.integer("cq_depth") - 1, start));
        Status error = error(row, "status");
        byte[] written;
        if (row.text("name").startsWith("recv")) {
            written = queues.encodeReceive(row.number("wqe_counter"), row.number("byte_len"), row.integer("imm"), error)
                    .array();
        } else {
            Wqe request = new Wqe(0, row.number("wqe_counter"));
            request.opcode = expected[56];
            request.kind = row.has("byte_len") ? Wqe.Kind.READ : Wqe.Kind.WRITE;
            request.length = row.number("byte_len");
            written = reported(queues, request, error);
        }
        assertSame(written, expected, 56, 62, 63, 64);
        if (error != null) {
            assertSame(written, expected, 55, 56);
        }
        if (row.has("byte_len")) {
            assertSame(written, expected, 44, 48);
        }
        if (row.has("imm")) {
            assertSame(written, expected, 36, 40);
        }
    }

    @ParameterizedTest
    @MethodSource
    void bnxt(Vector row) {
        int depth = row.integer("cq_depth");
        long start = row.number("consumer") + (row.number("phase") == 1 ? 0 : depth);
        Queues queues =
                new BnxtQueues(Arena.ofAuto(), config(1, depth - 1, start), row.integer("sq_depth"), 4096, 0, 0);
        Status error = error(row, "wc_status");
        if (row.number("type") == 1) {
            ByteBuffer entry = queues.encodeReceive(0, row.number("byte_len"), row.integer("imm"), error);
            assertSame(entry.array(), row.bytes("cqe_hex"), 0, 8, 24, 28);
        } else {
            long number = row.number("sq_done") + (error == null ? row.number("completed") - 1 : 0);
            assertSame(reported(queues, new Wqe(number, 3 * number), error), row.bytes("cqe_hex"), 8, 10, 24, 26);
        }
    }

    @ParameterizedTest
    @MethodSource
    void ionic(Vector row) {
        int requests = row.integer("cq_depth") - 101;
        Queues queues =
                new IonicQueues(Arena.ofAuto(), config(row.integer("qpn"), requests, row.number("cq_consumer")));
        Status error = row.number("error") == 1 && !row.has("wc_status") ? Status.FLUSHED : error(row, "wc_status");
        byte[] expected = row.bytes("cqe_hex");
        if (row.number("type") == 1) {
            ByteBuffer entry = queues.encodeReceive(0, row.number("byte_len"), row.integer("imm"), error);
            assertSame(entry.array(), expected, 0, 2, 8, 9, 20, 32);
        } else {
            long number = row.number("sq_done") + row.number("succeeded") - (error == null ? 1 : 0);
            byte[] written = reported(queues, new Wqe(number, number), error);
            if (row.number("type") == 2) {
                assertSame(written, expected, 4, 8, 24, 32);
            } else {
                assertSame(written, expected, 16, 18, 24, 32);
            }
        }
    }

    private static QueueConfig config(int number, int completions, long start) {
        return new QueueConfig(number, new RingSizes(completions, 32, 64, completions), start, 1 << 30, false, 2);
    }

    private static Status error(Vector row, String column) {
        return row.number(column) == 0 ? null : row.status(column);
    }

    private static byte[] reported(Queues queues, Wqe request, Status error) {
        queues.report(request, error, true);
        CompletionRing ring = queues.sendCompletions;
        return ring.memory.entry(ring.produced() - 1).toArray(JAVA_BYTE);
    }

    /** {@code bounds} are pairs: from, and up to. */
    private static void assertSame(byte[] written, byte[] expected, int... bounds) {
        for (int i = 0; i < bounds.length; i += 2) {
            assertThat(Arrays.copyOfRange(written, bounds[i], bounds[i + 1]))
                    .as("bytes from %d", bounds[i])
                    .isEqualTo(Arrays.copyOfRange(expected, bounds[i], bounds[i + 1]));
        }
    }
}
