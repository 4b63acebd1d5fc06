package dev.gda.sim.queue;

import static org.assertj.core.api.Assertions.assertThat;

import dev.gda.sim.queue.Wqe.Kind;
import dev.gda.testing.ring.Vector;
import java.util.stream.Stream;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.Arguments;
import org.junit.jupiter.params.provider.MethodSource;

/** The decoders read from rdma-core's bytes what rdma-core was asked to post. */
class RequestVectorsTest {
    static Stream<Arguments> rows() {
        return Stream.of("mlx5", "bnxt", "ionic")
                .flatMap(family -> Posted.vectors(family, "wqe").stream().map(row -> Arguments.of(family, row)));
    }

    @ParameterizedTest
    @MethodSource("rows")
    void decodesOnlyOnceTheDoorbellHasRung(String family, Vector row) {
        Posted posted = new Posted(family, row);
        posted.write();
        assertThat(posted.queues.fetch()).as("before the doorbell").isNull();

        Wqe request = posted.ringAndFetch();

        assertThat(request.fault).isNull();
        assertThat(posted.queues.fetch()).as("a second request").isNull();
        assertThat(request.entries * posted.queues.send().stride()).isEqualTo(posted.entry.length);
        assertThat(request.kind).isEqualTo(kind(row));
        assertThat(request.signalled).isEqualTo(row.number("signaled") == 1);
        assertThat(request.fenced).isEqualTo(row.number("fence") == 1);
        assertThat(request.length).isEqualTo(request.kind.isAtomic() ? Long.BYTES : row.number("length"));
        assertThat(request.inline == null ? new byte[0] : request.inline).isEqualTo(row.bytes("payload_hex"));
        if (row.has("laddr") && request.length > 0 && !row.has("payload_hex")) {
            assertThat(request.local).isEqualTo(new Sge(row.number("laddr"), row.integer("lkey"), request.length));
        }
        if (request.kind == Kind.SEND) {
            assertThat(request.immediate).isEqualTo(row.integer("imm"));
        } else {
            assertThat(request.remoteAddress).isEqualTo(row.number("raddr"));
            assertThat(request.rkey).isEqualTo(row.integer("rkey"));
        }
        if (request.kind.isAtomic()) {
            assertThat(request.operand).isEqualTo(row.number("swap_add"));
        }
        if (request.kind == Kind.COMPARE_SWAP) {
            assertThat(request.expected).isEqualTo(row.number("compare"));
        }
    }

    private static Kind kind(Vector row) {
        return switch (row.text("op")) {
            case "write", "write_inline" -> Kind.WRITE;
            case "read" -> Kind.READ;
            case "fetch_add" -> Kind.FETCH_ADD;
            case "cmp_swap" -> Kind.COMPARE_SWAP;
            case "send_imm" -> Kind.SEND;
            default -> throw new AssertionError(row.text("op"));
        };
    }
}
