package dev.gda.gpu;

import static java.lang.foreign.ValueLayout.JAVA_BYTE;
import static java.lang.foreign.ValueLayout.JAVA_LONG;
import static org.assertj.core.api.Assertions.assertThat;

import dev.gda.gpu.layout.CValue;
import dev.gda.gpu.layout.Headers;
import dev.gda.proxy.layout.RingLayout;
import dev.gda.ring.Ring;
import dev.gda.testing.ring.Request;
import dev.gda.testing.ring.Vector;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.util.List;
import java.util.Map;
import java.util.stream.Stream;
import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.Arguments;
import org.junit.jupiter.params.provider.MethodSource;

/** The headers, compiled for the CPU, against the bytes that the vendors' own code wrote and read. */
class GoldenVectorsTest {
    private static final List<String> FAMILIES = List.of("mlx5", "bnxt", "ionic");
    private static final long NOT_YET = 0;
    private static final long SUCCESS = 1;
    private static final long FAILURE = 2;
    private static final Map<String, Integer> OPERATIONS = Map.of(
            "write", RingLayout.PUT,
            "write_inline", RingLayout.PUT_INLINE,
            "read", RingLayout.GET,
            "fetch_add", RingLayout.ADD,
            "cmp_swap", RingLayout.COMPARE_SWAP,
            "send_imm", RingLayout.SEND);

    @AutoClose
    private final Arena arena = Arena.ofConfined();

    static Stream<Arguments> requests() {
        return rows("wqe");
    }

    /** Kernels only send. */
    static Stream<Arguments> completions() {
        return rows("cqe").filter(row -> !row.get()[1].toString().startsWith("recv"));
    }

    @ParameterizedTest(name = "{0} {1}")
    @MethodSource("requests")
    void writeWhatTheVendorWrote(String family, Vector row) {
        Request request = new Request(row);
        boolean bnxt = family.equals("bnxt");
        boolean inline = request.operation.equals("write_inline") || row.has("payload_hex");
        int stride = bnxt ? 16 : 64;
        int depth = row.integer("depth");
        long position = row.number("producer") + (bnxt ? row.number("epoch") * depth : 0);
        long data = arena.allocate(request.payload.byteSize() + Long.BYTES)
                .copyFrom(request.payload)
                .address();
        // Queues pass short inline data as a value, so that form is tried too.
        boolean fitsValue =
                request.operation.equals("write_inline") && request.length >= 1 && request.length <= Long.BYTES;
        for (boolean asValue : fitsValue ? List.of(false, true) : List.of(false)) {
            for (byte fill : Request.FILLS) {
                Ring send = ring(depth, stride, row.integer("qpn"), 0);
                send.entries().fill(fill);
                MemorySegment table = arena.allocate(JAVA_LONG, bnxt ? row.number("msn_size") : 0);
                long[] parameters = bnxt
                        ? new long[] {row.number("msn"), 0, row.number("mtu"), row.number("psn")}
                        : new long[] {family.equals("ionic") ? row.number("version") : 0};
                long value = asValue
                        ? arena.allocate(JAVA_LONG).copyFrom(request.payload).get(JAVA_LONG, 0)
                        : request.value;
                MemorySegment entry = OnCpu.struct(
                        arena,
                        OPERATIONS.get(request.operation),
                        request.local,
                        request.localKey,
                        request.remote,
                        request.remoteKey,
                        request.length,
                        value,
                        request.expected,
                        row.number("fence"),
                        0,
                        row.number("signaled"),
                        inline && !asValue ? data : 0,
                        request.immediate,
                        position);

                long psn = OnCpu.call(
                        "writeAndRing",
                        nic(family, send, send, table, parameters),
                        entry.address(),
                        row.bytes("wqe_hex").length / stride);

                request.requireIn(send, position % depth * stride, fill);
                assertThat(send.doorbell().toArray(JAVA_BYTE)).isEqualTo(row.bytes("doorbell_hex"));
                if (bnxt) {
                    assertThat(table.asSlice(8 * row.number("msn"), 8).toArray(JAVA_BYTE))
                            .isEqualTo(row.bytes("msn_hex"));
                    assertThat(psn & 0xffffff).isEqualTo(row.number("next_psn"));
                } else if (family.equals("mlx5")) {
                    assertThat(send.record().toArray(JAVA_BYTE)).isEqualTo(row.bytes("dbrec_hex"));
                }
            }
        }
    }

    @ParameterizedTest(name = "{0} {1}")
    @MethodSource("completions")
    void readWhatTheVendorRead(String family, Vector row) {
        switch (family) {
            case "mlx5" -> {
                Ring ring = ring(row.integer("cq_depth"), row.integer("cqe_size"), 0, row.number("consumer"));
                long[] found = read(family, row, ring(1, 64, row.integer("qpn"), 0), ring, 0, 0);
                boolean fails = row.number("status") != 0 || row.has("scatter_hex");
                assertThat(found[0]).isEqualTo(!row.flag("polled") ? NOT_YET : fails ? FAILURE : SUCCESS);
                if (found[0] == SUCCESS) {
                    assertThat(found[1]).isEqualTo(row.number("wqe_counter") + 1);
                    assertThat(ring.record().toArray(JAVA_BYTE)).isEqualTo(row.bytes("cq_dbrec_hex"));
                }
            }
            case "bnxt" -> {
                int depth = row.integer("cq_depth");
                Ring ring =
                        ring(depth, 32, row.integer("cqn"), row.number("consumer") + (1 - row.number("phase")) * depth);
                long[] found = read(family, row, ring, ring, row.number("sq_done"), row.number("sq_depth"));
                assertThat(found[0])
                        .isEqualTo(!row.flag("valid") ? NOT_YET : row.flag("wc_status") ? FAILURE : SUCCESS);
                if (found[0] == SUCCESS) {
                    assertThat(found[1]).isEqualTo(row.number("sq_done") + row.number("completed"));
                    assertThat(ring.doorbell().toArray(JAVA_BYTE)).isEqualTo(row.bytes("doorbell_hex"));
                }
            }
            default -> {
                Ring ring = ring(row.integer("cq_depth"), 32, 0, row.number("cq_consumer"));
                long done = row.number("sq_done");
                long[] found =
                        read(family, row, ring(row.integer("sq_depth"), 64, row.integer("qpn"), 0), ring, done, 0);
                assertThat(found[0]).isEqualTo(!row.flag("ready") ? NOT_YET : row.flag("error") ? FAILURE : SUCCESS);
                if (row.text("poll").equals("EIO")) {
                    assertThat(found[1]).as("the queue refuses this").isGreaterThan(done + row.number("sq_pending"));
                } else if (found[0] == SUCCESS) {
                    assertThat(found[1]).isEqualTo(done + row.number("succeeded"));
                }
            }
        }
    }

    private static Stream<Arguments> rows(String kind) {
        return FAMILIES.stream()
                .flatMap(family -> Vector.read(GoldenVectorsTest.class, family + "-" + kind + ".tsv").stream()
                        .map(row -> Arguments.of(family, row)));
    }

    private long[] read(String family, Vector row, Ring send, Ring ring, long done, long counterPeriod) {
        ring.entries()
                .asSlice(ring.start() % ring.depth() * ring.stride())
                .copyFrom(MemorySegment.ofArray(row.bytes("cqe_hex")));
        MemorySegment found = arena.allocate(JAVA_LONG, 3);
        long nic = nic(family, send, ring, MemorySegment.NULL, 0, counterPeriod);
        OnCpu.call("readAndAcknowledge", nic, ring.start(), done, found.address());
        return found.toArray(JAVA_LONG);
    }

    private Ring ring(int depth, int stride, int id, long start) {
        return new Ring(
                arena.allocate((long) depth * stride, 64),
                stride,
                id,
                arena.allocate(JAVA_LONG),
                arena.allocate(4, 4),
                start);
    }

    private long nic(String family, Ring send, Ring completions, MemorySegment table, long... parameters) {
        CValue nic = Headers.TYPES
                .view("Nic", OnCpu.struct(arena))
                .set("kind", Headers.QUEUE_KINDS.get(family))
                .set("table", table.address())
                .set("tableBytes", table.byteSize());
        Map.of("send", send, "completions", completions)
                .forEach((name, ring) -> nic.field(name)
                        .set("entries", ring.entries().address())
                        .set("depth", ring.depth())
                        .set("stride", ring.stride())
                        .set("id", ring.id())
                        .set("doorbell", ring.doorbell().address())
                        .set("record", ring.record().address()));
        for (int index = 0; index < parameters.length; index++) {
            nic.field("parameters").element(index).set(parameters[index]);
        }
        return nic.memory().address();
    }
}
